"""Prints what a change did: as text, as Markdown for a comment, as JSON and as JUnit XML."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from fuzzgen import __version__
from fuzzgen.campaign.diff.comparing import Change
from fuzzgen.campaign.diff.known_bugs import Fate
from fuzzgen.campaign.diff.reach import Reach
from fuzzgen.campaign.diff.summary import Conclusion, Group, Summary
from fuzzgen.campaign.diff.waivers import key_of_metric, offered_line
from fuzzgen.latency_judge.rules import Judgement
from fuzzgen.run.passes import describe_changes
from fuzzgen.targets.identity import Compiler
from fuzzgen.templating import template
from fuzzgen.triage.findings.issue import excerpt, fenced, plain
from fuzzgen.triage.junit import JunitTest, junit_text

FORMAT = 1
_WORST_CASES = 10
_SHOWN_FATES = (Fate.FIXED, Fate.BROUGHT_BACK, Fate.FAILING_DIFFERENTLY, Fate.CANNOT_TELL)


def as_json(summary: Summary) -> dict[str, Any]:
    """The other forms are made from this one."""
    titles = {each.bug.id: each.bug.title for each in summary.bugs}
    return {
        "format": FORMAT,
        "fuzzgen": __version__,
        "target": summary.identity.target,
        "old": _compiler(summary.identity.old),
        "new": _compiler(summary.identity.new),
        "worse": summary.is_worse,
        "verdict": summary.conclusion.value,
        "conclusion": in_words(summary),
        "finished": summary.stopped is None,
        "seconds": round(summary.seconds, 1),
        "known_bugs": {"run": len(summary.bugs)} | {fate.value: _bugs(summary, fate) for fate in _SHOWN_FATES},
        "reach": summary.reach and _reach(summary.reach),
        "cases": summary.cases,
        "counts": {change.value: summary.changes[change] for change in Change},
        "code": {"compared": summary.code_compared, "changed": summary.code_changed},
        "newly_failing": [_group(each) for each in summary.groups_of(Change.NEWLY_FAILING)],
        "no_longer_checked": [_group(each) for each in summary.groups_of(Change.NO_LONGER_CHECKED)],
        "by_known_bug": [
            {"id": name, "title": titles.get(name, ""), "cases": cases}
            for name, cases in summary.by_known_bug.most_common()
        ],
        "fixed": [_group(each) for each in summary.groups_of(Change.FIXED)],
        "metrics": [_metric(summary, each) for each in summary.judgements()],
        "waivers": _waivers(summary),
        "not_checked": dict(summary.unchecked.most_common()),
        "passes": dict(summary.passes),
    }


def in_words(summary: Summary) -> str:
    match summary.conclusion:
        case Conclusion.WORSE:
            is_only_unchecked = not summary.changes[Change.NEWLY_FAILING] and summary.changes[Change.NO_LONGER_CHECKED]
            if is_only_unchecked and not any(map(summary.fails_by, summary.judgements())):
                return "After the change, some cases can no longer be checked."
            return "The change makes the compiler worse."
        case Conclusion.NOT_FINISHED:
            return f"The comparison did not finish: {summary.stopped}."
        case Conclusion.NOT_CHECKED:
            return "Too few cases could be checked."
        case Conclusion.NOT_REACHED:
            has_code = summary.reach and summary.reach.areas
            reason = "no case ran the changed code" if has_code else "no file of the compiler's code has changed"
            return f"Not reached: {reason}, so the change was not tested."
        case Conclusion.NO_WORSE:
            return _no_worse(summary)


def _no_worse(summary: Summary) -> str:
    reach = summary.reach
    if not summary.is_reached:
        way_out = "A gcov build can tell." if reach else "Give --changes to find out."
        return f"Nothing got worse, but nothing shows that a case reached the change. {way_out}"
    if reach and (missed := sum(reach.is_reached(path) is False for path in reach.areas)):
        return f"Nothing got worse, but no case reached {missed} of the {len(reach.areas)} changed files."
    return "Nothing got worse."


def as_text(summary: Summary) -> str:
    return _render("report/diff.txt.j2", summary)


def as_markdown(summary: Summary) -> str:
    return _render("report/diff.md.j2", summary)


def as_junit(summary: Summary) -> str:
    """It has a failing test whenever the command does not exit with 0, but a change that was not reached is skipped."""
    document = as_json(summary)
    tests = [
        JunitTest(f"{heading}: {group['name']}", group["title"], f"{group['story']}\n\n{group['program']}")
        for heading, key in (("newly failing", "newly_failing"), ("not checked", "no_longer_checked"))
        for group in document[key]
    ]
    doubt = in_words(summary) if summary.conclusion in (Conclusion.NOT_FINISHED, Conclusion.NOT_CHECKED) else None
    skipped = in_words(summary) if summary.conclusion is Conclusion.NOT_REACHED else None
    tests = tests or [JunitTest("no case is newly failing", doubt, skipped=skipped)]
    tests += [JunitTest(f"fixed: {each['id']}") for each in document["known_bugs"]["fixed"]]
    tests += [JunitTest(f"fixed: {group['title']}") for group in document["fixed"]]
    for metric in document["metrics"]:
        details = "\n".join(f"{row['case']}: {row['old']:g} to {row['new']:g}" for row in metric["worst"])
        failure = f"{metric['worse_cases']} cases got worse" if metric["worse"] else None
        tests.append(JunitTest(f"metric: {metric['name']}", failure, details))
    return junit_text("diff", tests, summary.seconds)


def unstarted_files(reason: str) -> tuple[dict[str, Any], str, str]:
    """Returns the JSON, the Markdown and the JUnit XML of a comparison that has no result at all."""
    words = f"The comparison did not finish: {reason}."
    document = {"format": FORMAT, "fuzzgen": __version__, "finished": False}
    document |= {"verdict": Conclusion.NOT_FINISHED.value, "conclusion": words}
    junit = junit_text("diff", [JunitTest("no case is newly failing", words)], 0)
    return document, f"## fuzzgen diff: {plain(words)}\n", junit


def _render(name: str, summary: Summary) -> str:
    return template(name).render(
        diff=as_json(summary),
        identity=summary.identity,
        wanted_passes=summary.wanted_passes,
        passes=describe_changes(summary.passes),
        excerpt=excerpt,
        fenced=fenced,
        plain=plain,
        ranges=_ranges,
    )


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _compiler(compiler: Compiler) -> dict[str, Any]:
    return {"compiler": compiler.version, "compiler_build": compiler.build and compiler.build.model_dump()}


def _bugs(summary: Summary, fate: Fate) -> list[dict[str, Any]]:
    return [
        {"id": each.bug.id, "title": each.bug.title, "now": each.now.failure if each.now.symptom else None}
        for each in summary.bugs_that_are(fate)
    ]


def _reach(reach: Reach) -> dict[str, Any]:
    files = [
        {
            "path": path,
            "reached": reach.is_reached(path),
            "cases": reach.by_file[path],
            "by": [*area.passes, *area.features, *area.ops],
            "lines_not_executed": reach.not_executed(path),
        }
        for path, area in reach.areas.items()
    ]
    lines = {"changed": len(reach.executed), "executed": sum(reach.executed.values())} if reach.executed else None
    return {"cases": reach.cases, "files": files, "lines": lines, "gcov_problem": reach.gcov_problem or None}


def _waivers(summary: Summary) -> dict[str, Any]:
    waivers, regressions = summary.waivers, [each for each in summary.judgements() if each.regression]
    slow = {key_of_metric(each.metric): len(each.slow) for each in regressions}
    cases = {key: count for key, count in {**waivers.cases, **slow}.items() if waivers.accepts(key)}
    keys = [key for group in summary.groups.values() for key in group.failures if key in group.waiver_keys]
    return {
        "used": [{"key": key, "reason": waivers.reasons[key], "cases": count} for key, count in cases.items()],
        "unused": [{"key": key, "spent": key in waivers.spent} for key in waivers.reasons if key not in cases],
        "offered": [offered_line(key) for key in (*keys, *slow) if key not in cases],
    }


def _group(group: Group) -> dict[str, Any]:
    evidence, parting = group.example.evidence, group.example.parting
    return {
        "name": group.name,
        "title": evidence.title,
        "cases": group.cases,
        "stage": evidence.outcome.stage,
        "resembles": evidence.known_bug,
        "failures": dict(group.failures.most_common()),
        "story": evidence.outcome.story(),
        "program": evidence.source,
        "sides_part_in": parting.stage,
        "ir_diff": parting.ir,
        "emitted_diff": parting.emitted,
        "folder": str(group.folders[0]) if group.folders else None,
    }


def _metric(summary: Summary, judgement: Judgement) -> dict[str, Any]:
    worst = sorted(judgement.slow, key=lambda row: row.speedup.value)[:_WORST_CASES]
    example = summary.worse_examples.get(judgement.metric)
    return {
        "name": judgement.metric.name,
        "unit": judgement.metric.unit,
        "worse": summary.fails_by(judgement),
        "cases": len(judgement.rows),
        "worse_cases": len(judgement.slow),
        "speedup": judgement.geomean.value if judgement.geomean else None,
        "worst": [{"case": row.name, "old": row.old, "new": row.new} for row in worst],
        "example": str(example) if example else None,
    }
