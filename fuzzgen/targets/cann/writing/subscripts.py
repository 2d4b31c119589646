"""Writes windows as subscripts with open ends, such as `out[8:, :16]`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from fuzzgen.ir.case import Tensor
from fuzzgen.ir.index import Index, arith
from fuzzgen.ir.nodes import Load
from fuzzgen.ir.types import Shape
from fuzzgen.targets.writing.speller import Speller


@dataclass(frozen=True)
class Subscripts:
    speller: Speller
    variants: Collection[str]

    @property
    def are_wanted(self) -> bool:
        return "open_starts" in self.variants or "open_stops" in self.variants

    def of_load(self, load: Load, tensor: Tensor) -> str | None:
        """Returns None if it needs a call: a subscript has no valid shape, and its size must be plain to see."""
        starts = [offset for offset in load.offsets if isinstance(offset, int)]
        if not self.are_wanted or load.valid or not tensor.is_static or len(starts) < len(load.offsets):
            return None
        return _key(self._of_axis(*axis) for axis in zip(starts, load.shape, tensor.shape, strict=True))

    def of_store(self, offsets: tuple[Index, ...], shape: Shape) -> str:
        """A store takes its size from the value, so any stop may be left out."""
        may_omit = "open_stops" in self.variants
        axes = zip(offsets, shape, strict=True)
        return _key(self._slice(start, None if may_omit else arith("+", start, length)) for start, length in axes)

    def _of_axis(self, start: int, length: int, whole: int) -> str:
        if "open_stops" in self.variants and start + length == whole:
            # A short last part is counted from the end.
            return self._slice(-length if length < start else start, None)
        return self._slice(start, start + length)

    def _slice(self, start: Index, stop: Index | None) -> str:
        first = "" if start == 0 and "open_starts" in self.variants else self.speller.index(start)
        return f"{first}:{'' if stop is None else self.speller.index(stop)}"


def _key(slices: Iterable[str]) -> str:
    first, *rest = slices
    # With nothing but colons, a load gives the tensor itself and a store moves the value.
    if {first, *rest} == {":"}:
        first = "0:"
    return f"[{', '.join([first, *rest])}]"
