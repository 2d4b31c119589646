"""Prints what a change did: as text, as Markdown for a comment, as JSON and as JUnit XML."""

import re
from typing import Any
from xml.etree import ElementTree

from fuzzgen import __version__
from fuzzgen.campaign.issue import fenced, plain
from fuzzgen.diff.comparing import Change
from fuzzgen.diff.summary import Group, Summary
from fuzzgen.judge.rules import Judgement
from fuzzgen.runner.passes import describe_changes
from fuzzgen.targets.identity import Compiler
from fuzzgen.templating import template

FORMAT = 1
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_WORST_CASES = 10


def as_json(summary: Summary) -> dict[str, Any]:
    """The other forms are made from this one."""
    return {
        "format": FORMAT,
        "fuzzgen": __version__,
        "target": summary.identity.target,
        "old": _compiler(summary.identity.old),
        "new": _compiler(summary.identity.new),
        "worse": summary.is_worse,
        "conclusion": summary.conclusion,
        "seconds": round(summary.seconds, 1),
        "cases": summary.cases,
        "counts": {change.value: summary.changes[change] for change in Change},
        "code": {"compared": summary.code_compared, "changed": summary.code_changed},
        "newly_failing": [_group(each) for each in summary.groups_of(Change.NEWLY_FAILING)],
        "fixed": [_group(each) for each in summary.groups_of(Change.FIXED)],
        "metrics": [_metric(summary, each) for each in summary.judgements()],
        "not_checked": dict(summary.unchecked.most_common()),
        "passes": dict(summary.passes),
    }


def as_text(summary: Summary, wanted_passes: tuple[str, ...]) -> str:
    return _render("report/diff.txt.j2", summary, wanted_passes)


def as_markdown(summary: Summary, wanted_passes: tuple[str, ...]) -> str:
    return _render("report/diff.md.j2", summary, wanted_passes)


def as_junit(summary: Summary) -> str:
    """One test for each group and each metric, and one for all the cases if none is newly failing."""
    document = as_json(summary)
    tests: list[tuple[str, tuple[str, str] | None]] = [
        (f"newly failing: {group['name']}", (group["title"], f"{group['story']}\n\n{group['program']}"))
        for group in document["newly_failing"]
    ]
    tests = tests or [("no case is newly failing", None)]
    tests += [(f"fixed: {group['title']}", None) for group in document["fixed"]]
    for metric in document["metrics"]:
        details = "\n".join(f"{row['case']}: {row['old']:g} to {row['new']:g}" for row in metric["worst"])
        failure = (f"{metric['worse_cases']} cases got worse", details) if metric["worse"] else None
        tests.append((f"metric: {metric['name']}", failure))

    failures = sum(failure is not None for _, failure in tests)
    root = ElementTree.Element("testsuites")
    counts = {"tests": str(len(tests)), "failures": str(failures), "time": str(document["seconds"])}
    suite = ElementTree.SubElement(root, "testsuite", counts, name="fuzzgen diff")
    for name, failure in tests:
        test = ElementTree.SubElement(suite, "testcase", classname="fuzzgen.diff", name=name)
        if failure:
            ElementTree.SubElement(test, "failure", message=failure[0]).text = failure[1]
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, encoding="unicode")) + "\n"


def _render(name: str, summary: Summary, wanted_passes: tuple[str, ...]) -> str:
    return template(name).render(
        diff=as_json(summary),
        identity=summary.identity,
        wanted_passes=wanted_passes,
        passes=describe_changes(summary.passes),
        fenced=fenced,
        plain=plain,
    )


def _compiler(compiler: Compiler) -> dict[str, Any]:
    return {"compiler": compiler.version, "compiler_build": compiler.build and compiler.build.model_dump()}


def _group(group: Group) -> dict[str, Any]:
    example = group.example
    return {
        "name": group.name,
        "title": example.title,
        "cases": group.cases,
        "stage": example.outcome.stage,
        "resembles": example.resembles,
        "failures": dict(group.failures.most_common()),
        "story": example.outcome.story(),
        "program": example.source,
        "folder": str(group.folder),
    }


def _metric(summary: Summary, judgement: Judgement) -> dict[str, Any]:
    worst = sorted(judgement.slow, key=lambda row: row.speedup.value)[:_WORST_CASES]
    example = summary.worse_examples.get(judgement.metric)
    return {
        "name": judgement.metric.name,
        "unit": judgement.metric.unit,
        "worse": judgement.regression,
        "cases": len(judgement.rows),
        "worse_cases": len(judgement.slow),
        "speedup": judgement.geomean.value if judgement.geomean else None,
        "worst": [{"case": row.name, "old": row.old, "new": row.new} for row in worst],
        "example": str(example) if example else None,
    }
