"""The JSON-RPC server of `fuzzgen serve`: who may connect, and which requests reach the workers."""

import asyncio
import hmac
import ipaddress
import json
import logging
import socket
from collections.abc import Callable
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError
from websockets import http11
from websockets.asyncio import server
from websockets.exceptions import ConnectionClosed
from websockets.protocol import State

from fuzzgen import __version__
from fuzzgen.errors import InputError
from fuzzgen.run.remote.protocol import MAX_MESSAGE, TOKEN_VARIABLE, Code, Greeting, Request
from fuzzgen.run.remote.rpc import Address
from fuzzgen.run.remote.worker import METHODS, Refusal, perform
from fuzzgen.run.runner import runner_for
from fuzzgen.run.workers import local_workers
from fuzzgen.store.files import parse_json
from fuzzgen.store.json_models import describe
from fuzzgen.targets.identity import installed_build
from fuzzgen.targets.registry import installed_version

_SPARE_CONNECTIONS = 16
"""Connections allowed in addition to those whose request runs or waits. Each can hold a few messages in memory."""
_MESSAGE_SHOWN = 2000


@dataclass(frozen=True)
class Settings:
    address: Address
    token: str | None
    jobs: int
    queue: int
    """Requests that may wait for a worker."""
    max_timeout: float

    def __post_init__(self) -> None:
        if self.token is None and not _is_loopback(self.address.host):
            raise InputError(
                f"--bind {self.address} can be reached from other machines, so it needs a token. "
                f"Set {TOKEN_VARIABLE} or give --token-file."
            )


def _is_loopback(host: str) -> bool:
    """Of host names only `localhost` counts, because any other could later resolve to another address."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def serve(target: str, settings: Settings, ready: Callable[[Address], None]) -> None:
    """Serves until the process is interrupted. `ready` is called with the address, in which the port is never 0."""
    address = settings.address
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from None
    with listener, ExitStack() as pool:
        # Before the workers are forked, so that they share one import of the compiler and one self-test.
        runner_for(target)
        bound = Address(address.host, listener.getsockname()[1])
        asyncio.run(_Server(target, settings, pool).listen(listener, lambda: ready(bound)))


class _Server:
    def __init__(self, target: str, settings: Settings, pool: ExitStack) -> None:
        self._settings, self._pool = settings, pool
        self._greeting = Greeting(
            fuzzgen=__version__,
            target=target,
            compiler=installed_version(),
            compiler_build=installed_build(),
            jobs=settings.jobs,
            queue=settings.queue,
        )
        self._free_workers = asyncio.Semaphore(settings.jobs)
        self._running_or_waiting = 0
        self._workers = self._new_workers()

    def _new_workers(self) -> Executor:
        self._pool.close()
        return self._pool.enter_context(local_workers(self._settings.jobs))

    async def listen(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        # The library logs a traceback for each client that does not speak WebSocket.
        logging.getLogger("websockets.server").setLevel(logging.CRITICAL)
        await server.serve(
            self._serve_connection,
            sock=listener,
            # Any web page can make a browser connect to 127.0.0.1. A browser always sends an origin, so allow none.
            origins=[None],
            process_request=self._admit,
            compression=None,
            max_size=MAX_MESSAGE,
            max_queue=2,
        )
        ready()
        # Not `serve_forever`, which on Ctrl-C would wait for the cases in progress.
        await asyncio.Future()

    def _admit(self, link: server.ServerConnection, request: http11.Request) -> http11.Response | None:
        """None lets the client connect."""
        settings = self._settings
        given = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if settings.token and not hmac.compare_digest(given, f"Bearer {settings.token}".encode()):
            return link.respond(HTTPStatus.UNAUTHORIZED, "The token is missing or wrong.\n")
        if len(link.server.connections) >= settings.jobs + settings.queue + _SPARE_CONNECTIONS:
            return link.respond(HTTPStatus.SERVICE_UNAVAILABLE, "There are too many connections.\n")
        return None

    async def _serve_connection(self, link: server.ServerConnection) -> None:
        with suppress(ConnectionClosed):
            async for message in link:
                reply: dict[str, object] = {"jsonrpc": "2.0", "id": None}
                try:
                    call = _parse(message)
                    reply["id"] = call["id"]
                    reply["result"] = await self._answer(link, call["method"], call.get("params"))
                except Refusal as refusal:
                    reply["error"] = {"code": refusal.code, "message": refusal.message[:_MESSAGE_SHOWN]}
                await link.send(json.dumps(reply))

    async def _answer(self, link: server.ServerConnection, method: str, params: object) -> object:
        if method == "hello":
            return self._greeting.model_dump()
        if method not in METHODS:
            raise Refusal(Code.NO_METHOD, f"there is no method {method!r:.40}")
        request = _request(params)
        settings = self._settings
        if request.timeout > settings.max_timeout:
            raise Refusal(Code.BAD_OPTIONS, f"the server allows a --timeout of at most {settings.max_timeout:g} s")
        if self._running_or_waiting >= settings.jobs + settings.queue:
            raise Refusal(Code.BUSY, "the queue is full")
        self._running_or_waiting += 1
        try:
            async with self._free_workers:
                if link.state is not State.OPEN:
                    return None  # The client left while its request waited.
                return await self._perform(method, request)
        finally:
            self._running_or_waiting -= 1

    async def _perform(self, method: str, request: Request) -> object:
        workers = self._workers
        try:
            return await asyncio.wrap_future(workers.submit(perform, method, request, self._greeting.target))
        except BrokenProcessPool:
            if workers is self._workers:  # Otherwise another request has replaced them already.
                self._workers = self._new_workers()
            raise Refusal(Code.INTERNAL, "a worker was killed, perhaps because memory ran out") from None
        except OSError as error:
            raise Refusal(Code.CANNOT_RUN, f"the server could not start the case: {error.strerror}") from None


def _parse(message: str | bytes) -> dict[str, Any]:
    if not isinstance(message, str):
        raise Refusal(Code.NOT_JSON, "a request is a text frame")
    try:
        call = parse_json(message, "request")
    except InputError as error:
        raise Refusal(Code.NOT_JSON, str(error)) from None
    if not (isinstance(call, dict) and isinstance(call.get("method"), str) and isinstance(call.get("id"), int | str)):
        raise Refusal(Code.BAD_REQUEST, "a request is one object with a method and an id")
    return call


def _request(params: object) -> Request:
    if not isinstance(params, list) or len(params) != 1:
        raise Refusal(Code.BAD_PARAMS, "params is a list of one object")
    try:
        return Request.model_validate(params[0])
    except ValidationError as errors:
        raise Refusal(Code.BAD_PARAMS, describe(errors)) from None
