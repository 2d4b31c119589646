"""Shrinks a captured program for as long as it fails in the same way."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import libcst as cst

from fuzzgen.handwritten import shrinking, syntax
from fuzzgen.handwritten.captured import Captured
from fuzzgen.runner.outcome import FAILING, Outcome
from fuzzgen.runner.runner import AnyRunner, Options
from fuzzgen.targets.driver import Verdict
from fuzzgen.targets.pl.failures import ENTRY

StillFails = Callable[[Captured], bool]

_COMMENT_LINES = re.compile(r"^\s*#.*\n", re.MULTILINE)
_WRITABLE = re.compile(r"^WRITABLE = .*$", re.MULTILINE)


def _size(module: cst.Module) -> tuple[int, int, int, str]:
    """A program is smaller with fewer statements, then with fewer uses of variables, less text, and lower numbers."""
    uses = sum(name != "pl" for function in syntax.functions(module) for name in syntax.reads(function))
    text = module.code
    return syntax.statement_count(module), uses, len(text), text


class Reduction:
    def __init__(self, captured: Captured, still_fails: StillFails, seconds: float) -> None:
        self.smallest = captured
        self._module = cst.parse_module(_COMMENT_LINES.sub("", captured.source))
        self._size = _size(self._module)
        self._still_fails = still_fails
        self._deadline = time.monotonic() + seconds
        self._tried: set[str] = set()

    def run(self) -> Captured:
        while self._run_passes(shrinking.PASSES):
            pass
        self._run_passes(shrinking.LAST_PASSES)
        self._try(shrinking.without_types(self._module))
        return self.smallest

    def _run_passes(self, passes: Sequence[shrinking.Pass]) -> bool:
        """Whether any made the program smaller."""
        before = self.smallest
        for edits in passes:
            position = 0
            while time.monotonic() < self._deadline:
                # After a success the edits are made anew, and those that were refused are passed over.
                for edit in islice(edits(self._module), position, None):
                    if time.monotonic() > self._deadline or self._try(edit):
                        break
                    position += 1
                else:
                    break
        return self.smallest is not before

    def _try(self, edit: syntax.Edit) -> bool:
        module = syntax.edited(self._module, edit)
        text = module.code
        if text in self._tried or (size := _size(module)) >= self._size:
            return False
        self._tried.add(text)
        candidate = self._with_source(module, text)
        if not self._still_fails(candidate):
            return False
        self._module, self._size, self.smallest = module, size, candidate
        return True

    def _with_source(self, module: cst.Module, text: str) -> Captured:
        """The entry may have lost a parameter."""
        entry = next(function for function in syntax.functions(module) if function.name.value == ENTRY)
        names = syntax.parameters(entry)
        arguments = {name: value for name, value in self.smallest.arguments.items() if name in names}

        def still_writable(line: re.Match[str]) -> str:
            return f"WRITABLE = {tuple(name for name in names if repr(name) in line[0])!r}"

        return Captured(self.smallest.name, _WRITABLE.sub(still_writable, text), arguments)


def reduce_captured(
    runner: AnyRunner,
    captured: Captured,
    outcome: Outcome,
    options: Options,
    seconds: float,
    passes_on: AnyRunner | None,
) -> tuple[Captured, Outcome]:
    """The smallest program that was found, and its outcome with its stage. It must not fail on `passes_on`.

    An edit may make the source itself wrong. So wrong values and faults are reduced only while the interpreter finds
    the source valid, and a program that it does not know is not reduced.
    """
    start = replace(captured, reference=None)
    # Each candidate is compared with the meaning of its source, and another reference may point to another stage.
    stage = runner.located(start.job(), options, runner.check(start.job(), options)).stage
    outcomes: dict[str, Outcome] = {}

    def still_fails(strict: bool, candidate: Captured) -> bool:
        job = candidate.valid_job(strict) if outcome.verdict is Verdict.MISMATCH else candidate.job()
        result = runner.check(job, options)
        if result.failure != outcome.failure or (passes_on and passes_on.check(job, options).verdict in FAILING):
            return False
        # Many bugs give wrong values, so the same stage is asked for too.
        outcomes[candidate.source] = result = runner.located(candidate.job(), options, result)
        return stage in (None, result.stage)

    for strict in (True, False):
        if still_fails(strict, start):
            reduced = Reduction(start, partial(still_fails, strict), seconds).run()
            return reduced, outcomes[reduced.source]
    return captured, runner.located(captured.job(), options, outcome)
