import socket
import threading

import pytest

from fuzzgen.errors import InputError
from fuzzgen.run.remote.rpc import Address, Client, LinkDropped, RemoteError, TimedOut, Unreachable
from tests.mock_server import reply, serving


def client_of(server, timeout=10):
    return Client(Address.parse(server.address), timeout)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("board-1.invalid:8000", "ws://board-1.invalid:8000/websocket"),
        (" ws://127.0.0.1:1/websocket ", "ws://127.0.0.1:1/websocket"),
        ("[::1]:65535", "ws://[::1]:65535/websocket"),
    ],
)
def test_an_address_gives_its_url(text, url):
    assert Address.parse(text).url == url


@pytest.mark.parametrize("text", ["", "board", ":80", "b:0", "b:65536", "b:x", "a@b:80", "b:80/x", "::1:80"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(InputError, match="is not HOST:PORT"):
        Address.parse(text)


def test_a_reply_is_found_by_its_id_among_other_messages():
    def answer(link, request):
        for chatter in ["hello", b"\xff", "[1]", '{"method": "tick"}', '{"id": 99, "result": 0}']:
            link.send(chatter)
        reply(link, request, result=request)

    with serving(answer) as server, client_of(server) as client:
        assert client.call("f", [1]) == {"jsonrpc": "2.0", "id": 1, "method": "f", "params": [1]}
        assert client.call("f", [])["id"] == 2


def test_a_late_reply_is_not_taken_for_the_next_one():
    def answer(link, request):
        if request["id"] == 2:
            reply(link, {"id": 1}, result="late")
            reply(link, request, result="right")

    with serving(answer) as server, client_of(server, 0.5) as client:
        with pytest.raises(TimedOut, match="no reply within"):
            client.call("f", [])
        assert not client.answered
        assert client.call("f", []) == "right"


def test_a_server_that_stops_reading_does_not_block_the_sender_for_ever():
    release = threading.Event()

    def answer(link, request):
        with link.protocol_mutex:  # The server's reader needs this lock.
            link.socket.sendall(b'\x81\x15{"id":1,"result":"y"}')
            release.wait(30)

    with serving(answer) as server, client_of(server, 0.5) as client:
        client.call("f", [])
        with pytest.raises(TimedOut, match="not taken"):
            client.call("f", ["x" * (32 << 20)])
        release.set()


@pytest.mark.parametrize("known_id", [1, None])
def test_an_error_reply_is_raised_with_its_code(known_id):
    def answer(link, _):
        reply(link, {"id": known_id}, error={"code": 500, "message": "no"})

    with serving(answer) as server, client_of(server) as client, pytest.raises(RemoteError) as raised:
        client.call("f", [])
    assert (raised.value.code, raised.value.message) == (500, "no")


def test_large_messages_pass_both_ways_and_no_proxy_is_used(monkeypatch):
    with serving(lambda link, request: reply(link, request, result=request["params"])) as server:
        monkeypatch.setenv("ws_proxy", f"http://{server.address}")
        monkeypatch.setenv("no_proxy", "")
        with client_of(server) as client:
            assert len(client.call("echo", ["x" * (4 << 20)])[0]) == 4 << 20


def test_a_dropped_link_is_made_again_once():
    def answer(link, request):
        reply(link, request, result="ok") if request["id"] in (2, 5) else link.close()

    with serving(answer) as server, client_of(server) as client:
        assert client.with_reconnect(lambda: client.call("f", [])) == "ok"
        with pytest.raises(LinkDropped):
            client.with_reconnect(lambda: client.call("f", []))
        assert client.call("f", []) == "ok"


@pytest.mark.parametrize("listening", [False, True])
def test_a_closed_or_silent_port_is_unreachable(listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        with pytest.raises(Unreachable, match="cannot connect"), Client(Address(*port.getsockname()), 0.1):
            pass
