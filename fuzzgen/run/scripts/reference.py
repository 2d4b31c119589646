"""Computes expected outputs and tolerances by interpreting the program's IR before any pass."""

import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzgen.run.reference import Reference
from fuzzgen.run.scripts.tolerances import Expectation, Spread, for_a_compiler, for_a_golden
from fuzzgen.targets.pl.capturing.dispatches import names_by_parameter
from fuzzgen.targets.pl.capturing.writes import scratch_parameters, written_parameters
from fuzzgen.targets.pl.interpreter.ranks import RanksInterpreter, Shards
from fuzzgen.targets.pl.interpreter.statements import Interpreter
from fuzzgen.targets.pl.interpreter.values import Arithmetic, Array, NoMeaning
from fuzzgen.targets.tensors import Arguments, Tensors, tensors_of

CPU_SECONDS = 120.0
"""For each run. It is there for a loop that never ends."""
_SECONDS_WHILE_REDUCING = 6.0
_MOVED_RUNS = [(seed, sign) for seed in (1, 2) for sign in (1, -1)]


@dataclass(frozen=True)
class Meaning:
    """What a source computes from some arguments. Each method may raise `NoMeaning`."""

    program: Any
    entry: str
    arguments: Arguments
    undefined: Collection[str] = ()
    """The tensors whose starting values the program may not count on."""
    seconds: float = CPU_SECONDS
    ranks: int = 0
    """The number of devices, if the entry is a host function."""

    def expectations(self) -> Iterator[Expectation]:
        """Yields wider tolerances after more runs. Results that an early one accepts need no later one."""
        spread = Spread(*self._run(Arithmetic()))
        exact = self._expectation(spread, for_a_compiler)
        # One run cannot tell an unwritten element from one that was computed from an undefined value.
        if all(name in exact.written and exact.written[name].all() for name in self.undefined):
            yield exact
        del exact
        for seed, sign in _MOVED_RUNS:
            spread.add(*self._moved_run(Arithmetic(seed, sign)))
            yield self._expectation(spread, for_a_compiler)

    def golden_expectation(self) -> Expectation:
        """Its tolerances also cover a computation that does not round to narrow types where the source does."""
        spread = Spread(*self._run(Arithmetic()))
        for seed, sign in _MOVED_RUNS:
            spread.add(*self._moved_run(Arithmetic(seed, sign, moves_casts=True)))
        return self._expectation(spread, for_a_golden)

    def fresh_arguments(self, arithmetic: Arithmetic | None = None) -> Arguments:
        """Returns them for one run. Only those that the source may write to are copied, and can be written to."""
        arguments, written = dict(self.arguments), self._names_at(written_parameters(self.program, self.entry))
        for name, values in self.arguments.items():
            if not isinstance(values, np.ndarray):
                continue
            if name not in written:
                arguments[name] = view = values.view()
                view.flags.writeable = False
            elif name in self.undefined:
                arguments[name] = (arithmetic or Arithmetic()).undefined(values.shape, values.dtype)
            else:
                arguments[name] = values.copy()
        return arguments

    def _names_at(self, positions: Collection[int]) -> list[str]:
        parameters = names_by_parameter(self.arguments)
        return [name for position, (_, names) in enumerate(parameters) if position in positions for name in names]

    def _expectation(self, spread: Spread, tolerance: Callable[[Array, Array], Array]) -> Expectation:
        """A scratch tensor may end with any values."""
        before = tensors_of(self.arguments)
        found = spread.expectation(before, tolerance)
        scratch = self._names_at(scratch_parameters(self.program, self.entry))
        expected = {**found.reference.expected, **{name: before[name] for name in scratch}}
        tolerances = {**found.reference.tolerances, **dict.fromkeys(scratch, np.inf)}
        return Expectation(Reference(expected, tolerances), found.written)

    def _run(self, arithmetic: Arithmetic) -> tuple[Tensors, Tensors]:
        """Returns the tensors that the source may write to, before and after."""
        arguments = self.fresh_arguments(arithmetic)
        results = {name: values for name, values in tensors_of(arguments).items() if values.flags.writeable}
        start = {
            name: values.copy() if name in self.undefined else np.asarray(self.arguments[name])
            for name, values in results.items()
        }
        setting = self.program, arithmetic, time.process_time() + self.seconds
        interpreter = RanksInterpreter(*setting, ranks=self.ranks) if self.ranks else Interpreter(*setting)
        interpreter.run(self.entry, operands_of(arguments))
        return start, results

    def _moved_run(self, arithmetic: Arithmetic) -> tuple[Tensors, Tensors]:
        try:
            return self._run(arithmetic)
        except NoMeaning as error:
            # Not `InvalidProgram`: the source is not at fault for what happens with values that were moved.
            raise NoMeaning(str(error)) from None


def operands_of(arguments: Arguments) -> list[Any]:
    """Returns one for each parameter of the entry."""
    return [
        arguments[parameter] if parameter in arguments else Shards.of([np.asarray(arguments[name]) for name in names])
        for parameter, names in names_by_parameter(arguments)
    ]


def reference_from_meaning(program: Any, entry: str, arguments: Arguments, strict: bool = False) -> Reference:
    """Raises `NoMeaning`. With `strict`, it does so for a single loose element."""
    *_, widest = Meaning(program, entry, arguments, seconds=_SECONDS_WHILE_REDUCING).expectations()
    if not widest.written:
        raise NoMeaning("it changes none of its tensors")
    for reason in widest.loose(strict).values():
        raise NoMeaning(reason)
    return widest.reference
