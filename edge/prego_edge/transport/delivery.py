"""The messages in flight on one connection, and what each answer means for the outbox."""

import time
from dataclasses import dataclass

from prego_edge.transport.connection import Ack, Connection
from prego_edge.transport.outbox import Outbox, QueuedEvent
from prego_edge.transport.topics import Topics

ANSWER_DEADLINE = 6.0
RETRY_REFUSED_IN = 5.0
# Some brokers refuse a message by hanging up. Trying it again costs a connection, so that is done seldom.
HANG_UPS_AS_REFUSAL = 3
RETRY_HUNG_UP_IN = 30.0
# Events that go at once, before the pace holds. Mosquitto queues 1,000 for a subscriber, and drops the rest.
BURST = 200
_TOO_LARGE = "larger than the broker allows"


@dataclass(frozen=True)
class _Sent:
    topic: str
    event: QueuedEvent | None
    at: float


class Pace:
    """A token bucket. A broker acknowledges an event that it then drops for a subscriber who lags."""

    def __init__(self, rate: float) -> None:
        self._interval, self._full_at = 1 / rate, 0.0

    @property
    def wait(self) -> float:
        """Seconds until the next event may go."""
        return max(0, self._full_at - BURST * self._interval - time.monotonic())

    def spend(self) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + self._interval


class Delivery:
    def __init__(self, connection: Connection, outbox: Outbox, refusals: dict[str, str]) -> None:
        """`refusals` is kept up to date with why the broker last refused each topic."""
        self._connection, self._outbox, self._refusals = connection, outbox, refusals
        self._sent: dict[int, _Sent] = {}
        self._one_at_a_time = False

    @property
    def idle(self) -> bool:
        return not self._sent

    @property
    def has_room(self) -> bool:
        return len(self._sent) < (1 if self._one_at_a_time else self._connection.window)

    def subscribe(self, topic: str) -> None:
        self._sent[self._connection.subscribe(topic)] = _Sent(topic, None, time.monotonic())

    def send(
        self, topic: str, payload: str, *, retain: bool = False, event: QueuedEvent | None = None
    ) -> None:
        sent = _Sent(topic, event, time.monotonic())
        if self._connection.fits(topic, payload):
            self._sent[self._connection.publish(topic, payload, retain=retain)] = sent
        else:
            self._settle(sent, _TOO_LARGE)

    def send_state(self, topic: str, payload: str) -> None:
        """At QoS 0: queued for an absent subscriber, old states would crowd out its verdicts."""
        if fits := self._connection.fits(topic, payload):
            self._connection.publish(topic, payload, retain=True, qos=0)
        self._settle(_Sent(topic, None, time.monotonic()), None if fits else _TOO_LARGE)

    def send_events(self, topics: Topics, pace: Pace) -> None:
        while self.has_room and not pace.wait and (event := self._outbox.take()):
            # One that was out when a connection died goes alone, to show whether it is the cause.
            self._one_at_a_time = event.connections_lost > 0
            if not self.has_room:
                self._outbox.unanswered(event)
                return
            pace.spend()
            try:
                self.send(topics.under_prefix(event.topic), event.payload(), event=event)
            except Exception:
                self._outbox.unanswered(event)
                raise

    def answered(self, ack: Ack) -> None:
        if sent := self._sent.pop(ack.mid, None):
            self._settle(sent, ack.refusal)

    def check_deadline(self) -> None:
        oldest = next(iter(self._sent.values()), None)
        if oldest and time.monotonic() - oldest.at > ANSWER_DEADLINE:
            raise TimeoutError(f"the broker has not answered for {ANSWER_DEADLINE:g} s")

    def abandon(self) -> None:
        """The connection is gone: all that it carried goes back to the outbox."""
        alone = len(self._sent) == 1
        for topic, event in ((sent.topic, sent.event) for sent in self._sent.values() if sent.event):
            event.connections_lost = event.connections_lost + 1 if alone else 1
            if event.connections_lost >= HANG_UPS_AS_REFUSAL:
                self._refusals[topic] = "the broker hangs up on it"
                self._outbox.refused(event, RETRY_HUNG_UP_IN, hung_up=True)
            else:
                self._outbox.unanswered(event)
        self._sent.clear()

    def _settle(self, sent: _Sent, refusal: str | None) -> None:
        if refusal:
            self._refusals[sent.topic] = refusal
        else:
            self._refusals.pop(sent.topic, None)
        if sent.event and refusal:
            self._outbox.refused(sent.event, RETRY_REFUSED_IN)
        elif sent.event:
            self._outbox.accepted(sent.event)
