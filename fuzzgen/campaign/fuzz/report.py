"""Writes a campaign's report: one page that needs no other file."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from fuzzgen import __version__
from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.fuzz.status import labels
from fuzzgen.errors import InputError
from fuzzgen.generate.emit.module import MAX_BYTES, bare_text
from fuzzgen.generate.features.registry import GROUPS
from fuzzgen.generate.program import check_types
from fuzzgen.ir.case import Case, Role
from fuzzgen.ir.nodes import Call, View
from fuzzgen.ir.serial import from_json
from fuzzgen.ir.types import Invalid
from fuzzgen.ir.walk import find
from fuzzgen.run.stored_job import PROGRAM_FILE
from fuzzgen.store.files import read_json, read_text, write_text
from fuzzgen.targets.registry import TARGETS
from fuzzgen.templating import template
from fuzzgen.triage.findings.finding import ORIGINAL_CASE, REDUCED_CASE, Finding
from fuzzgen.triage.findings.groups import grouped
from fuzzgen.triage.findings.issue import excerpt
from fuzzgen.triage.programs import read_case


@dataclass(frozen=True)
class Box:
    """A tensor or a call in the kernel graph, on a grid."""

    label: str
    is_kernel: bool
    column: int
    row: int


def write_report(folder: Folder) -> Path:
    target = TARGETS[folder.state.settings.target]
    causes = grouped(folder.findings.values())
    findings = [finding for cause in causes for finding in cause]
    shown = {finding.id: _shown(folder, finding) for finding in findings}
    page = template("report/report.html.j2").render(
        version=__version__,
        state=folder.state,
        findings=list(shown.values()),
        causes=[[shown[finding.id] for finding in cause] for cause in causes],
        filters={"harm": Counter(map(_harm, findings)), "stage": Counter(sorted(map(_stage, findings)))},
        times=sorted(finding.found_after for finding in findings),
        groups={group: [name for name in names if name in target.features] for group, names in GROUPS.items()},
        ops=sorted(
            {op for limits in target.limits.values() for kernel in limits.kernels.values() for op in kernel.ops}
        ),
    )
    path = folder.path / "report.html"
    write_text(path, page)
    return path


def _shown(folder: Folder, finding: Finding) -> dict[str, object]:
    """A finding of format 1 has no program.py, and one of a hand-written program has no case."""
    path, outcome = folder.folders[finding.id], finding.outcome
    files = {"Reduced": path / REDUCED_CASE, "As generated": path / ORIGINAL_CASE}
    cases = {title: _read_without_values(file) for title, file in files.items() if file.exists()}
    has_text = (path / PROGRAM_FILE).exists()
    return {
        "finding": finding,
        "folder": path.name,
        "labels": labels(folder, finding),
        "outcome": outcome,
        "harm": _harm(finding),
        "stage": _stage(finding),
        "source": read_text(path / PROGRAM_FILE, MAX_BYTES) if has_text else bare_text(read_case(path / REDUCED_CASE)),
        "emitted": excerpt(outcome.emitted),
        "runs": _runs(outcome.picture),
        "graphs": {title: _graph(case) for title, case in cases.items()},
    }


def _read_without_values(path: Path) -> Case:
    """Working out the expected values would take most of the page's time."""
    case = from_json(read_json(path, MAX_BYTES), path)
    try:
        check_types(case, with_rules=False)
    except Invalid as error:
        raise InputError(f"{path}: not a valid case: {error}") from None
    return case


def _harm(finding: Finding) -> str:
    return finding.outcome.harm.words if finding.outcome.harm else "error of fuzzgen"


def _stage(finding: Finding) -> str:
    return finding.outcome.stage or "not found"


def _runs(picture: tuple[str, ...]) -> list[tuple[int, int, int, int]]:
    """Returns row, first column, length and level of each stretch of wrong cells."""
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
    views = {each.name: each.tensor for each in find(case.main, View)}
    shapes = {tensor.name: tensor.shape for tensor in case.tensors}

    def box(label: str, is_kernel: bool, column: int) -> Box:
        boxes.append(Box(label, is_kernel, column, sum(each.column == column for each in boxes)))
        return boxes[-1]

    def whole_tensor(name: str) -> str:
        return whole_tensor(views[name]) if name in views else name

    for call in find(case.main, Call):
        parameters = dict(zip(map(whole_tensor, call.tensors), case.kernel(call.kernel).tensors, strict=True))
        inputs = [name for name, parameter in parameters.items() if parameter.role is Role.INPUT]
        column = 1 + max((tensors[name].column for name in inputs if name in tensors), default=0)
        kernel = box(call.kernel, True, column)
        for name, parameter in parameters.items():
            if name not in tensors:
                # A name that a loop or a branch has chosen is no tensor of the case.
                shape = "\N{MULTIPLICATION SIGN}".join(map(str, shapes.get(name, parameter.shape)))
                tensors[name] = box(f"{name} {shape}", False, column + (-1 if name in inputs else 1))
            edges.append((tensors[name], kernel) if name in inputs else (kernel, tensors[name]))
    return boxes, edges
