"""The units that have left, kept by serial number so that a scan can take one up again."""

from collections.abc import MutableMapping

from pydantic import TypeAdapter, ValidationError

from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge.state import UnitState

MOST_UNITS = 2000

_STATE = TypeAdapter(UnitState)


class Archive:
    """`records` holds a JSON text for each serial, oldest first. The daemon's is on disk."""

    def __init__(self, records: MutableMapping[str, str], rules: Rules) -> None:
        self._records, self._rules = records, rules

    def put(self, state: UnitState) -> None:
        if state.serial is None:
            return
        self.forget(state.serial)
        self._records[state.serial] = _STATE.dump_json(state, exclude_defaults=True).decode()
        while len(self._records) > MOST_UNITS:
            del self._records[next(iter(self._records))]

    def get(self, serial: str) -> UnitState | None:
        try:
            state = _STATE.validate_json(self._records[serial])
        except (KeyError, ValidationError):
            return None
        return state if adapt(state, self._rules) else None

    def forget(self, serial: str) -> None:
        self._records.pop(serial, None)


def adapt(state: UnitState, rules: Rules) -> bool:
    """Fit a stored unit to today's rules and clock. False if the rules no longer have its kind."""
    trackers = []
    for tracker in state.trackers:
        procedure = rules.procedures.get(tracker.procedure)
        if procedure and tracker.nodes and tracker.variant in (None, *procedure.variants):
            graph = procedure.graph(tracker.variant)
            trackers.append(tracker if tracker.nodes == list(graph.nodes) else tracker.moved_to(graph))
    if not trackers:
        return False
    state.trackers = trackers
    state.places.forget_times()
    if state.places.procedure in rules.procedures:
        state.places.begin(state.places.procedure, rules.procedures[state.places.procedure].parts)
    return True
