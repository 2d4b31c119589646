"""Runs and judges the kernels that a script or a test calls on `cann`."""

import re
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from fuzzgen.emulator import Malformed, Unsupported
from fuzzgen.errors import InputError
from fuzzgen.run.isolate import isolated
from fuzzgen.run.outcome import FAILING, Outcome
from fuzzgen.run.scripts.blame.disputes import UNSEEN, Dispute
from fuzzgen.run.scripts.judging import Judge
from fuzzgen.run.scripts.request import Blame, Checked, CheckRequest, Party
from fuzzgen.run.scripts.running import enter
from fuzzgen.run.scripts.tolerances import differs, finite_sizes
from fuzzgen.targets.cann.running.calls import Kernel, intercept_calls
from fuzzgen.targets.cann.running.driver import CannDriver
from fuzzgen.targets.driver import Failure, Verdict
from fuzzgen.targets.pl.interpreter.values import Array, epsilon, is_float
from fuzzgen.targets.tensors import Arguments, Tensors, as_numpy, as_torch, copied, tensors_of

_SECONDS = 1800.0
_LAST_PLACES = 4
_LEAST_SHARE = 1e-5


@dataclass(frozen=True)
class _Call:
    kernel: Kernel
    arguments: Arguments
    results: Tensors
    """The tensors that the compiled kernel changes."""
    meant: Tensors | None
    """All tensors after a run before the passes, unless that one broke."""

    def rounding(self, values: Array) -> Array | float:
        """The passes may add up in another order, and round in the narrowest type of the arguments."""
        if not is_float(values.dtype):
            return 0.0
        floats = [each.dtype for each in tensors_of(self.arguments).values() if is_float(each.dtype)]
        sizes = finite_sizes(values)
        return np.asarray(max(_LEAST_SHARE, _LAST_PLACES * max(map(epsilon, floats))) * (sizes + sizes.mean()))

    def agrees_with_meaning(self, tensors: Tensors) -> bool:
        assert self.meant is not None
        return not any(
            Dispute.of(name, tensors[name], meant).beyond(self.rounding(meant)).any()
            for name, meant in self.meant.items()
            if differs(meant, tensors[name]).any()
        )

    def why_no_meaning(self) -> str:
        if self.meant is None:
            return "PyPTO's interpreter cannot run it before the passes"
        if not self.agrees_with_meaning({**tensors_of(self.arguments), **self.results}):
            return "PyPTO's interpreter gives other values before the passes than after them"
        if not self.results or not all(np.isfinite(each).all() for each in self.results.values()):
            return "it changes no tensor, or its results are not finite"
        return ""


@cache
def prepared_driver() -> CannDriver:
    """It must come before any import of the wheel."""
    driver = CannDriver()
    driver.prepare()
    return driver


class KernelJudge(Judge):
    def __init__(self, trusts_own_checks: bool = False, explains: bool = True) -> None:
        super().__init__(trusts_own_checks, explains)
        self.errors: list[Unsupported | Malformed] = []
        self._driver = prepared_driver()
        self._last: _Call | None = None
        intercept_calls(self._call)

    def _call(self, kernel: Kernel, given: dict[str, Any]) -> None:
        self.tally.launches += 1
        arguments = copied(
            {name: as_numpy(each.detach() if hasattr(each, "detach") else each) for name, each in given.items()}
        )
        try:
            meant, after = self._in_child(partial(self._driver.before_and_after, kernel.subject(arguments)))
        except Failure as failure:
            raise self._stop(kernel, failure) from None
        changed = {
            name: mask for name, old in tensors_of(arguments).items() if (mask := differs(old, after[name])).any()
        }
        for name in changed:
            given[name].detach().copy_(as_torch(after[name].copy()))
        self._last = call = _Call(kernel, arguments, {name: after[name] for name in changed}, meant)
        if not self.own_checks.is_copy and (reason := call.why_no_meaning()):
            key = (kernel.line, *(values.shape for values in after.values()))
            outputs = {name: given[name].detach() for name in changed or [*after][-1:]}
            self._leave_to_own_checks(reason, key, outputs, changed)

    def _in_child(self, step: Any) -> Any:
        """A process can compile only once."""
        return isolated(step, _SECONDS, memory=None, last_activity=self._driver.last_activity)

    def _stop(self, kernel: Kernel, failure: Failure) -> Exception:
        """Notes the failure, and returns what the caller is to get in the place of results."""
        if failure.verdict is Verdict.INCONCLUSIVE:
            self.errors.append(Unsupported(failure.message))
            return self.errors[-1]
        checked = Checked(Outcome.of(failure), line=kernel.line)
        if failure.verdict is Verdict.REJECTED:
            statement = re.match(r"In `(.*?)`: ", failure.message)
            line = kernel.line_of(statement[1]) if statement else ""
            checked = checked.blaming(Blame(Party.SOURCE, "The compiler refuses it as a user's error.", line))
        elif "before the passes" in failure.message:
            why = "PyPTO's interpreter fails on the source itself, so the source or that interpreter is wrong."
            checked = checked.blaming(Blame(Party.UNKNOWN, why))
        elif failure.verdict in FAILING:
            checked = checked.blaming(Blame(Party.COMPILER, "The front end accepts it, and a later stage fails."))
        self.tally.failure = self.tally.failure or checked
        return RuntimeError(checked.story())

    def _blame_for_failed_checks(self) -> Blame:
        call = self._last
        assert call is not None
        line = call.kernel.line
        dispute = self.comparisons.dispute_over({**tensors_of(call.arguments), **call.results})
        if call.meant is None:
            return Blame(Party.UNKNOWN, f"{call.why_no_meaning()}.", line)
        if not call.agrees_with_meaning({**tensors_of(call.arguments), **call.results}):
            if dispute and not dispute.is_settled_by(call.meant[dispute.name]):
                return Blame(
                    Party.UNKNOWN, "The passes change the results, which the golden refuses before them too.", line
                )
            location = self._in_child(
                partial(self._driver.locate, call.kernel.subject(call.arguments, call.agrees_with_meaning))
            )
            stage = f" The first to do so is {location.stage}." if location else ""
            return Blame(Party.COMPILER, f"The passes change the results.{stage}", line)
        why = "The results are the same before and after the passes, so the source and the golden differ."
        if dispute is None:
            return Blame(Party.SOURCE, f"{why} {UNSEEN}", line)
        if dispute.name not in call.results:
            return Blame(Party.SOURCE, f"The kernel leaves {dispute.name} as it was, even before the passes.", line)
        rounding = call.rounding(call.meant[dispute.name])
        return dispute.of_the_golden(rounding) or Blame(
            Party.SOURCE, f"{why} {dispute.pattern(dispute.beyond(rounding))}", line
        )


def judge_file(request: CheckRequest) -> Checked | InputError:
    """A mistake of the user's is returned, because whatever a child raises counts as an error of fuzzgen."""
    judge = KernelJudge(request.trust_script, not request.is_trial)
    enter(request.path)
    ending = judge.run(request)
    for error in judge.errors if judge.tally.failure is None else ():
        return Checked.inconclusive("unsupported", str(error))
    if judge.tally.launches:
        return judge.verdict_on(ending)
    if ending.error is not None:
        return InputError(f"{request.path}: it failed before it ran a kernel:\n{ending.last_lines}")
    return InputError(f"{request.path}: it calls no @pypto.frontend.jit function. On cann, `check` runs only scripts.")
