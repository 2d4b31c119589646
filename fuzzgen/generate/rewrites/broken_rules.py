"""Edits that break one documented rule of a target, and leave no doubt about what the program should compute.

The text gets a line `BREAKS = "the rule"`, which tells the runner that a clear refusal is a right answer too.
"""

import ast
import json
import re
from collections.abc import Callable
from random import Random
from textwrap import indent

from fuzzgen.generate.rewrites import flow
from fuzzgen.generate.rewrites.sites import STEP, Edit, Rewriter, Site, Source
from fuzzgen.generate.rewrites.value_types import is_runtime_index, undirected

_Breaker = Callable[[Site, Random], list[Edit]]


BREAKERS: dict[str, Rewriter] = {}
"""Each has the name of its feature."""
_MANUAL = "docs/en/user/language/"
_TASKS = "docs/en/user/tasks/"
_PASSES = "docs/en/dev/passes/"
_VERIFIER = f"{_PASSES}99-verifier.md"
_NO_KERNEL_OP = "slice|assemble|reshape|range|parallel|unroll|yield_|read|write|cast|min|max"
"""The orchestration function may take and put back views, and work on scalars."""
_BINARY = ("add", "sub", "mul", "div", "maximum", "minimum")


def _breaking(rule: str, **pages: str) -> Callable[[_Breaker], _Breaker]:
    """`pages` has the file that states the rule, in the repository of each target that has it."""

    def register(breaker: _Breaker) -> _Breaker:
        def rewriter(site: Site, random: Random) -> Source | None:
            source = site.source
            if "BREAKS" in source.words or not (edits := breaker(site, random)):
                return None
            citation = json.dumps(f"{rule} ({pages[source.target.name]})")
            return source.edited(Edit(0, 0, f"BREAKS = {citation}\n\n"), *edits)

        BREAKERS[breaker.__name__] = rewriter
        return breaker

    return register


def _iterator(site: Site, *kinds: str) -> ast.Call | None:
    iterator = getattr(site.statement, "iter", None)
    return iterator if flow.called(iterator) in kinds else None


@_breaking("A tensor that is written must be declared pl.Out or pl.InOut", pl=f"{_MANUAL}00-types.md")
def undeclared_write(site: Site, random: Random) -> list[Edit]:
    function, source = site.function, site.source
    written = sorted(flow.binds(*flow.head(site.statement)) & function.parameters.keys())
    annotations = filter(None, (function.parameters[name].annotation for name in written))
    directed = [each for each in annotations if undirected(source.code(each)) != source.code(each)]
    if not directed or function.is_inline:
        return []
    annotation = random.choice(directed)
    return [source.replacing(annotation, undirected(source.code(annotation)))]


@_breaking("pl.unroll takes only literal bounds, and no init_values", pl=f"{_MANUAL}02-control-flow.md")
def bad_unroll(site: Site, random: Random) -> list[Edit]:
    call = _iterator(site, "pl.range")
    if call is None or not (call.keywords or any(is_runtime_index(each, site.function.types) for each in call.args)):
        return []
    return [site.source.replacing(call.func, "pl.unroll")]


@_breaking("pl.pipeline needs a stage that is a positive integer", pl=f"{_MANUAL}02-control-flow.md")
def bad_stage(site: Site, random: Random) -> list[Edit]:
    call = _iterator(site, "pl.pipeline")
    stages = [each.value for each in call.keywords if each.arg == "stage"] if call else []
    return [site.source.replacing(each, random.choice(("0", "-1", "2.0", "None"))) for each in stages]


@_breaking("pl.cond must be the first statement of a pl.while_", pl=f"{_MANUAL}02-control-flow.md")
def late_condition(site: Site, random: Random) -> list[Edit]:
    source, pair = site.source, site.block[site.index : site.index + 2]
    if flow.called(getattr(pair[0], "value", None)) != "pl.cond" or flow.is_yield(pair[-1]):
        return []
    return [source.replacing_lines(pair, source.lines(pair[1:]) + source.lines(pair[:1]))]


@_breaking("If one arm of a branch yields, the other must too", pl=f"{_MANUAL}02-control-flow.md")
def one_arm_yields(site: Site, random: Random) -> list[Edit]:
    is_in_branch = site.parent is not None and isinstance(site.parent.statement, ast.If)
    match site.statement:
        case ast.Assign(value=ast.Call(args=[value]) as call) if is_in_branch and flow.is_yield(site.statement):
            return [site.source.replacing(call, site.source.code(value))]
    return []


@_breaking("A function with strict_ssa=True may not bind a name twice", pl=f"{_MANUAL}02-control-flow.md")
def rebinding_in_strict_ssa(site: Site, random: Random) -> list[Edit]:
    match site.function.node.decorator_list:
        case [ast.Call(keywords=[*_, last]) as call] if flow.called(call) == "pl.function":
            if flow.assignment(site.statement) and flow.binds(site.statement) & site.visible():
                return [site.source.appending(last.value, ", strict_ssa=True")]
    return []


@_breaking("A load reaches only Vec and Mat", pl=f"{_MANUAL}03-memory.md")
def load_past_mat(site: Site, random: Random) -> list[Edit]:
    """A load and the move that is its only reader become one load."""
    source, (name, value) = site.source, flow.assignment(site.statement) or ("", None)
    if not isinstance(value, ast.Call) or flow.called(value) != "pl.load" or not value.keywords:
        return []
    uses = site.function.mentions_of(name)
    for later in site.block[site.index + 1 :] if len(uses) == 2 and value.keywords[-1].arg == "target_memory" else ():
        match getattr(later, "value", None):
            case ast.Call(args=[moved], keywords=[ast.keyword(arg="target_memory", value=space)]) as move:
                if moved in uses and flow.called(move) == "pl.move":
                    return [
                        source.replacing(value.keywords[-1].value, source.code(space)),
                        source.replacing(move, name),
                    ]
    return []


@_breaking("Both arms of a branch must yield the same number of values", pl=f"{_MANUAL}02-control-flow.md")
def uneven_yields(site: Site, random: Random) -> list[Edit]:
    is_in_branch = site.parent is not None and isinstance(site.parent.statement, ast.If)
    match site.statement:
        case ast.Assign(targets=[names], value=ast.Call(args=[*_, last])) if is_in_branch and flow.is_yield(
            site.statement
        ):
            source = site.source
            more = (names, source.fresh_name("more", random)), (last, source.code(last))
            return [source.appending(node, f", {text}") for node, text in more]
    return []


@_breaking("A tensor's annotation may not have the layout pl.NZ or pl.DN", pl=f"{_MANUAL}00-types.md")
def tile_layout_on_tensor(site: Site, random: Random) -> list[Edit]:
    """The tensor gets it in every function, so that calls still fit."""
    source, function = site.source, site.function
    inputs = sorted(flow.reads(*flow.head(site.statement)) & function.parameters.keys() - flow.binds(function.node))
    name, layout = random.choice(inputs or [""]), random.choice(("pl.NZ", "pl.NZ", "pl.DN"))
    edits = []
    for parameter in (each.parameters[name] for each in source.functions if name in each.parameters):
        match parameter.annotation:
            case ast.Subscript(value=ast.Attribute(attr="Tensor"), slice=ast.Tuple(elts=[_, dtype])):
                edits.append(source.appending(dtype, f", {layout}"))
    return edits


@_breaking("An op must be inside an in-core function or scope", pl=f"{_MANUAL}04-scopes.md")
def op_outside_scope(site: Site, random: Random) -> list[Edit]:
    """A scope ends early, or goes away. A function without a type needs its scopes, and is left alone."""
    scope, has_type = site.statement, site.function.decorators != "pl.function"
    if not (isinstance(scope, ast.With) and site.opens_kernel and has_type) or scope.items[0].optional_vars:
        return []
    source, kept = site.source, random.choice((0, len(scope.body) - 1, random.randrange(len(scope.body))))
    if kept and "pl.spmd" in site.header:
        return []
    inside, outside = source.lines(scope.body[:kept]) if kept else "", source.lines(scope.body[kept:])
    has_an_op = re.search(rf"pl\.(?!({_NO_KERNEL_OP})\()\w+\(|atomic=", outside)
    rest = inside and f"with {site.header}:\n{indent(inside, STEP)}"
    return [source.replacing_lines([scope], rest + outside)] if has_an_op else []


@_breaking("An in-core scope may not be inside another", pl=_VERIFIER)
def nested_kernel_scope(site: Site, random: Random) -> list[Edit]:
    is_op = flow.assignment(site.statement) and not flow.is_yield(site.statement)
    return [_enclosed(site, "pl.at(level=pl.Level.CORE_GROUP)")] if site.in_kernel and is_op else []


@_breaking("break and continue are only for pl.range and while loops", pl=_VERIFIER)
def jump_in_other_loop(site: Site, random: Random) -> list[Edit]:
    call, source = _iterator(site, "pl.range"), site.source
    if call is None or not any(map(flow.leaves, getattr(site.statement, "body", ()))):
        return []
    if random.random() < 0.5:
        return [source.replacing(call.func, "pl.unroll")]
    return [source.replacing(call.func, "pl.pipeline"), source.appending(call.args[-1], ", stage=2")]


@_breaking(
    "A tensor that a call writes is read by the name of the result afterwards", pl=f"{_PASSES}00-pass_manager.md"
)
def name_before_call(site: Site, random: Random) -> list[Edit]:
    """The result gets a name that nothing reads."""
    source, (name, call) = site.source, flow.assignment(site.statement) or ("", None)
    if call is None or not flow.called(call).startswith("self.") or name not in flow.reads(call) & site.read_after(1):
        return []
    if not re.search(rf"\b{name}: pl\.(In)?Out", source.text):
        return []
    return [source.replacing_lines([site.statement], f"{source.fresh_name('result', random)} = {source.code(call)}\n")]


@_breaking("A task in pl.cluster takes no predicate and no allow_early_resolve", pl=f"{_TASKS}03-tuning.md")
def hint_in_cluster(site: Site, random: Random) -> list[Edit]:
    head = site.source.code(site.statement).partition("\n")[0]
    return [_enclosed(site, "pl.cluster()")] if re.search("(predicate|allow_early_resolve)=", head) else []


@_breaking("A runtime scope may not be in an in-core function or in a manual scope", pl=f"{_TASKS}01-scopes.md")
def misplaced_scope(site: Site, random: Random) -> list[Edit]:
    is_manual = any("manual_scope" in each.header for each in site.around)
    name, _ = flow.assignment(site.statement) or ("", None)
    if not (site.in_kernel or is_manual) or not name or flow.is_yield(site.statement):
        return []
    return [_enclosed(site, random.choice(("pl.scope()", "pl.manual_scope()")))]


@_breaking("deps= may not name a task of a scope that has closed", pl="docs/en/dev/codegen/01-orchestration_codegen.md")
def task_of_closed_scope(site: Site, random: Random) -> list[Edit]:
    source, is_in_scope = site.source, any("scope(" in each.header for each in site.around)
    later = " ".join(re.findall(r"deps=\[.*?\]", " ".join(map(source.code, site.block[site.index + 1 :]))))
    is_task = re.search(r"submit\(|task_dummy\(| as \w+:", source.code(site.statement).partition("\n")[0])
    if not is_task or is_in_scope or flow.binds(*flow.head(site.statement)).isdisjoint(re.findall(r"\w+", later)):
        return []
    return [_enclosed(site, "pl.manual_scope()")]


def _enclosed(site: Site, scope: str) -> Edit:
    run = [site.statement]
    return site.source.replacing_lines(run, f"with {scope}:\n{indent(site.source.lines(run), STEP)}")


@_breaking("A tile that crosses the edge of a region needs pl.aiv_shard or pl.aic_gather", pl=f"{_MANUAL}04-scopes.md")
def unnamed_crossing(site: Site, random: Random) -> list[Edit]:
    calls = (each for each in site.nodes if flow.called(each) in ("pl.aiv_shard", "pl.aic_gather"))
    crossing = next((each for each in calls if isinstance(each, ast.Call)), None)
    return [site.source.replacing(crossing, site.source.code(crossing.args[0]))] if crossing else []


@_breaking("set_validshape does not take a slice or a reshape", pl="docs/en/dev/codegen/00-pto_codegen.md")
def valid_shape_of_view(site: Site, random: Random) -> list[Edit]:
    """All of the view stays valid."""
    source, (name, value) = site.source, flow.assignment(site.statement) or ("", None)
    shape = re.match(r"pl\.Tile\[\[(\d+, \d+)\]", site.function.types.get(name, ""))
    if not (value and shape and flow.called(value) in ("pl.slice", "pl.reshape")):
        return []
    return [source.replacing(value, f"pl.set_validshape({source.code(value)}, {shape[1]})")]


def _calls_on_the_host(site: Site, prefix: str) -> list[ast.Call]:
    nodes = ast.walk(site.function.node) if site.function.is_host else ()
    return [each for each in nodes if isinstance(each, ast.Call) and flow.called(each).startswith(prefix)]


@_breaking(
    "The windows of a collective on the host must have different buffers",
    pl=f"{_PASSES}42-lower_host_tensor_collectives.md",
)
def shared_window_buffer(site: Site, random: Random) -> list[Edit]:
    """All the windows of one buffer move to another."""
    collectives = [each for each in _calls_on_the_host(site, "pld.tensor.") if len(each.args) > 1]
    if not collectives:
        return []
    source, windows = site.source, _calls_on_the_host(site, "pld.window")
    made = {assigned[1]: assigned[0] for each in site.function.sites if (assigned := flow.assignment(each.statement))}
    buffers = {made[each]: source.code(each.args[0]) for each in windows if each in made}
    used = [buffers[name] for name in map(source.code, random.choice(collectives).args) if name in buffers]
    if len(set(used)) < 2:
        return []
    kept, dropped = used[0], random.choice(used[1:])
    allocations = [each.statement for each in site.function.sites if each.label == dropped]
    return [*source.renaming(windows, dropped, kept), *(source.replacing_lines([each], "") for each in allocations)]


@_breaking("An allreduce needs a signal in a kernel and in a loop", pl=f"{_PASSES}40-synthesize_allreduce_signals.md")
def missing_signal(site: Site, random: Random) -> list[Edit]:
    is_in_loop = any(isinstance(each.statement, flow.LOOPS) for each in site.around)
    match getattr(site.statement, "value", None):
        case ast.Call(args=[data, signal]) as call if flow.called(call) == "pld.tensor.allreduce":
            start, stop = site.source.replacing(data, "").stop, site.source.replacing(signal, "").stop
            return [Edit(start, stop, "")] if site.in_kernel or is_in_loop else []
    return []


@_breaking("device= must be a constant or the index of a loop", pl=f"{_PASSES}41-materialize_comm_domain_scopes.md")
def computed_device(site: Site, random: Random) -> list[Edit]:
    devices = [each.value for call in _calls_on_the_host(site, "") for each in call.keywords if each.arg == "device"]
    indices = [each for each in devices if isinstance(each, ast.Name)]
    return [site.source.appending(random.choice(indices), " % pld.world_size()")] if indices else []


@_breaking(
    "The operands of an op must have one dtype", pl=f"{_MANUAL}00-types.md", cann="docs/api/operation/pypto-add.md"
)
def missing_cast(site: Site, random: Random) -> list[Edit]:
    """An op reads the operand of a cast to FP32, which it could widen itself."""
    source, (name, cast) = site.source, flow.assignment(site.statement) or ("", None)
    match cast:
        case ast.Call(args=[ast.Name(id=narrow), ast.Attribute(attr="FP32" | "DT_FP32")]) if narrow != name:
            for later in site.block[site.index + 1 :] if flow.called(cast).endswith(".cast") else ():
                call = getattr(later, "value", None)
                if isinstance(call, ast.Call) and flow.called(call).partition(".")[2] in _BINARY:
                    operands = [each for each in call.args if isinstance(each, ast.Name)]
                    if len({each.id for each in operands}) == 2 and (edits := source.renaming(operands, name, narrow)):
                        return edits
                if flow.binds(later) & {name, narrow}:
                    break
    return []


@_breaking("Each side of a vector tile must be above 0", cann="docs/api/config/pypto-set_vec_tile_shapes.md")
def empty_tile(site: Site, random: Random) -> list[Edit]:
    call = getattr(site.statement, "value", None)
    if not isinstance(call, ast.Call) or flow.called(call) != "pypto.set_vec_tile_shapes":
        return []
    return [site.source.replacing(random.choice(call.args), random.choice(("0", "-8")))]


@_breaking(
    "A cube tile's size in L1 must be a multiple of that in L0, and k and n must be multiples of 32 bytes",
    cann="docs/api/config/pypto-set_cube_tile_shapes.md",
)
def uneven_cube_tile(site: Site, random: Random) -> list[Edit]:
    call = getattr(site.statement, "value", None)
    if not isinstance(call, ast.Call) or flow.called(call) != "pypto.set_cube_tile_shapes":
        return []
    sizes, axis = random.choice(
        (("[32, 48]", random.randrange(3)), ("[32, 16]", 0), ("[12, 12]", random.choice((1, 2))))
    )
    return [site.source.replacing(call.args[axis], sizes)]
