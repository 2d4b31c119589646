"""Prints what a change did: as text, as Markdown for a comment, as JSON and as JUnit XML."""

from typing import Any

from fuzzgen import __version__
from fuzzgen.campaign.diff.comparing import Change
from fuzzgen.campaign.diff.summary import Group, Summary
from fuzzgen.judge.rules import Judgement
from fuzzgen.run.passes import describe_changes
from fuzzgen.targets.identity import Compiler
from fuzzgen.templating import template
from fuzzgen.triage.findings.issue import fenced, plain
from fuzzgen.triage.junit import JunitTest, junit_text

FORMAT = 1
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
        "finished": summary.stopped is None,
        "seconds": round(summary.seconds, 1),
        "cases": summary.cases,
        "counts": {change.value: summary.changes[change] for change in Change},
        "code": {"compared": summary.code_compared, "changed": summary.code_changed},
        "newly_failing": [_group(each) for each in summary.groups_of(Change.NEWLY_FAILING)],
        "no_longer_checked": [_group(each) for each in summary.groups_of(Change.NO_LONGER_CHECKED)],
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
    """It has a failing test whenever the command does not exit with 0."""
    document = as_json(summary)
    tests = [
        JunitTest(f"{heading}: {group['name']}", group["title"], f"{group['story']}\n\n{group['program']}")
        for heading, key in (("newly failing", "newly_failing"), ("not checked", "no_longer_checked"))
        for group in document[key]
    ]
    tests = tests or [JunitTest("no case is newly failing", summary.doubt)]
    tests += [JunitTest(f"fixed: {group['title']}") for group in document["fixed"]]
    for metric in document["metrics"]:
        details = "\n".join(f"{row['case']}: {row['old']:g} to {row['new']:g}" for row in metric["worst"])
        failure = f"{metric['worse_cases']} cases got worse" if metric["worse"] else None
        tests.append(JunitTest(f"metric: {metric['name']}", failure, details))
    return junit_text("diff", tests, summary.seconds)


def unstarted_files(reason: str) -> tuple[dict[str, Any], str, str]:
    """Returns the JSON, the Markdown and the JUnit XML of a comparison that has no result at all."""
    conclusion = f"The comparison did not finish: {reason}."
    document = {"format": FORMAT, "fuzzgen": __version__, "finished": False, "conclusion": conclusion}
    junit = junit_text("diff", [JunitTest("no case is newly failing", conclusion)], 0)
    return document, f"## fuzzgen diff: {plain(conclusion)}\n", junit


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
        "resembles": example.known_bug,
        "failures": dict(group.failures.most_common()),
        "story": example.outcome.story(),
        "program": example.source,
        "folder": str(group.folders[0]) if group.folders else None,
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
