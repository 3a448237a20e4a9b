"""A TCP relay whose connections can go silent, as they do in a failover."""

import contextlib
import socket
import threading

from sqlalchemy import make_url


class Relay:
    """In front of the PostgreSQL at `url`. Its own `url` leads there through the relay."""

    def __init__(self, url):
        self._upstream = make_url(url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self.url = self._upstream.set(port=port).render_as_string(hide_password=False)
        self.trips = 0  # how many times a client has spoken after the server had
        self._silent = threading.Event()
        self._sockets = set()

    def go_silent(self):
        """Connections stay open and carry nothing, and so do new ones until `recover`."""
        self._silent.set()

    def recover(self):
        """New connections work. The silent ones stay silent."""
        self._silent = threading.Event()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._sockets.add(client)
                try:
                    server = socket.create_connection((self._upstream.host, self._upstream.port))
                except ConnectionError:
                    client.close()
                    continue
                self._sockets.add(server)
                spoke_last = [None]
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    arguments = (*ends, ends[0] is client, spoke_last, self._silent)
                    threading.Thread(target=self._carry, args=arguments, daemon=True).start()

    def _carry(self, source, target, from_client, spoke_last, silent):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and not silent.is_set():
                self.trips += from_client and spoke_last[0] is not source
                spoke_last[0] = source
                target.sendall(data)
        if not silent.is_set():
            _hang_up(target)
            self._sockets.discard(source)  # closed once both threads have let go of it

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            _hang_up(each)
            each.close()


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
