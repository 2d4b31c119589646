"""Probes the installed compiler. It imports the compiler, so it runs as a process of its own."""

import importlib
import inspect
import json
import pkgutil
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

from fuzzgen.store.settings import Changes
from fuzzgen.targets.dialect.dialect import Dialect, Survey
from fuzzgen.targets.dialect.forms import forms_of
from fuzzgen.targets.dialect.language import Language
from fuzzgen.targets.registry import TARGETS, package_folders

_DEPTH = 3
_STARS = {"VAR_POSITIONAL": "*args", "VAR_KEYWORD": "**"}
_NESTED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>")


def survey(target: str, accepted: Changes) -> Survey:
    """`accepted` are the user's changes, in whose words the probes are written."""
    from fuzzgen.targets.dialect.installed import use_dialect

    language = TARGETS[target].language
    names = public_names(language)
    code = native_code(language)
    retired = sorted(set(language.reference.instructions) - instructions_in(code, language)) if code else []
    missing = {ability: next(filter(_is_missing, needs), "") for ability, needs in language.abilities.items()}
    lost = {ability: attribute for ability, attribute in missing.items() if attribute}
    held: list[str] = []
    changes = Changes()
    for name, form in forms_of(language).items():
        use_dialect(target, Dialect(language, changes | accepted, Survey(names)))
        if not form.probe or form.refusal in language.refusal(form.probe):
            held.append(name)
            changes |= form.changes
    return Survey(names, retired, lost, held)


def native_code(language: Language) -> bytes:
    """Only of a compiler whose emitted code is read."""
    files = (file for folder in package_folders() for file in folder.rglob("*.so"))
    return b"".join(map(Path.read_bytes, files)) if language.instruction else b""


def instructions_in(code: bytes, language: Language) -> set[str]:
    return {name.decode() for name in re.findall(language.instruction, code)}


def _is_missing(attribute: str) -> bool:
    try:
        pkgutil.resolve_name(attribute)
    except (ImportError, AttributeError):
        return True
    return False


def public_names(language: Language) -> dict[str, str]:
    """An alias of one object has ` = ` and the first name after its entry."""
    names: dict[str, str] = {}
    first_names: dict[int, tuple[str, object]] = {}
    level = list(_roots(language))
    for _ in range(_DEPTH):
        level = [(f"{name}.{member}", value) for name, owner in level for member, value in _members(owner)]
        for name, value in level:
            first, _ = first_names.setdefault(id(value), (name, value))
            is_second = first != name and not isinstance(value, int | float | str)
            names[name] = _entry(value) + (f" = {first}" if is_second else "")
    return names


def _roots(language: Language) -> Iterator[tuple[str, object]]:
    """An older compiler may lack any but the first."""
    for number, (root, path) in enumerate(language.roots.items()):
        try:
            yield root, importlib.import_module(path)
        except ModuleNotFoundError:
            if number == 0:
                raise


def _members(owner: object) -> Iterator[tuple[str, object]]:
    if members := getattr(owner, "__members__", None):
        yield from members.items() if inspect.isclass(owner) else ()
        return
    is_module = isinstance(owner, ModuleType)
    if inspect.isroutine(owner) or not (is_module or callable(owner)):
        return
    exported = getattr(owner, "__all__", ())
    for name in (name for name in dir(owner) if not name.startswith("_")):
        value = getattr(owner, name, None)
        if isinstance(value, ModuleType):
            # A module has an attribute for each one below it that anything has imported.
            if name in exported or (not exported and value.__name__ == f"{getattr(owner, '__name__', '')}.{name}"):
                yield name, value
        elif name in exported or name.isupper() or (_is_the_compilers(value) and (is_module or callable(value))):
            yield name, value


def _is_the_compilers(value: object) -> bool:
    return str(getattr(value, "__module__", None) or type(value).__module__).startswith(("pypto", "nanobind"))


def _entry(value: object) -> str:
    if isinstance(value, ModuleType):
        return "module"
    if inspect.isclass(value) and hasattr(value, "__members__"):
        return "enum"
    if not callable(value):
        number = getattr(value, "value", value)
        return f"constant {number}" if isinstance(number, int) else "constant"
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return _documented(value)
    parts: list[str] = []
    for each in parameters:
        if each.kind is each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        parts.append(_STARS.get(each.kind.name) or each.name + "=" * (each.default is not each.empty))
    return _documented(value) if parts == ["*args", "**"] else f"({', '.join(parts)})"


def _documented(value: object) -> str:
    """A function that is bound from C++ has its signature in its docstring, once for each overload."""
    function = vars(value).get("__init__") if inspect.isclass(value) else value
    found = re.findall(r"^\w+\((.*)\) -> ", getattr(function, "__doc__", None) or "", re.MULTILINE)
    if len(found) != 1:
        return "function"
    text = found[0].replace("->", "")
    while _NESTED.search(text):
        text = _NESTED.sub("", text)
    parts = [re.split("[:=]", part)[0].strip() + "=" * ("=" in part) for part in text.split(",")]
    return f"({', '.join(part for part in parts if part not in ('', 'self', '/'))})"


def main() -> None:
    target, accepted, out = sys.argv[1:]
    found = survey(target, Changes.model_validate_json(accepted))
    Path(out).write_text(json.dumps(asdict(found)), encoding="utf-8")
