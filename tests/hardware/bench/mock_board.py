"""A mock board, and model folders to time on it."""

import base64
import threading

from tests.mock_server import reply

INPUTMETA = """\
input_meta:
  databases:
  - ports:
    - {lid: image, shape: [1, 3, 4, 4]}
    - {lid: mask, shape: [1, 4]}
  - ports:
    - {lid: ids, shape: [2]}
"""


class Board:
    """Holds one model. A model's file is its times, separated by spaces, or the name of a fault."""

    def __init__(self):
        self.requests = []
        self.links = set()
        self.name = self.words = None
        self.restarted = False
        self.stuck = threading.Event()

    def __call__(self, link, request):
        self.requests.append(request)
        self.links.add(link)
        method, params = request["method"], request["params"]
        if method == "delete_model" and params == [self.name]:
            self.name = None
            reply(link, request, result="deleted")
        elif method == "add_model":
            words = base64.b64decode(params[0]).split()
            if self.name or words == [b"refused"]:
                reply(link, request, error={"code": 500, "message": "model_add_failed"})
            else:
                self.name, self.words = params[1], words
                reply(link, request, result=f"Method '{self.name}' added")
        elif method == self.name:
            self.infer(link, request)
        else:
            reply(link, request, error={"code": -32601, "message": "method not found"})

    def infer(self, link, request):
        word = self.words.pop(0)
        if word == b"hangs":
            self.stuck.set()
        elif word == b"crashes" or (word == b"restarts" and not self.restarted):
            self.name, self.restarted = None, True
            link.close()
        else:
            reply(link, request, result={"time_ms": 7 if word == b"restarts" else word.decode()})


def add_model(models, name, **binaries):
    (models / name).mkdir(parents=True)
    (models / name / f"{name}_inputmeta.yml").write_text(INPUTMETA)
    for quantisation, text in binaries.items():
        folder = models / name / "wksp" / f"{name}_{quantisation}_nbg_unify"
        folder.mkdir(parents=True)
        (folder / "network_binary.nb").write_text(text)
    return models / name
