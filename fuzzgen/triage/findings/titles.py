"""A finding's title and workaround: the compiler's own message, or a sentence on what goes wrong and when."""

import re

from fuzzgen.kernel_facts.facts import Use, Value
from fuzzgen.run.mismatch import WRONG_VALUES
from fuzzgen.run.outcome import Outcome
from fuzzgen.targets.driver import Verdict
from fuzzgen.triage.findings.groups import rare_features
from fuzzgen.triage.needs import ORDINARY, Flow, Needs
from fuzzgen.triage.reduce.cases.order import PLAIN_OPS

_LONGEST_MESSAGE = 140
_MOST_NAMES = 3
_BROKEN_RULE = re.compile(r"\S+ (assembler rule: .*?)(?: \(|$)", re.MULTILINE)
"""The symptom has lost the numbers and small words of the rule."""
_WHAT_HAPPENS = {
    WRONG_VALUES: "the results are wrong",
    "an input changed": "an input is overwritten",
    "lost dependency": "a task loses a dependency",
    "unwritten value": "the code reads a value that was never written",
    "out of bounds": "the code reads or writes out of bounds",
    "overlap": "an instruction's operands overlap",
    "write to input": "the code writes to an input",
    "scope": "the code uses a name outside its scope",
    "type": "the code uses a value with the wrong type",
    "race": "the code has a race",
    "endless loop": "the code never ends",
    "broken rule": "the code breaks a rule of the ISA",
}
_MAKERS = {
    "load": "a loaded tile",
    "carry": "a loop's carry",
    "result": "a loop's result",
    "merge": "a branch's result",
}
_READERS = {
    "init": "starts a loop",
    "next": "becomes the next value of a carry",
    "yield": "is yielded by a branch",
    "store": "is stored",
}


def title_of(outcome: Outcome, needs: Needs | None, flaky: bool) -> str:
    what = _what_happens(outcome)
    quotes_the_cause = outcome.names_cause and (
        outcome.innermost or outcome.verdict is not Verdict.CRASH or ":" in outcome.symptom
    )
    if needs and (outcome.verdict is Verdict.TIMEOUT or not quotes_the_cause):
        what = f"{what} {_when(needs)}".strip()
    title = f"{outcome.stage}: {what}" if outcome.stage else what[:1].upper() + what[1:]
    return f"Flaky: {title}" if flaky else title


def workaround_of(needs: Needs) -> str:
    """Returns a cure that was tried, or ""."""
    flow = next((each for each in needs.flows if each.is_tried and each.reads), None)
    if flow is None:
        return ""
    return f"Copy {_tile(flow)}, by multiplying it by 1, before it {_reading(flow.reads[0])}."


def _what_happens(outcome: Outcome) -> str:
    lines = outcome.message.strip().splitlines()
    if outcome.verdict is Verdict.TIMEOUT:
        return "the compiler hangs"
    if outcome.verdict is Verdict.ERROR:
        return f"an error of fuzzgen's own: {lines[-1] if lines else outcome.symptom}"
    if rule := _BROKEN_RULE.match(outcome.message):
        return rule[1]
    if outcome.earlier or not lines or outcome.verdict in (Verdict.MISMATCH, Verdict.INCONCLUSIVE):
        return _WHAT_HAPPENS.get(outcome.symptom, outcome.symptom)
    sentence = lines[0].partition(". ")[0].rstrip(".:")
    return sentence if len(sentence) <= _LONGEST_MESSAGE else sentence[:_LONGEST_MESSAGE].rpartition(" ")[0] + " ..."


def _when(needs: Needs) -> str:
    tried = [each for each in needs.flows if each.is_tried and each.reads]
    made = [each.tile for each in needs.flows if each.tile.op]
    ops = dict.fromkeys(each.op for each in made if each.op not in PLAIN_OPS or each.made_by not in ORDINARY)
    options = [
        value
        for each in needs.trigger
        if isinstance(each, dict)
        for key, value in each.items()
        if key in ("backend", "planner")
    ]
    if tried:
        again = " and is read again" if len(tried[0].tile.uses) > 1 else ""
        when = f"when {_tile(tried[0])} {_reading(tried[0].reads[0])}{again}"
    elif ops:
        when = f"for {_listed(list(ops))}"
    else:
        features = sorted(rare_features(needs.trigger)) or [each for each in needs.trigger if isinstance(each, str)]
        when = f"in a program with {_listed(features)}" if features else ""
    return f"{when} (with {' and '.join(options)})" if options else when


def _tile(flow: Flow) -> str:
    return _made(flow.tile) if flow.needs_maker else "a tile"


def _made(value: Value) -> str:
    return _MAKERS.get(value.made_by) or f"the result of `{value.op or value.made_by}`"


def _reading(read: Use) -> str:
    return _READERS.get(read.read_by) or f"is read by `{getattr(read.statement, 'op', read.read_by)}`"


def _listed(names: list[str] | list[str | None]) -> str:
    *others, last = (f"`{name}`" for name in names[:_MOST_NAMES])
    return f"{', '.join(others)} and {last}" if others else last
