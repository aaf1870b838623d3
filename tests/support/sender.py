"""The transport half of a station: its real store, outbox and link, fed with bare events."""

from prego_edge.system.store import Store
from prego_edge.transport.link import Link
from prego_edge.transport.outbox import Outbox
from prego_edge.transport.settings import MqttSettings
from prego_edge.transport.topics import Topics
from tests.support.broker_fixtures import wait_until


class Sender:
    def __init__(self, folder, name="st1", **settings):
        settings = MqttSettings(**settings)
        self.topics, self.seq = Topics(name), 0
        self.store = Store(folder)
        self.outbox = Outbox(self.store, settings.outbox_limit)
        self.link = Link(settings, self.topics, self.outbox)

    def send(self, *types, **fields):
        for kind in types:
            self.seq += 1
            event = {"type": kind, "seq": self.seq, "id": f"{self.link.instance}-{self.seq}", "late": False}
            self.outbox.add(self.topics.of(kind), event | fields)
        self.store.commit()
        self.outbox.release()
        self.link.wake()

    def wait_for(self, **status):
        wait_until(lambda: status.items() <= dict(self.outbox.status()).items(), explain=self.outbox.status)

    def close(self):
        self.link.close()
        self.store.close()
