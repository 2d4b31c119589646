"""The `Driver` of the cann target. docs/internals/cann.md says how it checks values and what it cannot see."""

import ctypes
import os
import signal
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from fuzzgen.targets.activity import Activity
from fuzzgen.targets.cann.running import failures
from fuzzgen.targets.cann.running.build import ensure_built
from fuzzgen.targets.cann.running.cycles import read_cycles
from fuzzgen.targets.cann.running.device_code import digest_of, read_kernels
from fuzzgen.targets.cann.running.survey import CYCLES, DEVICE_CODE, FIRST_BAD_PASS, surveyed
from fuzzgen.targets.cann.running.tap import AFTER_EACH_BODY, AT_END, CHECKER, Journal, Replay, read_journal
from fuzzgen.targets.cann.running.wheel import OUTPUT, Goal, Wheel, warm_up
from fuzzgen.targets.driver import (
    COMPILE_TIME,
    FRONT_END,
    VALUES,
    Code,
    CompileTest,
    Execution,
    Failure,
    Location,
    Metric,
    StageIr,
    Subject,
    Verdict,
)
from fuzzgen.targets.tensors import Tensors, tensors_of
from fuzzgen.templating import template

_INTERPRETER = Activity("PyPTO's interpreter", is_compiler=False, dies_of_wrong_code=True)
_PR_SET_PDEATHSIG = 1
_REFUSED = 42
"""An exit status that the wheel does not use."""


class CannDriver:
    # After one failure in a pass, every later compile in the process fails.
    compiles_many = False
    devices: tuple[str, ...] = ()
    lost: Mapping[str, str]
    _wheel: Wheel

    def prepare(self) -> None:
        libraries = ensure_built()
        survey = surveyed(libraries)
        self.lost = survey.lost
        self._wheel = Wheel(libraries, survey.hooks)
        warm_up()

    def warm_up(self) -> None:
        """A process can compile only once, so there is nothing more to do."""

    def before_and_after(self, subject: Subject) -> tuple[Tensors | None, Tensors]:
        """Returns the tensors from a run before the passes, unless that broke, and from one after them."""
        after = self.execute(subject, AFTER_EACH_BODY).tensors
        journal = read_journal()
        first = journal.replays[0]
        is_whole = first.after == FRONT_END and first.error is None and journal.early_error is None
        return first.tensors(after) if is_whole else None, after

    def execute(self, subject: Subject, watch: int = AT_END) -> Execution:
        arguments = subject.arguments()
        start = time.perf_counter()
        self._wheel.compile(subject.load, arguments, self._first_goal, watch)
        seconds = time.perf_counter() - start
        self._require(VALUES)
        journal = read_journal()
        if not journal.replays:
            raise Failure(Verdict.ERROR, "no values", "The compile ended, but the interpreter never ran.")
        final = journal.replays[-1]
        if final.error is not None:
            raise failures.of_interpreter(final.error)
        tensors = final.tensors(tensors_of(arguments))
        # The run before the passes chooses the steps, so wrong values prove nothing if it broke.
        if journal.early_error is not None and not subject.agrees(tensors):
            raise failures.of_interpreter(journal.early_error, early=True)
        return Execution(tensors, {COMPILE_TIME: (seconds,)})

    def full_checks(self, subject: Subject, suspect: str | None = None) -> None:
        if DEVICE_CODE not in self.lost:
            self._wheel.compile(subject.load, subject.arguments(), Goal.DEVICE_CODE)

    def code(self, subject: Subject) -> Code:
        """The interpreter does not run this code, so equal code does not prove that its values are equal."""
        self._require(DEVICE_CODE)
        self._wheel.compile(subject.load, subject.arguments(), Goal.DEVICE_CODE)
        return Code(digest_of(read_kernels(OUTPUT)), decides_values=False)

    def ir_by_stage(self, subject: Subject) -> list[StageIr]:
        return []

    def compile_test(self, program: str, settings: str, full_checks: bool) -> CompileTest | None:
        """Without a CANN installation, the wheel on its own writes no device code."""
        return None if full_checks else CompileTest(program, template("report/cann_compile_test.py.j2").render())

    def last_activity(self, scratch: Path) -> Activity | None:
        try:
            stage = read_journal(scratch).unfinished
        except FileNotFoundError:
            return None
        return _INTERPRETER if stage == CHECKER else Activity(stage or "")

    def locate(self, subject: Subject) -> Location | None:
        stage = None if FIRST_BAD_PASS in self.lost else self._first_bad_stage(subject)
        return Location(stage) if stage else None

    def _first_bad_stage(self, subject: Subject) -> str | None:
        """Finds the loop body whose compile spoils the result, then the pass within it."""
        by_body = self._watch(subject, AFTER_EACH_BODY)
        if by_body is None:
            return FRONT_END
        if by_body.unfinished is not None:
            return "the interpreter, not a pass" if by_body.unfinished == CHECKER else by_body.unfinished
        culprit = _first_to_stay_wrong(subject, by_body.replays)
        if culprit is None:
            return None
        if culprit.after == FRONT_END or by_body.early_error is not None:
            return FRONT_END
        by_pass = self._watch(subject, culprit.body)
        if by_pass is None or by_pass.unfinished is not None:
            return None
        culprit = _first_to_stay_wrong(subject, [replay for replay in by_pass.replays if replay.body >= 0])
        return culprit.after if culprit else None

    def measure(self, subject: Subject) -> Mapping[Metric, tuple[float, ...]]:
        self._wheel.compile(subject.load, subject.arguments(), Goal.CYCLES)
        self._require(CYCLES)
        return read_cycles(OUTPUT)

    @property
    def _first_goal(self) -> Goal:
        return Goal.PASSES if VALUES in self.lost else Goal.VALUES

    def _require(self, ability: str) -> None:
        if ability in self.lost:
            message = f"On this compiler fuzzgen cannot {ability}: {self.lost[ability]}."
            raise Failure(Verdict.INCONCLUSIVE, f"cannot {ability}", message)

    def _watch(self, subject: Subject, when: int) -> Journal | None:
        """Compile in a process of its own: the journal tells what happened, even after a segfault.

        None after a refusal. The wheel then compiles what it has traced so far, for which no pass is to blame.
        """
        if (child := os.fork()) == 0:
            status = 0
            try:
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # A timeout kills only us.
                self._wheel.compile(subject.load, subject.arguments(), self._first_goal, when)
            except Failure as failure:
                status = _REFUSED if failure.verdict is Verdict.REJECTED else 0
            finally:
                os._exit(status)
        return None if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == _REFUSED else read_journal()


def _first_to_stay_wrong(subject: Subject, replays: Sequence[Replay]) -> Replay | None:
    """The start of the last unbroken run of replays that fail in the way the final one does."""
    like = tensors_of(subject.arguments())
    first = None
    for replay in reversed(replays):
        if replays[-1].error is not None:
            if replay.error is None:
                break
        elif replay.error is not None:
            continue  # The interpreter cannot run every half-lowered graph, which says nothing of values.
        elif subject.agrees(replay.tensors(like)):
            break
        first = replay
    return first
