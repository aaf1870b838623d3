"""A loopback TCP proxy in front of a test's own broker, to play a bad network."""

import select
import socket
import struct
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, broker_port):
        self.stalled = False  # connections stay open, and nothing gets through
        self.resets_after_connack = 0
        self.hangs_up_on = None  # bytes from the client that end its connection
        self.least_interval = 0.0  # a connection that comes sooner after the last is closed
        self.turned_away = 0
        self._broker_port = broker_port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            last = -float("inf")
            while True:
                client, _ = self._server.accept()
                if time.monotonic() - last < self.least_interval:
                    self.turned_away += 1
                    client.close()
                    continue
                last = time.monotonic()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._broker_port)) as broker:
            dead = False
            while True:
                source = select.select([client, broker], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is client and self.hangs_up_on and self.hangs_up_on in data:
                    return
                if dead := dead or self.stalled:
                    continue
                (broker if source is client else client).sendall(data)
                if source is broker and self.resets_after_connack:
                    self.resets_after_connack -= 1
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    return
