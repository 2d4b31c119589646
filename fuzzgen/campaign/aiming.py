"""Searches for generated cases whose IR is changed by the given compiler passes."""

from collections.abc import Sequence
from random import Random

from fuzzgen.campaign.focus import Coverage, Offer, require_passes
from fuzzgen.errors import InputError
from fuzzgen.generate.builder.refusals import Tally
from fuzzgen.generate.config.model import MAX_CASES, Entry
from fuzzgen.generate.program import Program
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.run.generated import program_job
from fuzzgen.run.runner import Options, runner_for
from fuzzgen.targets.target import Target
from fuzzgen.triage.patterns.trigger import Trigger

_CANDIDATES = 1000


class Aim:
    """It learns from every candidate, so a case depends on the cases before it, and on the compiler."""

    def __init__(self, target: Target, avoid: Sequence[Trigger]) -> None:
        self._target, self._avoid = target, avoid
        self._coverage = Coverage()
        self.tally = Tally()

    def case(self, entry: Entry, instance: int) -> Program:
        """Returns one that a pass of `entry.passes` changes. An entry that names none needs no compiler."""
        if not entry.passes:
            return generate(entry, instance, self._target, self._avoid, tally=self.tally)
        runner = runner_for(self._target.name)
        require_passes(entry.passes, runner.compiler.passes)
        rng, offer = Random(f"{entry.seed}/{entry.name}/{instance}"), Offer.of(entry, self._target)
        for attempt in range(_CANDIDATES):
            focus = self._coverage.choose_focus(rng, offer, entry.passes)
            program = generate(entry, instance + attempt * MAX_CASES, self._target, self._avoid, focus, self.tally)
            code = runner.code(program_job(program), Options())
            passes = code.passes if code else {}
            self._coverage.count(program.features, program.ops, passes)
            if any(passes.get(name) for name in entry.passes):
                return program
        raise InputError(
            f"{entry.name}: {' or '.join(entry.passes)} changed none of {_CANDIDATES} cases. Turn on more `features`."
        )
