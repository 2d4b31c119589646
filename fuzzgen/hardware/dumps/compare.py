"""Compares a device's raw output files with a reference. Memory does not grow with their size."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzgen.errors import InputError
from fuzzgen.hardware.dumps.log import Output, read_outputs
from fuzzgen.hardware.dumps.npz import Array, open_arrays
from fuzzgen.oracle.compare import Comparison, Difference
from fuzzgen.store.files import reading

_FORMAT = 1
_NOTE = "Numeric closeness to the reference is not task accuracy."
_PIECE = 8192
"""Elements compared at once. Larger pieces are slower: they do not fit the CPU cache, and they start BLAS threads."""
_LARGEST = 1e140
"""Beyond this, a sum of squares could overflow float64."""


def compare_dumps(reference: Path, log: Path, prefix: str, atol: float | None, rtol: float | None) -> dict[str, Any]:
    """Returns the report. Names, shapes and sizes are all checked before any value is read."""
    outputs = read_outputs(log)
    dumps = {output.name: Path(f"{prefix}_{output.index}.bin") for output in outputs}
    with open_arrays(reference) as arrays:
        for output in outputs:
            _check_layout(output, dumps[output.name], arrays.get(output.name), reference)
        if only_in_reference := sorted(arrays.keys() - dumps.keys()):
            name = only_in_reference[0]
            raise InputError(f"{reference}: {name!r} is only in the NPZ: {log} has no output of that name")
        differences = {
            output.name: _compare(output, dumps[output.name], arrays[output.name], atol or 0.0, rtol or 0.0)
            for output in outputs
        }

    has_tolerance = atol is not None or rtol is not None
    largest_error = max(difference.max_abs for difference in differences.values())
    none_is_off = all(difference.off == 0 for difference in differences.values())
    return {
        "format": _FORMAT,
        "outputs": [_figures(name, difference, has_tolerance) for name, difference in differences.items()],
        "atol": atol,
        "within_atol": None if atol is None else largest_error <= atol,
        "rtol": rtol,
        "within_tolerance": none_is_off if has_tolerance else None,
        "note": _NOTE,
    }


def _check_layout(output: Output, dump: Path, array: Array | None, reference: Path) -> None:
    if array is None:
        raise InputError(f"{output.place}: {output.name!r} is missing from {reference}")
    if array.shape != output.shape:
        raise InputError(
            f"{output.place}: {output.name!r} has the shape {list(output.shape)}, "
            f"but {list(array.shape)} in {reference}"
        )
    with reading(dump):
        size = dump.stat().st_size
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
            comparison.add(got, expected, _tolerance(expected, atol, rtol))
            seen += piece.size
    return comparison.result()


def _tolerance(expected: NDArray[np.float64], atol: float, rtol: float) -> NDArray[np.float64] | float:
    if rtol == 0:
        return atol
    # It is kept finite, so that the worst element can still be found.
    return np.asarray(np.minimum(atol + rtol * np.abs(expected), _LARGEST**2))


def _pieces(output: Output, dump: Path) -> Iterator[NDArray[Any]]:
    """Yields the values in row-major order, without the padding.

    A piece is several whole rows, or a part of a long row.
    """
    piece_bytes = _PIECE * output.dtype.itemsize
    rows_in_a_piece = max(1, piece_bytes // output.stride)
    with reading(dump), dump.open("rb") as file:
        for first_row in range(0, output.rows, rows_in_a_piece):
            rows = min(rows_in_a_piece, output.rows - first_row)
            for start in range(0, output.row_bytes, piece_bytes):
                width = min(piece_bytes, output.row_bytes - start)
                file.seek(first_row * output.stride + start)
                padded = file.read((rows - 1) * output.stride + width)
                data = np.ndarray((rows, width), np.uint8, padded, strides=(output.stride, 1)).ravel()
                if output.dtype.kind == "b":
                    yield data != 0  # A device may write any byte other than 0 for true.
                else:
                    yield data.view(output.dtype)


def _require_finite(values: NDArray[np.float64], offset: int, output: Output, path: Path) -> None:
    """`values` start at element `offset` of the output."""
    in_range = np.abs(values) <= _LARGEST
    if in_range.all():
        return
    first_bad = int(in_range.argmin())
    value = values[first_bad]
    index = [int(i) for i in np.unravel_index(offset + first_bad, output.shape)]
    cause = f"beyond the limit of {_LARGEST:g}" if np.isfinite(value) else "not finite"
    raise InputError(f"{path}: {output.name!r} is {value} at {index}, which is {cause}")


def _figures(name: str, difference: Difference, has_tolerance: bool) -> dict[str, object]:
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
        "beyond_tolerance": difference.off if has_tolerance else None,
    }
