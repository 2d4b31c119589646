"""Writes a campaign's report: one page that needs no other file."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fuzzgen import __version__
from fuzzgen.campaign.finding import Finding, excerpt, read_case
from fuzzgen.campaign.state import Folder
from fuzzgen.emit.module import bare_text
from fuzzgen.features.registry import GROUPS
from fuzzgen.files import write_text
from fuzzgen.ir.case import Case, Role
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import walk
from fuzzgen.targets.registry import TARGETS
from fuzzgen.templating import template


@dataclass(frozen=True)
class Box:
    """A tensor or a call in the kernel graph, on a grid."""

    label: str
    is_kernel: bool
    column: int
    row: int


def write_report(folder: Folder) -> Path:
    target = TARGETS[folder.state.settings.target]
    page = template("report/report.html.j2").render(
        version=__version__,
        state=folder.state,
        findings=[
            _shown(folder, finding) for finding in sorted(folder.findings.values(), key=lambda each: each.found_after)
        ],
        groups={group: [name for name in names if name in target.features] for group, names in GROUPS.items()},
        ops=sorted(
            {op for limits in target.limits.values() for kernel in limits.kernels.values() for op in kernel.ops}
        ),
    )
    path = folder.path / "report.html"
    write_text(path, page)
    return path


def _shown(folder: Folder, finding: Finding) -> dict[str, object]:
    path = folder.finding_path(finding.id)
    reduced, original, outcome = read_case(path / "reduced.json"), read_case(path / "original.json"), finding.outcome
    return {
        "finding": finding,
        "outcome": outcome,
        "source": bare_text(reduced),
        "emitted": excerpt(outcome.emitted),
        "runs": _runs(outcome.picture),
        "graphs": {"Reduced": _graph(reduced.case), "As generated": _graph(original.case)},
    }


def _runs(picture: tuple[str, ...]) -> list[tuple[int, int, int, int]]:
    """Row, first column, length and level of each stretch of wrong cells."""
    runs = []
    for y, row in enumerate(picture):
        for level, cells in groupby(enumerate(row), key=lambda cell: cell[1]):
            columns = [x for x, _ in cells]
            if level != "0":
                runs.append((y, columns[0], len(columns), int(level)))
    return runs


def _graph(case: Case) -> tuple[list[Box], list[tuple[Box, Box]]]:
    """Data flows from left to right."""
    boxes: list[Box] = []
    tensors: dict[str, Box] = {}
    edges = []
    shapes = {tensor.name: "\N{MULTIPLICATION SIGN}".join(map(str, tensor.shape)) for tensor in case.tensors}

    def box(label: str, is_kernel: bool, column: int) -> Box:
        boxes.append(Box(label, is_kernel, column, sum(each.column == column for each in boxes)))
        return boxes[-1]

    for call in (each for each in walk(case.main) if isinstance(each, Call)):
        roles = {name: each.role for name, each in zip(call.tensors, case.kernel(call.kernel).tensors, strict=True)}
        inputs = [name for name, role in roles.items() if role is Role.INPUT]
        column = 1 + max((tensors[name].column for name in inputs if name in tensors), default=0)
        kernel = box(call.kernel, True, column)
        for name in roles:
            if name not in tensors:
                tensors[name] = box(f"{name} {shapes[name]}", False, column + (-1 if name in inputs else 1))
            edges.append((tensors[name], kernel) if name in inputs else (kernel, tensors[name]))
    return boxes, edges
