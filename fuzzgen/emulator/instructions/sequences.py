"""Instructions that write a tile from scalars alone: one element, counting, triangles and random numbers."""

import numpy as np

from fuzzgen.emulator.instructions.operands import Scalar, chosen, element, is_true, scalar_operand
from fuzzgen.emulator.instructions.table import instruction
from fuzzgen.emulator.machine import Core
from fuzzgen.emulator.memory import Unwritten
from fuzzgen.emulator.numeric import Array
from fuzzgen.emulator.tiles import Tile

# Philox 4x32 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011).
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_WORD = 0xFFFFFFFF
_LANES = 64


@instruction("tsetval", "is>T")
def _set_element(core: Core, index: int, value: Scalar, dst: Tile) -> None:
    core.write(element(dst, index), *scalar_operand(value, dst.dtype))


@instruction("tci", "s>T")
def _count(core: Core, start: Scalar, dst: Tile, descending: str = "false") -> None:
    first, marks = scalar_operand(start, dst.dtype)
    steps = np.arange(dst.valid[1]).astype(dst.dtype)
    values = first - steps if is_true(descending, "descending") else first + steps
    core.write(dst.window((1, dst.valid[1])), values, marks)


@instruction("ttri", "i>T")
def _triangle(core: Core, diagonal: int, dst: Tile, upperOrLower: str = "0") -> None:
    keep = chosen({"0": np.less_equal, "1": np.greater_equal}, upperOrLower, "kind of triangle")
    distance = np.arange(dst.valid[1]) - np.arange(dst.valid[0])[:, None]
    core.write(dst.region, keep(distance, diagonal))


def _philox(counter: list[Array], key: list[int], rounds: int) -> list[Array]:
    """Each word is held in 64 bits, which leaves room for a product."""
    for _ in range(rounds):
        first, second = counter[0] * np.uint64(_MULTIPLIERS[0]), counter[2] * np.uint64(_MULTIPLIERS[1])
        counter = [
            (second >> 32) ^ counter[1] ^ key[0],
            second & _WORD,
            (first >> 32) ^ counter[3] ^ key[1],
            first & _WORD,
        ]
        key = [(word + step) & _WORD for word, step in zip(key, _KEY_STEPS, strict=True)]
    return counter


@instruction("trandom", "ssssss>T")
def _random(core: Core, *operands: Scalar | Tile, rounds: str = "10") -> None:
    """Each value of a 128-bit counter gives four neighbouring elements (a5/TRandom.hpp:100)."""
    *seeds, dst = operands
    assert isinstance(dst, Tile)
    marks = [seed.mark for seed in seeds if isinstance(seed, Unwritten)]
    words = [seed & _WORD if isinstance(seed, int) else 0 for seed in seeds]
    rows, cols = dst.valid
    # The counter does not go on from row to row by the values that it gave, so rows may share some.
    row_step = (cols - 1) // (4 * _LANES) * _LANES + (cols - 1) % _LANES + 1
    carry: Array = (np.arange(rows)[:, None] * row_step + np.arange(-(-cols // 4))).astype(np.uint64)
    counter = []
    for word in words[2:]:
        total = carry + np.uint64(word)
        counter.append(total & _WORD)
        carry = total >> 32
    outputs = _philox(counter, words[:2], chosen({"7": 7, "10": 10}, rounds, "number of rounds"))
    values = np.stack(outputs, axis=-1).reshape(rows, 4 * carry.shape[1])[:, :cols]
    core.write(dst.region, values.astype(dst.dtype), np.array(max(marks), np.uint8) if marks else None)
