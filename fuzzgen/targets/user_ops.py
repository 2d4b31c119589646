"""Adds the ops that users define in files of their own. docs/guide/own-ops.md describes such a file."""

import os
import re
import runpy
import traceback
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from string import Formatter
from typing import Any

from fuzzgen.errors import InputError
from fuzzgen.ir.limits import Row
from fuzzgen.ops import FORMS, OPS
from fuzzgen.ops.record import Op
from fuzzgen.targets.target import Target
from fuzzgen.targets.writing.speller import PLACEHOLDERS

VARIABLE = "FUZZGEN_OPS"
"""It lists the files. Worker processes inherit it, so all of them know the same ops."""
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_LEVELS = ("tile", "tensor")


def add_user_ops(targets: Mapping[str, Target]) -> None:
    """Raises `InputError`."""
    for name in dict.fromkeys(filter(None, os.environ.get(VARIABLE, "").split(os.pathsep))):
        try:
            _add_file(Path(name), targets)
        except ValueError as error:
            raise InputError(f"{name} (in {VARIABLE}): {error}") from None


def _add_file(path: Path, targets: Mapping[str, Target]) -> None:
    defined = _run(path)
    ops, rows = defined.get("OPS"), defined.get("ROWS")
    if not isinstance(ops, list | tuple) or not all(isinstance(op, Op) for op in ops):
        raise ValueError("it must define OPS, a list of `Op` records")
    if not isinstance(rows, dict) or not all(isinstance(table, dict) for table in rows.values()):
        raise ValueError('it must define ROWS, such as {"pl": {"my_op": Row(...)}}')
    for op in ops:
        _add_op(op)
    for place, table in rows.items():
        for op_name, row in table.items():
            _check_row(op_name, row)
            for spelling in _tables_at(str(place), targets):
                spelling[op_name] = row
    spelled = {op_name for table in rows.values() for op_name in table}
    if unspelled := [op.name for op in ops if op.name not in spelled]:
        raise ValueError(f"ROWS has no row for {unspelled[0]}, so no target could write it")


def _run(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError("no such file")
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"line {lines[-1]}: " if lines else ""
        raise ValueError(f"{place}{type(error).__name__}: {error}") from None


def _add_op(op: Op) -> None:
    if not _NAME.fullmatch(op.name):
        raise ValueError(f"{op.name!r:.50} is not a name of small letters, digits and `_`")
    if op.name in OPS:
        raise ValueError(f"there is an op {op.name} already. Choose another name.")
    check_placeholders(op.name, op.torch)
    OPS[op.name], FORMS[op.name] = op, op.form


def _check_row(op_name: str, row: object) -> None:
    if op_name not in OPS:
        raise ValueError(f"ROWS names the op {op_name!r:.50}, which neither OPS nor fuzzgen defines")
    if not isinstance(row, Row):
        raise ValueError(f"the row of {op_name} is not a `Row`")
    check_placeholders(op_name, row.text)


def check_placeholders(op_name: str, text: str) -> None:
    for _, field, _, _ in Formatter().parse(text):
        if field is not None and field.partition("[")[0] not in PLACEHOLDERS:
            raise ValueError(f"{op_name}: there is no placeholder {{{field}}}. See docs/guide/own-ops.md.")


def _tables_at(place: str, targets: Mapping[str, Target]) -> list[MutableMapping[str, Row]]:
    """`pl` means all its tables, `pl.tile` those of functions on tiles, and `pl.tensor` the others."""
    name, _, level = place.partition(".")
    if name not in targets or level not in ("", *_LEVELS):
        raise ValueError(f"{place!r:.40} in ROWS is not one of {', '.join(targets)}, pl.tile and pl.tensor")
    tables = []
    for limits in targets[name].limits.values():
        for style, kernel in limits.kernels.items():
            if level in ("", "tile" if style == "function" else "tensor"):
                assert isinstance(kernel.ops, MutableMapping)
                tables.append(kernel.ops)
    return tables
