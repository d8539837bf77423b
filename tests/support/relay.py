"""A TCP relay in front of Redis, which passes a request on and then loses its reply."""

import select
import socket
import threading
from contextlib import suppress

from spamd.base.settings.schema import StoreSettings
from spamd.store import open_store


class Relay:
    """`store` talks through it. It cuts once, when `cuts(requests so far)` is true."""

    def __init__(self, server, cuts, *, stays_down=False):
        self._port, self._cuts, self._stays_down = server.port, cuts, stays_down
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._requests = []
        self.has_cut = False
        port = self._listener.getsockname()[1]
        self.store = open_store(StoreSettings(server.url.replace(f":{server.port}/", f":{port}/")))

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.store.close()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.has_cut and self._stays_down:
                    client.close()
                else:
                    threading.Thread(target=self._pass_on, args=[client], daemon=True).start()

    def _pass_on(self, client):
        request = b""
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._port)) as redis,
        ):
            while True:
                source = select.select([client, redis], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                if source is client:
                    request += data
                    redis.sendall(data)
                    continue
                # A client's greeting is not counted, since it comes in a varying number of parts.
                if b"{spamd}" in request:
                    self._requests.append(request)
                    request = b""
                    if not self.has_cut and self._cuts(self._requests):
                        self.has_cut = True
                        return
                client.sendall(data)
