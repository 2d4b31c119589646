"""Timing each model of a folder on a board."""

import base64
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fuzzgen.bench.models import Variant
from fuzzgen.bench.profile import Profile
from fuzzgen.bench.table import Table
from fuzzgen.errors import InputError
from fuzzgen.rpc import CallFailed, Client, RemoteError, Unreachable

METHOD = "fuzzgen_model"
"""Every model is loaded under this name, so one delete also clears what a killed run left behind."""


@dataclass(frozen=True)
class Outcome:
    variant: Variant
    failure: str | None = None


def bench(variants: Sequence[Variant], client: Client, profile: Profile, runs: int, table: Table) -> Iterator[Outcome]:
    """One outcome for each variant, given once its row is on the disk."""
    board = _Board(client, profile)
    for done, variant in enumerate(variants):
        try:
            times = board.time(variant, runs)
        except Unreachable as error:
            yield from (Outcome(rest, f"not timed: {error}") for rest in variants[done:])
            return
        except (CallFailed, InputError) as error:
            outcome = Outcome(variant, str(error))
        else:
            table.append(variant.model.name, variant.quantisation, times)
            outcome = Outcome(variant)
        finally:
            if client.answered:
                table.begin()
        yield outcome


class _Board:
    def __init__(self, client: Client, profile: Profile) -> None:
        self._client = client
        self._profile = profile
        self._surely_loaded = False

    def time(self, variant: Variant, runs: int) -> list[float]:
        model = base64.b64encode(variant.binary()).decode()
        # A fixed seed gives every quantisation, and every later run, the same data.
        source = random.Random(0)
        inputs = [(port, _random_bytes(source, port.size)) for port in variant.ports()]
        return self._client.with_reconnect(partial(self._measure, model, self._profile.params(inputs), runs))

    def _measure(self, model: str, params: list[object], runs: int) -> list[float]:
        self._delete()
        self._client.call("add_model", [model, METHOD])
        times = [self._profile.milliseconds(self._client.call(METHOD, params)) for _ in range(runs)]
        self._surely_loaded = True
        return times

    def _delete(self) -> None:
        if self._profile.delete_method is None:
            return
        loaded, self._surely_loaded = self._surely_loaded, False
        try:
            self._client.call(self._profile.delete_method, [METHOD])
        except RemoteError as error:
            # With no model loaded an error is natural. With one, going on could time it under another's name.
            if loaded:
                self._surely_loaded = True
                raise CallFailed(f"the old model stays: {error}. Set delete_method with --profile.") from None


def _random_bytes(source: random.Random, size: int) -> bytes:
    piece = 1 << 20  # One draw is limited to 2**31 bits.
    return b"".join(source.randbytes(min(piece, size - start)) for start in range(0, size, piece))
