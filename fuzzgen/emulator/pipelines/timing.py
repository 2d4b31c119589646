"""The modelled time of each pipe of one core."""

from collections.abc import Sequence

from fuzzgen.emulator.errors import Place
from fuzzgen.emulator.pipelines.flags import Flag
from fuzzgen.emulator.pipelines.routes import ALL, PIPES, SCALAR, Pipe


class PipeTimes:
    """Each pipe runs its instructions one after another, as soon as the scalar pipe has issued them."""

    def __init__(self, start: int) -> None:
        self._free_at = dict.fromkeys(PIPES, start)
        self._set_at: dict[Flag, int] = {}

    def drained(self, pipe: Pipe) -> int:
        """Returns when all that was issued to `pipe` so far has ended."""
        if pipe == ALL:
            return max(self._free_at.values())
        return max(self._free_at[pipe], self._free_at[SCALAR])

    def hold(self, pipe: Pipe, until: int) -> None:
        self._free_at[pipe] = max(self._free_at[pipe], until)

    def run(self, pipe: Pipe, cycles: int, after: Sequence[int]) -> int:
        """Run an instruction that must also wait for the cycles in `after`, and return its end."""
        start = max([self.drained(pipe), *after])
        self._free_at[SCALAR] += 1
        self._free_at[pipe] = start + cycles
        return start + cycles

    def set(self, flag: Flag, place: Place) -> None:
        self._set_at[flag] = self.drained(flag.source)

    def wait(self, flag: Flag) -> None:
        self.hold(flag.target, self._set_at.pop(flag))

    def order(self, source: Pipe, target: Pipe) -> None:
        self.hold(target, self.drained(source))

    def barrier(self, pipe: Pipe) -> None:
        if pipe == ALL:
            self.order(ALL, SCALAR)
