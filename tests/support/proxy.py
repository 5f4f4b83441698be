"""A loopback proxy in front of a test's Postgres, which fails as networks do."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.ports import LOOPBACK


class Proxy:
    def __init__(self, url: str) -> None:
        self._port = urlsplit(url).port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/")
        self.has_struck = False  # the trap that was last set
        self._sockets: list[socket.socket] = []
        self._flowing = threading.Event()
        self._flowing.set()
        self._stall_after: bytes | None = None
        self._lose_reply_after: bytes | None = None
        threading.Thread(target=self._accept, daemon=True).start()

    def stall(self) -> None:
        """Connections stay open, new ones are accepted, and nothing gets through."""
        self._flowing.clear()

    def resume(self) -> None:
        self._flowing.set()

    def cut(self) -> None:
        sockets, self._sockets = self._sockets, []
        _shut_down(*sockets)

    def stall_after(self, statement: str) -> None:
        self.has_struck, self._stall_after = False, statement.encode()

    def lose_commit_reply(self, after: str) -> None:
        """The next transaction that sends or reads this text commits, and its client never hears of it."""
        self.has_struck, self._lose_reply_after = False, after.encode()

    def close(self) -> None:
        _shut_down(self._listener)
        self._listener.close()
        self.cut()
        self.resume()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError), socket.create_connection((LOOPBACK, self._port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets += [client, server]
            marked = threading.Event()
            replies = threading.Thread(target=self._pass_replies, args=(server, client, marked), daemon=True)
            replies.start()
            with suppress(OSError):
                self._pass_requests(client, server, marked)
            self._flowing.wait()  # not even a goodbye gets through a stall
            _shut_down(client, server)
            replies.join()

    def _pass_requests(self, client: socket.socket, server: socket.socket, marked: threading.Event) -> None:
        while data := client.recv(2**20):
            self._flowing.wait()
            self._look_for_mark(data, marked)
            if self._stall_after and self._stall_after in data:
                self._stall_after, self.has_struck = None, True
                self.stall()
            server.sendall(data)

    def _pass_replies(self, server: socket.socket, client: socket.socket, marked: threading.Event) -> None:
        with suppress(OSError):
            while data := server.recv(2**20):
                self._flowing.wait()
                self._look_for_mark(data, marked)
                if marked.is_set() and b"COMMIT\0" in data:
                    self.has_struck = True
                    break
                client.sendall(data)
        self._flowing.wait()
        _shut_down(client, server)

    def _look_for_mark(self, data: bytes, marked: threading.Event) -> None:
        if self._lose_reply_after and self._lose_reply_after in data:
            self._lose_reply_after = None
            marked.set()


def _shut_down(*sockets: socket.socket) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
