"""The JSON Schema of every payload, made from the classes that write it."""

from typing import Any

from pydantic import TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from prego_edge.core.events import MONITOR_EVENTS, Event
from prego_edge.daemon.event_log import BundleEvent, DamageEvent, ModeEvent
from prego_edge.daemon.instructions import Instructions
from prego_edge.daemon.status import ProgressMessage, Status
from prego_edge.transport.commands import COMMAND, Response
from prego_edge.transport.envelope import Envelope
from prego_edge.transport.pictures import Picture
from prego_edge.transport.session import Offline

EVENTS: tuple[type[Event], ...] = (*MONITOR_EVENTS, ModeEvent, BundleEvent, DamageEvent)


class _AlwaysWritten(GenerateJsonSchema):
    """A field with a default is still in every payload."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return True


def schemas() -> dict[str, dict[str, Any]]:
    """By the last level of the topic."""
    published: dict[str, Any] = {
        event.model_fields["type"].default: create_model(
            event.__name__, __base__=(event, Envelope), __doc__=event.__doc__
        )
        for event in EVENTS
    }
    published |= {"status": Status | Offline, "progress": ProgressMessage, "response": Response}
    published |= {"instructions": Instructions, "picture": Picture}
    made = {
        name: TypeAdapter(model).json_schema(mode="serialization", schema_generator=_AlwaysWritten)
        for name, model in published.items()
    }
    made["command"] = COMMAND.json_schema()
    return {name: {"$schema": GenerateJsonSchema.schema_dialect, **schema} for name, schema in made.items()}
