"""A JSON-RPC 2.0 client over WebSocket text frames. It knows nothing of the methods that it calls."""

import json
import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from fuzzgen.errors import FuzzgenError, InputError, NothingMeasured
from fuzzgen.store.files import MEBIBYTE

_T = TypeVar("_T")
_ADDRESS = re.compile(
    r"(?:ws://)?(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<host>[a-z0-9_.-]+)):(?P<port>[0-9]{1,5})(?:/|/websocket)?",
    re.IGNORECASE | re.ASCII,
)
_CONNECT_SECONDS = 10.0
_CLOSE_SECONDS = 1.0
_PING_SECONDS = 60.0
_RECONNECT_PAUSE = 0.5
"""Lets a server that is restarting listen again."""
_REPLY_LIMIT = 256 * MEBIBYTE
_MESSAGE_SHOWN = 500


class Unreachable(NothingMeasured):
    """No connection could be made."""


class CallFailed(FuzzgenError):
    """One call gave no result. The client can still be used."""

    exit_status = 1


class LinkDropped(CallFailed):
    """The connection ended during a call. The next call makes a new one."""


class TimedOut(CallFailed):
    """No reply came in time. If one comes later, it is ignored."""


class RemoteError(CallFailed):
    """The server answered with an error."""

    def __init__(self, method: str, error: object) -> None:
        fields = error if isinstance(error, dict) else {}
        self.code = fields.get("code")
        self.message = str(fields.get("message", error))
        super().__init__(f"{method}: error {self.code!r:.20}: {self.message[:_MESSAGE_SHOWN]!r}")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, lowest_port: int = 1) -> "Address":
        match = _ADDRESS.fullmatch(text.strip())
        if match is None or not lowest_port <= int(match["port"]) < 1 << 16:
            raise InputError(f"{text!r} is not HOST:PORT, or [IPV6]:PORT, with a port from {lowest_port} to 65535")
        return cls(match["ipv6"] or match["host"], int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"ws://{self}/websocket"


class Client:
    """One call at a time, each within `timeout` seconds. Entering the client connects it."""

    def __init__(self, address: Address, timeout: float, token: str | None = None, pings: bool = False) -> None:
        """Pings find a dead server early. They are off by default, because a busy board does not answer them."""
        self.address = address
        self.answered = False
        """Whether the server has replied to any call, with a result or an error."""
        self._timeout = timeout
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._ping_seconds = _PING_SECONDS if pings else None
        self._last_id = 0
        self._link: ClientConnection | None = None
        self._open = ExitStack()

    def __enter__(self) -> "Client":
        self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        self._disconnect()

    def call(self, method: str, params: Sequence[object]) -> Any:
        """Returns the result of one call. Raises a `CallFailed`, or `Unreachable` if it had to connect again."""
        link = self._link or self._connect()
        self._last_id += 1
        request = json.dumps({"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params})
        deadline = time.monotonic() + self._timeout
        try:
            self._send(link, request)
            reply = self._receive(link, deadline)
        except TimeoutError:
            raise TimedOut(f"{method}: no reply within {self._timeout:g} s") from None
        except (ConnectionClosed, OSError) as error:
            self._disconnect()
            if time.monotonic() >= deadline:
                raise TimedOut(f"{method}: the request was not taken within {self._timeout:g} s") from None
            raise LinkDropped(f"{method}: the link to {self.address} dropped: {str(error)!r}") from None
        self.answered = True
        if reply.get("error") is not None:
            raise RemoteError(method, reply["error"])
        return reply.get("result")

    def with_reconnect(self, calls: Callable[[], _T]) -> _T:
        """Runs `calls`. If the connection drops, runs them once more on a new connection.

        All are repeated, because a server that restarted has lost what the earlier calls set up.
        """
        try:
            return calls()
        except LinkDropped:
            time.sleep(_RECONNECT_PAUSE)
            return calls()

    def _connect(self) -> ClientConnection:
        seconds = min(self._timeout, _CONNECT_SECONDS)
        try:
            # With a socket of our own, neither a proxy setting nor a redirect can lead to another host.
            tcp = self._open.enter_context(socket.create_connection((self.address.host, self.address.port), seconds))
            tcp.settimeout(None)
            opening = connect(
                self.address.url,
                sock=tcp,
                open_timeout=seconds,
                close_timeout=_CLOSE_SECONDS,
                max_size=_REPLY_LIMIT,
                compression=None,
                additional_headers=self._headers,
                ping_interval=self._ping_seconds,
                ping_timeout=self._ping_seconds,
            )
            self._link = self._open.enter_context(opening)
        except (OSError, ValueError, WebSocketException) as error:
            self._disconnect()
            cause = getattr(error, "strerror", None) or error
            if isinstance(error, InvalidStatus) and error.response.status_code == HTTPStatus.UNAUTHORIZED:
                cause = "the server refused the token" if self._headers else "the server wants a token"
            raise Unreachable(f"cannot connect to {self.address.url}: {cause}") from None
        return self._link

    def _disconnect(self) -> None:
        self._link = None
        self._open.close()

    def _send(self, link: ClientConnection, request: str) -> None:
        """Sending blocks for as long as the server does not read, so a timer cuts the link."""

        def cut() -> None:
            with suppress(OSError):
                link.socket.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(self._timeout, cut)
        timer.start()
        try:
            link.send(request)
        except KeyboardInterrupt:
            cut()  # A normal close would wait until the rest of the frame is sent.
            raise
        finally:
            timer.cancel()

    def _receive(self, link: ClientConnection, deadline: float) -> dict[str, Any]:
        """Returns the reply to the last request. Notifications, late replies and other messages are ignored."""
        while (remaining := deadline - time.monotonic()) > 0:
            try:
                reply = json.loads(link.recv(remaining))
            except (ValueError, RecursionError):
                continue
            if not isinstance(reply, dict) or not ("result" in reply or "error" in reply):
                continue
            if reply.get("id") == self._last_id:
                return reply
            # A server that could not parse the request does not know its id.
            if reply.get("id") is None and reply.get("error"):
                return reply
        raise TimeoutError
