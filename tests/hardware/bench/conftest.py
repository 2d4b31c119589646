import pytest

from fuzzgen.run.remote import rpc


@pytest.fixture(autouse=True)
def reconnect_at_once(monkeypatch):
    monkeypatch.setattr(rpc, "_RECONNECT_PAUSE", 0)
