"""Loads each model onto a board and times it."""

import base64
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fuzzgen.errors import InputError
from fuzzgen.hardware.bench.models import Variant
from fuzzgen.hardware.bench.profile import Profile
from fuzzgen.hardware.bench.table import Table
from fuzzgen.run.remote.rpc import CallFailed, Client, RemoteError, Unreachable
from fuzzgen.store.files import MEBIBYTE

METHOD = "fuzzgen_model"
"""Every model is loaded under this name, so one delete also removes a model that a killed run left behind."""


@dataclass(frozen=True)
class Timed:
    variant: Variant
    failure: str | None = None


def time_all(variants: Sequence[Variant], client: Client, profile: Profile, runs: int, table: Table) -> Iterator[Timed]:
    """Yields a result for each variant, after its row is on the disk."""
    board = _Board(client, profile)
    for done, variant in enumerate(variants):
        try:
            times = board.time(variant, runs)
        except Unreachable as error:
            for remaining in variants[done:]:
                yield Timed(remaining, f"not timed: {error}")
            return
        except (CallFailed, InputError) as error:
            result = Timed(variant, str(error))
        else:
            table.append(variant.model.name, variant.quantisation, times)
            result = Timed(variant)
        finally:
            # Even if every model fails, the old rows must go, or they would be taken for this run's.
            if client.answered:
                table.begin()
        yield result


class _Board:
    def __init__(self, client: Client, profile: Profile) -> None:
        self._client = client
        self._profile = profile
        self._known_to_hold_a_model = False

    def time(self, variant: Variant, runs: int) -> list[float]:
        """Returns the time of each inference in ms."""
        model = base64.b64encode(variant.binary()).decode()
        # A fixed seed gives every quantisation, and every later run, the same data.
        rng = random.Random(0)
        inputs = [(port, _random_bytes(rng, port.size)) for port in variant.ports()]
        return self._client.with_reconnect(partial(self._load_and_run, model, self._profile.params(inputs), runs))

    def _load_and_run(self, model: str, params: list[object], runs: int) -> list[float]:
        self._delete_old_model()
        self._client.call("add_model", [model, METHOD])
        times = [self._profile.milliseconds(self._client.call(METHOD, params)) for _ in range(runs)]
        self._known_to_hold_a_model = True
        return times

    def _delete_old_model(self) -> None:
        if self._profile.delete_method is None:
            return
        held_a_model = self._known_to_hold_a_model
        self._known_to_hold_a_model = False
        try:
            self._client.call(self._profile.delete_method, [METHOD])
        except RemoteError as error:
            # An error is normal when no model is loaded. Otherwise the old model could be timed as the new one.
            if held_a_model:
                self._known_to_hold_a_model = True
                raise CallFailed(f"the old model stays: {error}. Set delete_method with --profile.") from None


def _random_bytes(rng: random.Random, size: int) -> bytes:
    """They are drawn in pieces, because one draw is limited to 2**31 bits."""
    return b"".join(rng.randbytes(min(MEBIBYTE, size - start)) for start in range(0, size, MEBIBYTE))
