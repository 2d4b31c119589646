"""Task graphs that the program orders itself: dependencies, scopes of the runtime, dummy tasks and predicates."""

from collections.abc import Callable
from dataclasses import replace

from fuzzgen.contracts import InRange
from fuzzgen.generate.builder.builder import Builder
from fuzzgen.generate.builder.feature import CaseEditor, Feature, Generator, Group, KernelGenerator, KernelRequest
from fuzzgen.generate.features.kernels.vector_kernels import vector_call
from fuzzgen.generate.features.orchestration.calls import call_in_loop
from fuzzgen.generate.features.orchestration.dependencies import Collecting, NamedStep, each_of_list, must_follow, named
from fuzzgen.generate.features.orchestration.phases import TWO_CALLS_IN_A_LOOP, TWO_PHASES, two_phases
from fuzzgen.ir.case import Case, Role, Tensor
from fuzzgen.ir.index import RELATIONS
from fuzzgen.ir.nodes import Barrier, Block, Call, NoTasks, Predicate, RuntimeScope, SetTask, Statement, View
from fuzzgen.ir.types import Tasks
from fuzzgen.ir.walk import find, rewrite
from fuzzgen.kernel_facts.facts import Facts

_LONGEST_LIST_TAKEN_APART = 4


def order_explicitly(b: Builder, case: Case) -> Case:
    """Every task waits by name for all that it needs, so the runtime's own tracking may be switched off."""
    steps = _with_dependencies(b, case)
    if b.has(MANUAL_SCOPE) or b.maybe(TASK_CARRIES, 0.9) or b.maybe(TASK_LISTS, 0.8):
        main = _with_a_manual_scope(b, steps)
    else:
        main = tuple(statement for step in steps for statement in (*step.declarations, *step.statements))
    case = _as_tasks(replace(case, main=main))
    return _with_untracked_tensors(b, case) if b.has(UNTRACKED_TENSORS) else case


def _with_dependencies(b: Builder, case: Case) -> list[NamedStep]:
    steps: list[NamedStep] = []
    for statement in case.main:
        if not find((statement,), Call):
            steps.append(NamedStep((), (statement,), tasks=""))
            continue
        earlier = [(old, step) for old, step in zip(case.main, steps, strict=False) if step.tasks]
        # A task may also wait for one with which it shares nothing.
        needed = [step for old, step in earlier if must_follow(case, statement, old) or b.chance(0.1)]
        before, after = _waits(b, needed)
        collecting: Collecting = "chain" if b.maybe(TASK_CARRIES, 0.8) else "list"
        step = named(b, case, statement, after, collecting)
        steps.append(replace(step, statements=(*before, *step.statements)))
    return steps


def _waits(b: Builder, needed: list[NamedStep]) -> tuple[list[Statement], list[str]]:
    """Returns what to wait for, and the statements that must come first to name it."""
    statements: list[Statement] = []
    names: list[str] = []
    for step in needed:
        singles = each_of_list(b, step) if step.is_list and b.chance(0.2) else []
        if 0 < len(singles) <= _LONGEST_LIST_TAKEN_APART:
            statements += singles
            names += [single.name for single in singles]
        else:
            names.append(step.tasks)
    if b.maybe(DUMMY_TASKS, 0.7):
        statements.append(barrier := Barrier(b.name("k"), tuple(names)))
        names = [barrier.name]
    return statements, names


def _with_a_manual_scope(b: Builder, steps: list[NamedStep]) -> Block:
    """It goes around the last steps. Scalars and lists that are made in a scope are not visible after it."""
    start = 0 if b.chance(0.5) else b.rng.randrange(len(steps))
    declared_outside = b.chance(0.3)
    main: list[Statement] = []
    inside: list[Statement] = []
    for position, step in enumerate(steps):
        block = main if position < start else inside
        (main if declared_outside else block).extend(step.declarations)
        block.extend(step.statements)
    return (*main, RuntimeScope(tuple(inside), manual=True))


def _as_tasks(case: Case) -> Case:
    """An inline function is no task, and under `@pl.jit` only a scope can be one."""
    kernels = tuple(replace(each, style="tensors") if each.style == "inline" else each for each in case.kernels)
    if any(kernel.style != "scope" for kernel in kernels):
        case = replace(case, variants=tuple(name for name in case.variants if name != "jit"))
    return replace(case, kernels=kernels)


def _with_untracked_tensors(b: Builder, case: Case) -> Case:
    def tensor(each: Tensor) -> Tensor:
        return replace(each, untracked=True) if each.role is Role.SCRATCH and b.chance(0.5) else each

    def statement(call: Statement) -> Statement:
        if not isinstance(call, Call) or call.block_count is not None or b.chance(0.4):
            return call
        return replace(call, untracked=(b.rng.choice(call.tensors),))

    return replace(case, tensors=tuple(map(tensor, case.tensors)), main=rewrite(case.main, statement))


def place_scopes(b: Builder, case: Case) -> Case:
    """They go around some statements whose names nothing needs afterwards, at any depth outside manual scopes."""

    def with_scopes(block: Block) -> Block:
        placed: list[Statement] = []
        for statement in block:
            if not isinstance(statement, RuntimeScope):
                statement = statement.with_blocks([with_scopes(inner) for inner in statement.blocks])
            can_be_wrapped = not statement.results and find((statement,), Call) and not find((statement,), SetTask)
            placed.append(RuntimeScope((statement,)) if can_be_wrapped and b.chance(0.5) else statement)
        return tuple(placed)

    main = with_scopes(case.main)
    return replace(case, main=(RuntimeScope(main),) if b.chance(0.4) else main)


def resolve_early(b: Builder, case: Case) -> Case:
    def statement(call: Statement) -> Statement:
        if isinstance(call, Call) and b.chance(0.7):
            return replace(call, launch=replace(call.launch, early_resolve=True))
        return call

    return _as_tasks(replace(case, main=rewrite(case.main, statement)))


def put_in_clusters(b: Builder, case: Case) -> Case:
    def statement(call: Statement) -> Statement:
        if (
            isinstance(call, Call)
            and not call.is_submitted
            and case.kernel(call.kernel).style != "inline"
            and b.chance(0.7)
        ):
            return replace(call, launch=replace(call.launch, in_cluster=True))
        return call

    return replace(case, main=rewrite(case.main, statement))


def gated_update(b: Builder, request: KernelRequest) -> Tensor:
    """Two tasks update an output, and an element of a gate says whether the second runs."""
    output = b.tensors.output(request.shape, request.main.dtype, Role.INOUT)
    gate = b.tensors.indices((8,), InRange(0, 4))
    call = vector_call(b, replace(request, inputs=(*request.inputs, output)), output, reusable=True)
    b.add(call)
    predicate = Predicate(b.rng.randrange(8), b.rng.choice(RELATIONS), b.rng.randint(1, 2))
    b.add(replace(call, gate=gate.name, predicate=predicate))
    return output


def _some_call(test: Callable[[Call], object]) -> Callable[[Facts], bool]:
    return lambda facts: any(test(call.statement) for call in facts.calls)


def _is_in_scope(*, manual: bool) -> Callable[[Facts], bool]:
    def recognise(facts: Facts) -> bool:
        return any(
            isinstance(each, RuntimeScope) and each.manual == manual for call in facts.calls for each in call.around
        )

    return recognise


def _hands_on_a_task(facts: Facts) -> bool:
    around = (each for call in facts.calls for each in call.around if not isinstance(each, View))
    return any(isinstance(facts.types[name], Tasks) for statement in around for name in statement.results)


def _has_an_untracked_tensor(facts: Facts) -> bool:
    untracked = {tensor.name for tensor in facts.case.tensors if tensor.untracked}
    return any(call.statement.untracked or untracked.intersection(call.statement.tensors) for call in facts.calls)


_ORDER = CaseEditor(order_explicitly, turn=1)
_IN_LOOPS = (_ORDER, KernelGenerator(call_in_loop), TWO_PHASES, TWO_CALLS_IN_A_LOOP)


def _feature(name: str, description: str, recognise: Callable[[Facts], object], *generators: Generator) -> Feature:
    return Feature(name, Group.TASKS, description, recognise, generators)


TASK_DEPENDENCIES = _feature(
    "task_dependencies",
    "A task that names those that it waits for",
    _some_call(lambda call: call.after),
    _ORDER,
    TWO_PHASES,
)
MANUAL_SCOPE = _feature(
    "manual_scope",
    "A scope in which only named dependencies order tasks",
    _is_in_scope(manual=True),
    _ORDER,
    TWO_PHASES,
)
TASK_LISTS = _feature(
    "task_lists",
    "The ids of a loop's tasks, kept in an array",
    lambda facts: any(each.count for each in facts.entry.of(NoTasks)),
    *_IN_LOOPS,
    KernelGenerator(two_phases, weight=2.0),
).as_rare()
TASK_CARRIES = _feature("task_carries", "A task id that a loop carries or a branch gives", _hands_on_a_task, *_IN_LOOPS)
DUMMY_TASKS = _feature(
    "dummy_tasks", "A task that only waits for others", lambda facts: facts.entry.of(Barrier), _ORDER
)
UNTRACKED_TENSORS = _feature(
    "untracked_tensors", "`manual_dep` and `no_dep`: tensors that order no tasks", _has_an_untracked_tensor, _ORDER
)
RUNTIME_SCOPES = _feature(
    "runtime_scopes", "`pl.scope`, placed by the program", _is_in_scope(manual=False), CaseEditor(place_scopes, turn=2)
)
EARLY_RESOLVE = _feature(
    "early_resolve",
    "`allow_early_resolve=True`",
    _some_call(lambda call: call.launch.early_resolve),
    CaseEditor(resolve_early, turn=1),
)
CLUSTERS = _feature(
    "clusters",
    "A call inside `pl.cluster`",
    _some_call(lambda call: call.launch.in_cluster),
    CaseEditor(put_in_clusters, turn=2),
)
PREDICATES = _feature(
    "predicates",
    "A task that runs only if an element of a tensor passes a test",
    _some_call(lambda call: call.gate),
    KernelGenerator(gated_update, fits=lambda request: request.final),
).as_rare()
