"""A TCP proxy between two loopback ports, whose links can be cut or frozen."""

import socket
import threading
from contextlib import suppress
from typing import Self


class Link:
    """One connection through the proxy."""

    def __init__(self, client: socket.socket, server: socket.socket, frozen: bool) -> None:
        self._sockets = (client, server)
        self._flowing = threading.Event()
        # The start of what the client sent, to tell one kind of link from another.
        self.opening = b""
        if not frozen:
            self.thaw()
        for source, sink in (client, server), (server, client):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pump, args=(source, sink), daemon=True).start()

    def freeze(self) -> None:
        """Passes nothing on, not even the news that one end has closed."""
        self._flowing.clear()

    def thaw(self) -> None:
        self._flowing.set()

    def cut(self) -> None:
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        self.thaw()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                if source is self._sockets[0] and len(self.opening) < 4096:
                    self.opening += data[:4096]
                self._flowing.wait()
                sink.sendall(data)
        self._flowing.wait()
        self.cut()
        source.close()


class Proxy:
    """Give `url` to a coordinator in place of a sidecar's."""

    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.links: list[Link] = []
        # While this is set, new links are closed at once.
        self.refusing = False
        self._frozen = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"grpc://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        """Ends the links that exist. New ones work."""
        for link in list(self.links):
            link.cut()

    def freeze(self) -> None:
        """Stalls every link, new ones too, until `thaw`."""
        self._frozen = True
        for link in list(self.links):
            link.freeze()

    def thaw(self) -> None:
        self._frozen = False
        for link in list(self.links):
            link.thaw()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                self._forward(self._listener.accept()[0])

    def _forward(self, client: socket.socket) -> None:
        if not self.refusing:
            with suppress(ConnectionError):
                server = socket.create_connection(("127.0.0.1", self.target_port))
                self.links.append(Link(client, server, self._frozen))
                return
        client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
