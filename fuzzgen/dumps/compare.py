"""Comparing a device's raw output files with a reference, in memory that does not grow with them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.dumps.log import Output, read_outputs
from fuzzgen.dumps.npz import Array, read_arrays
from fuzzgen.errors import InputError
from fuzzgen.oracle.compare import Comparison, Difference

_FORMAT = 1
_NOTE = "Numeric closeness to the reference is not task accuracy."
_PIECE = 8192
"""Elements compared at once. More are slower: they leave the CPU cache and wake BLAS threads."""
_LARGEST = 1e140
"""Beyond this, a sum of squares could overflow float64."""


def compare_dumps(reference: Path, log: Path, prefix: str, atol: float | None, rtol: float | None) -> dict[str, Any]:
    """The report. Everything that can be refused without reading the values is refused first."""
    outputs, arrays = read_outputs(log), read_arrays(reference)
    dumps = {output.name: Path(f"{prefix}_{output.index}.bin") for output in outputs}
    for output in outputs:
        _check(output, dumps[output.name], arrays.get(output.name), reference)
    if extra := sorted(arrays.keys() - dumps.keys()):
        raise InputError(f"{reference}: {extra[0]!r} is only in the NPZ: {log} has no output of that name")

    differences = {
        output.name: _compare(output, dumps[output.name], arrays[output.name], atol or 0.0, rtol or 0.0)
        for output in outputs
    }
    gated = atol is not None or rtol is not None
    found = differences.values()
    return {
        "format": _FORMAT,
        "outputs": [_figures(name, difference, gated) for name, difference in differences.items()],
        "atol": atol,
        "within_atol": None if atol is None else all(difference.max_abs <= atol for difference in found),
        "rtol": rtol,
        "within_tolerance": all(difference.off == 0 for difference in found) if gated else None,
        "note": _NOTE,
    }


def _check(output: Output, dump: Path, array: Array | None, reference: Path) -> None:
    if array is None:
        raise InputError(f"{output.place}: {output.name!r} is missing from {reference}")
    if array.shape != output.shape:
        raise InputError(
            f"{output.place}: {output.name!r} has the shape {list(output.shape)}, "
            f"but {list(array.shape)} in {reference}"
        )
    try:
        size = dump.stat().st_size
    except OSError as error:
        raise InputError(f"{dump}: cannot read it: {error.strerror}") from None
    if size != output.size:
        raise InputError(f"{dump}: its size is {size}, but {output.place} says bytes={output.size}")


def _compare(output: Output, dump: Path, array: Array, atol: float, rtol: float) -> Difference:
    comparison = Comparison(output.shape)
    seen = 0
    with array.reader() as read, np.errstate(invalid="ignore", over="ignore"):
        for piece in _pieces(output, dump):
            got, expected = piece.astype(np.float64), read(piece.size).astype(np.float64)
            _require_finite(got, seen, output, dump)
            _require_finite(expected, seen, output, array.path)
            tolerance = np.minimum(atol + rtol * np.abs(expected), _LARGEST**2) if rtol else atol
            comparison.add(got, expected, tolerance)
            seen += piece.size
    return comparison.result()


def _pieces(output: Output, dump: Path) -> Iterator[NDArray[Any]]:
    """The values in row-major order, without the padding: several whole rows, or a part of a long one."""
    limit = _PIECE * output.dtype.itemsize
    batch = max(1, limit // output.stride)
    try:
        with dump.open("rb") as file:
            for row in range(0, output.rows, batch):
                rows = min(batch, output.rows - row)
                for start in range(0, output.row_bytes, limit):
                    width = min(limit, output.row_bytes - start)
                    file.seek(row * output.stride + start)
                    data = file.read((rows - 1) * output.stride + width)
                    raw = np.ndarray((rows, width), np.uint8, data, strides=(output.stride, 1)).ravel()
                    yield raw != 0 if output.dtype.kind == "b" else raw.view(output.dtype)
    except OSError as error:
        raise InputError(f"{dump}: cannot read it: {error.strerror}") from None


def _require_finite(values: NDArray[np.float64], seen: int, output: Output, path: Path) -> None:
    fine = np.abs(values) <= _LARGEST
    if not fine.all():
        at = int(fine.argmin())
        index = [int(i) for i in np.unravel_index(seen + at, output.shape)]
        cause = f"beyond the limit of {_LARGEST:g}" if np.isfinite(values[at]) else "not finite"
        raise InputError(f"{path}: {output.name!r} is {values[at]} at {index}, which is {cause}")


def _figures(name: str, difference: Difference, gated: bool) -> dict[str, object]:
    return {
        "name": name,
        "shape": list(difference.shape),
        "mae": difference.mae,
        "rmse": difference.rmse,
        "max_abs": difference.max_abs,
        "cosine": difference.cosine,
        "worst_index": list(difference.worst.index),
        "worst_got": difference.worst.got,
        "worst_expected": difference.worst.expected,
        "beyond_tolerance": difference.off if gated else None,
    }
