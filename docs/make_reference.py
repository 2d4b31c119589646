"""Writes docs/reference/ from the code. Run it with `make docs`, or with any Python that has fuzzgen."""

import ast
import inspect
import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args
from unittest.mock import Mock

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from fuzzgen.cli import main
from fuzzgen.contracts import Contract, moe_finalize_routing, moe_re_routing
from fuzzgen.emulator import Cost, FaultKind
from fuzzgen.generate.builder.feature import Group
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES, GROUPS
from fuzzgen.generate.rewrites.catalogue import KINDS
from fuzzgen.generate.rewrites.spellings import RESPELLINGS
from fuzzgen.kernel_facts.keys import Key, Kind
from fuzzgen.ops import OPS
from fuzzgen.run.plugin import pytest_addoption
from fuzzgen.store.migrations import conditions
from fuzzgen.store.settings import Changes
from fuzzgen.targets.driver import Harm, Verdict
from fuzzgen.targets.registry import TARGETS
from fuzzgen.triage.known.backlog import by_cause
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.known.files import read_entries
from fuzzgen.triage.patterns.vocabulary import vocabulary_of

FOLDER = Path(__file__).with_name("reference")
_NOTICE = "<!-- `make docs` writes this page from the code. Do not edit it. -->"
_REWRITE_GROUPS = (Group.SYNTAX, Group.REWRITES, Group.BROKEN_RULES)
_MOST_VALUES_LISTED = 9
_VALUES = {"integer": "N", "float": "X", "path": "PATH", "file": "FILE", "directory": "DIR", "text": "TEXT"}
_TYPES: dict[type, str] = {int: "number", float: "number", bool: "true or false", str: "text", tuple: "a shape"}


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (titles, ["---"] * len(titles), *rows)
    return "\n".join("| " + " | ".join(_one_line(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _code(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _only(targets: Sequence[str]) -> str:
    return "" if len(targets) == len(TARGETS) else f" ({_code(targets)} only)"


def _attribute_docs(owner: type) -> dict[str, str]:
    """Python drops the string that follows an attribute, so it is read from the source."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    assert isinstance(definition, ast.ClassDef)
    docs = {}
    for statement, following in pairwise(definition.body):
        match statement, following:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                docs[name] = text
    return docs


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    is_plain = type(field.default) in (str, int, float, bool, tuple) and field.default not in ("", ())
    return _code([json.dumps(field.default).strip('"')]) if is_plain else ""


def _upper_limit(field: FieldInfo) -> str:
    for bound in field.metadata:
        if hasattr(bound, "le"):
            return f" At most {bound.le:,}."
        if hasattr(bound, "max_length"):
            return f" At most {bound.max_length:,} characters."
    return ""


def _keys(model: type[BaseModel]) -> str:
    docs = _attribute_docs(model)
    rows = (
        (f"`{name}`", _default(field), docs[name] + _upper_limit(field)) for name, field in model.model_fields.items()
    )
    return _table(("Key", "Default", "Meaning"), rows)


def _members(title: str, members: type[Enum]) -> str:
    docs = _attribute_docs(members)
    return _table((title, "Meaning"), ((f"`{each.value}`", docs[each.name]) for each in members))


def _all_commands(group: click.Group, prefix: str) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from _all_commands(command, f"{prefix} {name}")
        elif command:
            yield f"{prefix} {name}", command


def _option_rows(command: click.Command) -> Iterator[tuple[str, str, str]]:
    for option in (each for each in command.params if isinstance(each, click.Option)):
        meaning, _, default = (option.help or "").partition("  [default: ")
        if (option.show_default or command.context_settings.get("show_default")) and not option.is_flag:
            default = f"`{option.default}`" if isinstance(option.default, str | int | float) else ""
        if isinstance(option.type, click.Choice):
            meaning += f" One of {_code(option.type.choices)}."
        if option.multiple:
            meaning += " It may be repeated."
        value = "" if option.is_flag else option.metavar or _VALUES.get(option.type.name.split()[0], "NAME")
        names = f"`{' / '.join(option.opts)} {value}".strip() + "`"
        yield names, "required" if option.required else default.removesuffix("]"), meaning


def commands() -> Iterator[str]:
    """An option that several commands share is described under the first of them."""
    yield "# Commands"
    yield inspect.cleandoc(main.help or "")
    described_under: dict[tuple[str, str, str], str] = {}
    for name, command in _all_commands(main, "fuzzgen"):
        rows = defaultdict(list)
        for row in _option_rows(command):
            rows[described_under.setdefault(row, name)].append(row)
        yield f"## {name}"
        yield f"`{' '.join([name, *command.collect_usage_pieces(click.Context(command))])}`"
        yield inspect.cleandoc(command.help or "")
        if own := rows.pop(name, None):
            yield _table(("Option", "Default", "Meaning"), own)
        for other, shared in rows.items():
            yield f"As in [{other}](#{other.replace(' ', '-')}): {', '.join(row[0] for row in shared)}."
    yield "## pytest"
    parser = Mock()
    pytest_addoption(parser)
    calls = parser.getgroup().addoption.call_args_list
    yield _table(
        ("Option", "Meaning"),
        ((_code([f"{name} {keys.get('metavar', '')}".strip()]), keys["help"]) for (name,), keys in calls),
    )


def keys() -> Iterator[str]:
    yield "# Keys of the files that you write"
    yield "## A config"
    yield "These are the keys of one entry of a [config](../guide/config.md)."
    yield _keys(Entry)
    yield "## fuzzgen.toml"
    yield "These are the keys of its table [`[dialect]`](../guide/dialects.md#fuzzgentoml)."
    yield _table(("Key", "Rows"), ((f"`{name}`", text) for name, text in _attribute_docs(Changes).items()))
    yield "## A known bug"
    yield "These are the keys of one entry of a [known-bugs file](../guide/known-bugs.md#the-file)."
    yield _keys(KnownBug)


def verdicts() -> Iterator[str]:
    yield "# Verdicts, harms and faults"
    yield "## Verdicts"
    yield _members("Verdict", Verdict)
    yield "## Harms"
    yield f"`diff` and `--fail-on` use this order, the worst first. Reports say {_code(each.words for each in Harm)}."
    yield _members("Harm", Harm)
    yield "## Faults"
    yield "The emulator finds these in emitted code. The verdict is then `mismatch`."
    yield _members("Kind", FaultKind)
    yield "## Costs"
    yield "These are the fields of the `Cost` that [`emulator.run`](../api.md#the-emulator) returns."
    fields = _attribute_docs(Cost) | {"total": inspect.getdoc(Cost.total) or ""}
    yield _table(("Field", "Meaning"), ((f"`{name}`", text) for name, text in fields.items()))


def _feature_tables(groups: Iterable[Group]) -> Iterator[str]:
    def row(name: str) -> tuple[str, str]:
        targets = [target.name for target in TARGETS.values() if name in target.features]
        return f"`{name}`", FEATURES[name].description + _only(targets)

    for group in groups:
        yield f"## `{group.value}`"
        yield _table(("Feature", "What a case may have"), map(row, GROUPS[group.value]))


def features() -> Iterator[str]:
    yield "# Features"
    yield (
        "A [config](../guide/config.md) switches a feature by its own name or by that of its group. "
        "The groups that change only the source text are under [Rewrites](rewrites.md)."
    )
    yield from _feature_tables(group for group in Group if group not in _REWRITE_GROUPS)


def rewrites() -> Iterator[str]:
    yield "# Rewrites"
    yield "These [features](features.md) change [how a program is spelled](../internals/generator.md#rewrites)."
    yield from _feature_tables(_REWRITE_GROUPS)
    yield "## For hand-written programs"
    yield f"`--programs` uses the group `rewrites`, the respellings {_code(RESPELLINGS)}, and these."
    others = [name for name in KINDS if name not in (*GROUPS[Group.REWRITES.value], *RESPELLINGS)]
    yield _table(("Rewrite", "What it does"), ((f"`{name}`", inspect.getdoc(KINDS[name]) or "") for name in others))


def _spelling(op: str, target: str) -> str:
    """Of its tile-level and tensor-level rows, it shows the first. Lines that only make a scratch tile are left out."""
    rows = (kernel.ops.get(op) for limits in TARGETS[target].limits.values() for kernel in limits.kernels.values())
    texts = [row.text for row in rows if row]
    lines = [line.strip() for line in next(filter(None, texts), "").splitlines() if "= pl.create_tile(" not in line]
    return _code([re.sub(r"[{}]", "", "; ".join(lines))]) if lines else "implied" if texts else ""


def ops() -> Iterator[str]:
    yield "# Ops"
    yield (
        "The config key `ops` and the triggers of known bugs use these names. Each heading is a family. "
        "`x`, `y`, `z` and `w` are tiles, and `s` is a scalar. An empty cell means that the target lacks the op."
    )
    families = defaultdict(list)
    for name, op in OPS.items():
        families[op.form.family].append((f"`{name}`", *(_spelling(name, target) for target in TARGETS)))
    for family, rows in families.items():
        yield f"## `{family}`"
        yield _table(("Op", *(f"On `{target}`" for target in TARGETS)), rows)


def _holds(key: Key) -> str:
    if isinstance(key.holds, str):
        return f"[{key.holds}](#{key.holds})"
    if isinstance(key.holds, type):
        return _TYPES[key.holds]
    values = sorted(map(str, filter(None, key.holds)))
    return _code(values) if 0 < len(values) <= _MOST_VALUES_LISTED else "name"


def patterns() -> Iterator[str]:
    yield "# The keys of patterns"
    yield "A [pattern](../guide/triggers.md) describes one of these things, and starts at the kernel."
    for kind in get_args(Kind):
        offers: dict[str, dict[str, Key]] = defaultdict(dict)
        for target in TARGETS.values():
            for name, key in vocabulary_of(target)[kind].items():
                offers[name].setdefault(target.name, key)
        first = {name: next(iter(keys.values())) for name, keys in offers.items()}
        rows = ((f"`{name}`", _holds(key), key.meaning + _only(list(offers[name]))) for name, key in first.items())
        yield f"## {kind.capitalize()}"
        yield _table(("Key", "Holds", "Meaning"), rows)
    older = json.loads(Path(conditions.__file__).with_suffix(".json").read_bytes())
    yield "## Conditions of older files"
    yield (
        "Known-bugs files of formats 1 and 2 may use these names. `fuzzgen known` writes them back as patterns: "
        f"{_code(sorted({*older['names'], *older['loop_properties']}))}."
    )


def _signature(function: Callable[..., Any]) -> str:
    parameters = inspect.signature(function).parameters.values()
    return f"`{function.__name__}({', '.join(str(each.replace(annotation=each.empty)) for each in parameters)})`"


def contracts() -> Iterator[str]:
    yield "# Contracts and MoE routing"
    yield "Import a [contract](../api.md#contracts) from `fuzzgen.contracts`."
    yield _table(("Contract", "Values"), ((_signature(each), each.__doc__) for each in get_args(Contract)))
    for module in (moe_finalize_routing, moe_re_routing):
        yield f"## `{module.__name__}`"
        for function in (getattr(module, module.__name__.rpartition(".")[2]), module.get_input):
            yield _signature(function)
            yield inspect.getdoc(function) or ""


def bugs() -> Iterator[str]:
    yield "# The known bugs"
    yield (
        "Each row is one root cause, with the title of its worst entry. "
        "[`fuzzgen bugs show ID`](../guide/known-bugs.md) gives the evidence and a program."
    )
    for target in TARGETS.values():
        entries = [entry for file in sorted(target.known_bugs.glob("*.json")) for entry in read_entries(file)]
        harms = defaultdict(list)
        for cause in by_cause(entries):
            harms[cause[0].harm].append((_code(each.bug.id for each in cause), cause[0].bug.title))
        for harm, rows in harms.items():
            yield f"## `{target.name}`: {harm}"
            yield _table(("Entries", "What goes wrong"), rows)


PAGES = (commands, keys, verdicts, features, rewrites, ops, patterns, contracts, bugs)


def pages() -> dict[Path, str]:
    return {FOLDER / f"{page.__name__}.md": "\n\n".join([_NOTICE, *page()]) + "\n" for page in PAGES}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
