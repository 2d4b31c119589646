"""What the runner asks of a compiler. Every step that takes a `Subject` runs in a forked child, in a scratch folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from enum import Enum
from pathlib import Path
from types import ModuleType
from typing import Final, Literal, Protocol

from fuzzgen.oracle.tasks import Waits
from fuzzgen.targets.activity import Activity
from fuzzgen.targets.tensors import Arguments, Tensors


class Verdict(str, Enum):
    PASS = "pass"
    """Every output agrees with the golden, and no input changed."""
    MISMATCH = "mismatch"
    """Values are wrong, an input changed, or the emitted code has a fault."""
    CRASH = "crash"
    """The compiler died, ran out of memory, raised an internal error or failed its own checks."""
    TIMEOUT = "timeout"
    """A step gave no answer in time."""
    REJECTED = "rejected"
    """The compiler refused a program that fuzzgen's rules call valid."""
    KNOWN = "known"
    """A known bug caused a mismatch, a crash, a timeout or a refusal. Under pytest it is xfailed."""
    INCONCLUSIVE = "inconclusive"
    """The case could not be checked. This never counts as a pass. Under pytest it is skipped."""
    ERROR = "error"
    """fuzzgen is at fault, or an edited golden is."""


class Harm(str, Enum):
    """What a failure does to a user, the worst first."""

    WRONG_CODE = "wrong_code"
    """The program compiles, and computes something else."""
    DOES_NOT_BUILD = "does_not_build"
    """The assembler or the C++ compiler would refuse the emitted code."""
    REFUSAL_OR_CRASH = "refusal_or_crash"
    """The compiler refuses a valid program, or dies."""
    POOR_REFUSAL = "poor_refusal"
    """The program breaks a rule, and the compiler neither refuses it clearly nor compiles it right."""
    OPTIONAL_CHECK = "optional_check"
    """A verifier or the round trip fails, and the emitted code is right."""

    @property
    def rank(self) -> int:
        """It is 0 for the worst harm."""
        return list(Harm).index(self)

    @property
    def words(self) -> str:
        return _HARM_IN_WORDS[self]


_HARM_IN_WORDS = {
    Harm.WRONG_CODE: "wrong code",
    Harm.DOES_NOT_BUILD: "does not build",
    Harm.REFUSAL_OR_CRASH: "does not compile",
    Harm.POOR_REFUSAL: "no clear refusal of an invalid program",
    Harm.OPTIONAL_CHECK: "fails an optional check",
}


Confirmation = Literal["source", "assembler", "headers", "simulator", "device"]


def is_simulator(platform: str) -> bool:
    return platform.endswith("sim")


def backend_of(platform: str) -> str:
    return platform.removesuffix("sim")


@dataclass
class Failure(Exception):
    """A step that did not give values."""

    verdict: Verdict
    symptom: str
    """What went wrong, in a few words free of names, numbers and paths: equal for copies of one bug."""
    message: str
    stage: str | None = None
    """The pass or emitter that failed, if the compiler says."""
    emitted: str = ""
    """The lines of emitted code that show it."""
    names_cause: bool = True
    """False if many different bugs have this symptom, so that only the program can tell them apart."""
    place: str = ""
    """The `file:line` in the compiler's source that raised the innermost error, if that is known."""
    innermost: str = ""
    """The words of the innermost error, without those of the errors that wrap it."""
    harm: Harm | None = None
    """None means the usual one: wrong code for a mismatch, and a refusal or crash for the rest."""
    confirmed_by: tuple[Confirmation, ...] = ()
    """The real tools that agree with fuzzgen's own check."""

    def __reduce__(self) -> tuple[type["Failure"], tuple[object, ...]]:
        """An exception pickles only the arguments that were given by position."""
        return Failure, astuple(self)


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    deterministic: bool


COMPILE_TIME = Metric("compile_time", "s", deterministic=False)
VALUES = "compare values"
"""A driver that has lost this ability gives `inconclusive` for each program that compiles."""


@dataclass(frozen=True)
class Subject:
    """One job, as a driver sees it."""

    load: Callable[[], ModuleType]
    """Executes the module's file. That runs the compiler's front end, so it may raise."""
    arguments: Callable[[], Arguments]
    """Fresh copies of the entry's arguments, in order, with outputs poisoned."""
    agrees: Callable[[Tensors], bool]
    """Whether these final tensors match the golden."""
    platform: str | None = None
    """A real device or simulator to run on instead of the CPU."""
    device: int = 0
    timed: bool = False
    """A latency is wanted, so `execute` may spend time on a model of it."""


@dataclass(frozen=True)
class Execution:
    tensors: Tensors
    """Every tensor argument after the run, inputs too."""
    metrics: Mapping[Metric, tuple[float, ...]] = field(default_factory=dict)
    """Samples of what came for free. The first metric is the latency, unless `measure` gives one."""
    emitted: str = ""
    """The compiler's final text, where the run made any."""
    passes: Mapping[str, bool] = field(default_factory=dict)
    """Each pass that ran, and whether it changed the program. Empty if the compiler does not show that."""
    order: Sequence[Waits] | None = None
    """What each call waits for in the emitted code. None if the run does not show that."""
    unbuildable: Failure | None = None
    """It says why a later tool would refuse the code. That counts only if every other check passes."""


@dataclass(frozen=True)
class Code:
    """What a compile emitted."""

    digest: str
    decides_values: bool
    """Equal digests mean equal values and metrics, so that running one of the two is enough."""
    passes: Mapping[str, bool] = field(default_factory=dict)
    text: str = ""
    """Empty if fuzzgen does not read this compiler's code."""
    last_ir: str = ""
    """It is what the code was emitted from. Empty if the compiler does not show it."""


@dataclass(frozen=True)
class StageIr:
    stage: str
    text: str
    """It is the program as the stage leaves it, and is empty if the stage fails."""


PARSE, FRONT_END = "parse", "front end"
"""They are the first stages of pl and of cann."""
ASSEMBLER: Final = "assembler"
"""It is the stage of a failure that shows only where a real assembler takes part in the check."""
RUNTIME = "runtime"
"""It is the stage of a failure that shows only on a platform."""
UP_TO, EITHER = " to ", " or "
"""They join the names of stages that the evidence cannot tell apart."""


@dataclass(frozen=True)
class Location:
    """The first stage that goes wrong."""

    stage: str
    ir_before: str = ""
    ir_after: str = ""

    @property
    def is_exact(self) -> bool:
        """It is false if the evidence only narrows it down to several stages."""
        return UP_TO not in self.stage and EITHER not in self.stage


@dataclass(frozen=True)
class CompileTest:
    """The parts of a reproducer that needs nothing but the compiler."""

    program: str
    test: str


class Driver(Protocol):
    compiles_many: bool
    """One process can compile one program after another, also after a failure."""
    devices: tuple[str, ...]
    """The platforms that are hardware, which one case must have to itself."""
    lost: Mapping[str, str]
    """After `prepare`: what it cannot do on this compiler, in words that follow "cannot", each with the reason."""

    def prepare(self) -> None:
        """Imports the compiler and builds what is needed, once for each worker. Raises `NothingMeasured`."""

    def warm_up(self) -> None:
        """Pays once for what each child would pay for again. It may compile, with no guard against a hang."""

    def execute(self, subject: Subject) -> Execution:
        """The cheap check: compile, and compute the outputs after the last pass. Raises `Failure`."""

    def full_checks(self, subject: Subject, suspect: str | None = None) -> None:
        """The slow checks, for a sample of passing cases. Raises `Failure`.

        With a `suspect`, those of other stages may be left out.
        """

    def locate(self, subject: Subject) -> Location | None:
        """It is for a case that fails."""

    def code(self, subject: Subject) -> Code:
        """Compile, and run nothing. Raises `Failure`."""

    def ir_by_stage(self, subject: Subject) -> list[StageIr]:
        """Compiles as far as that goes. The list is empty if the compiler does not show its IR."""

    def compile_test(self, program: str, settings: str, full_checks: bool) -> CompileTest | None:
        """Makes one for these parts of a generated module.

        None if it takes fuzzgen to run those checks. Needs no compiler.
        """

    def last_activity(self, scratch: Path) -> Activity | None:
        """Returns what a child that died or hung was doing, if its files say more than it did.

        The parent calls this.
        """

    def measure(self, subject: Subject) -> Mapping[Metric, tuple[float, ...]]:
        """Returns metrics that cost another compile or run, the latency first. Raises `Failure`."""
