"""A JSON-RPC server on 127.0.0.1 that gives the answers that a test chooses."""

import json
import threading
from contextlib import contextmanager, suppress

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


@contextmanager
def serving(answer):
    """Calls `answer(link, request)` for each request, and gives the server, with its `address`."""

    def handle(link):
        with suppress(ConnectionClosed):
            for message in link:
                assert isinstance(message, str) and link.request.path == "/websocket"
                answer(link, json.loads(message))

    with serve(handle, "127.0.0.1", 0, max_size=None, close_timeout=0.1) as server:
        server.address = f"127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server


def reply(link, request, **fields):
    link.send(json.dumps({"jsonrpc": "2.0", "id": request["id"], **fields}))
