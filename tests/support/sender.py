"""The transport half of a station: its real store, outbox and session, fed with bare events."""

from prego_edge.system.store import Store
from prego_edge.transport.outbox import Outbox
from prego_edge.transport.session import MqttSession, Offline
from prego_edge.transport.settings import MqttSettings
from prego_edge.transport.topics import Topics
from tests.support.broker_fixtures import wait_until


class Sender:
    def __init__(self, folder, name="st1", **settings):
        settings = MqttSettings(**settings)
        self.topics, self.seq = Topics(name, settings.topic_prefix), 0
        self.store = Store(folder)
        self.outbox = Outbox(self.store, settings)
        self.mqtt = MqttSession(settings, self.topics, self.outbox, Offline(station=name))

    def send(self, *types, **fields):
        for kind in types:
            self.seq += 1
            event = {"type": kind, "seq": self.seq, "id": f"{self.mqtt.instance}-{self.seq}", "late": False}
            self.outbox.add(self.topics.of(kind), event | fields)
        self.store.commit()
        self.outbox.release()
        self.mqtt.wake()

    def wait_for(self, **status):
        wait_until(lambda: status.items() <= dict(self.outbox.status()).items(), explain=self.outbox.status)

    def close(self):
        self.mqtt.close()
        self.outbox.close()
        self.store.close()
