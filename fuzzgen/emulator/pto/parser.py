"""Parses a `.pto` module line by line, and calls the handler for each operation."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar

from fuzzgen.emulator.errors import EmulatorError, Fault, Malformed, Place, Source, Unsupported
from fuzzgen.emulator.machine import ARCHITECTURES
from fuzzgen.emulator.numeric import dtype_named
from fuzzgen.emulator.pto import communication, control, handles, views
from fuzzgen.emulator.pto.assembled import respelled
from fuzzgen.emulator.pto.builder import FORMS, NAME, TYPED_NAME, Builder, Kernel, attributes_in, read
from fuzzgen.emulator.pto.harmless import entries, without_harmless
from fuzzgen.emulator.rules.table import only_rules

T = TypeVar("T")

_MODULE = re.compile(r'module (?:@\S+ )?attributes \{.*?pto\.target_arch = "(\w+)".*\} \{')
_KIND = "pto.kernel_kind"
_FUNCTION = re.compile(r"func\.func @([\w$.]+)\(([^()]*)\)(?: attributes \{(.*)\})? \{")
_OPERATION = re.compile(rf'(?:({NAME}(?:, {NAME})*) = )?("?[\w^][\w.]*"?) ?')
_LINE_LIMIT = 20_000
# The operands of `initialize_pipe` go on in a line of their own.
_CONTINUATION = "("


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yields the lines that hold code, without their source locations."""
    texts = [line.partition(" loc(")[0].strip() for line in source.lines]
    for number, (text, following) in enumerate(zip(texts, [*texts[1:], ""], strict=True), 1):
        if len(text) > _LINE_LIMIT:
            raise Malformed(f"a line of more than {_LINE_LIMIT} characters", Place(source, number))
        if text and not text.startswith(("//", "#loc", _CONTINUATION)):
            whole = f"{text} {following}" if following.startswith(_CONTINUATION) else text
            yield number, without_harmless(whole, source.words.harmless)


def _is_for_the_cube(attributes: str) -> bool:
    """A function's other attributes tell the assembler how to build it, and not what it computes."""
    given = entries(attributes)
    if _KIND not in given and given:
        raise Unsupported(f"the attribute {next(iter(given))[:80]}")
    kind = attributes_in(given.get(_KIND, "")).get(_KIND, "vector")
    if kind not in ("cube", "vector"):
        raise Unsupported(f"the kind of kernel {kind[:80]}")
    return kind == "cube"


def _open_function(text: str, arch: str, place: Place) -> Builder:
    if text.startswith("func.func private"):
        raise Unsupported("calls to external functions")
    match = _FUNCTION.fullmatch(text)
    if match is None:
        raise Malformed("expected `func.func @name(...) {`")
    name, parameters, attributes = match.groups("")
    builder = Builder(Kernel(name, arch, _is_for_the_cube(attributes)), place)
    for parameter in parameters.split(", ") if parameters else ():
        parameter_name, type = read(TYPED_NAME, parameter)
        dtype_named(read(views.POINTER, type)[0] if type.startswith("!pto.ptr") else type)
        builder.define(parameter_name, type)
        builder.kernel.parameters.append((parameter_name, builder.find(parameter_name)))
    return builder


def _add_operation(builder: Builder, text: str) -> None:
    match = _OPERATION.match(text)
    if match is None:
        raise Malformed("expected an operation")
    results, operation = match.groups()
    builder.place = Place(builder.place.source, builder.place.line, operation)
    if operation not in FORMS:
        if "." in operation:
            raise Unsupported("this operation is not modelled")
        raise Malformed("not an operation")
    builder.results = results.split(", ") if results else ()
    pattern, add = FORMS[operation]
    add(builder, *read(pattern, text[match.end() :]))
    if builder.results:
        raise Malformed("it has no result")


def _in_our_words(parse: Callable[[str], T], source: Source, text: str) -> T:
    ours = source.words.of_pto(text)
    try:
        return parse(ours)
    except EmulatorError:
        # A word may have its old meaning beside the new one, as when one instruction takes over from another.
        if ours != text:
            with suppress(EmulatorError):
                return parse(text)
        raise


def _read_body(builder: Builder, source: Source, lines: Iterator[tuple[int, str]]) -> None:
    """It reads on past an unknown instruction, since the other lines can still break a rule."""
    unknown: list[Unsupported] = []
    add = partial(_add_operation, builder)
    try:
        for number, text in lines:
            builder.place = Place(source, number)
            if text == "}" and not builder.regions:
                break
            if text.startswith("}"):
                control.close_brace(builder, text)
            elif text not in ("return", "func.return") or builder.regions:
                try:
                    _in_our_words(add, source, text)
                except Unsupported as error:
                    if text.startswith("%") or " outs(" not in text:
                        raise
                    error.locate(builder.place)
                    unknown.append(error)
        else:
            raise Malformed(f"the file ends inside @{builder.kernel.name}")
        handles.check_subviews(builder)
        handles.check_room(builder)
    except EmulatorError as error:
        error.locate(builder.place)
        if isinstance(error, Fault) or not unknown:
            raise
    if unknown:
        raise unknown[0]


def parse_module(source: Source) -> list[Kernel]:
    return _parse(source, _lines(source))


def parse_assembled(source: Source, as_compiled: Source) -> list[Kernel]:
    """Reads the assembler's IR of a module. It has taken the module, so only the rules of the headers still count."""
    with only_rules(lambda rule: rule.cites_a_header):
        originals = {kernel.name: kernel for kernel in parse_module(as_compiled)}
    with only_rules(lambda rule: False):
        kernels = _parse(source, respelled(_lines(source)))
    for kernel in kernels:
        original = originals.get(kernel.name)
        if original is None or len(original.parameters) != len(kernel.parameters):
            raise Malformed(f"{as_compiled.name} has no function like @{kernel.name}", Place(source, 0))
        kernel.as_compiled = original
    return kernels


def _parse(source: Source, lines: Iterator[tuple[int, str]]) -> list[Kernel]:
    number, text = next(lines, (1, ""))
    kernels = []
    try:
        header = _MODULE.fullmatch(source.words.of_pto(text))
        if header is None:
            raise Malformed('expected `module attributes {pto.target_arch = "..."} {`')
        if header[1] not in ARCHITECTURES:
            raise Unsupported(f"the architecture {header[1]}")
        for number, text in lines:
            if text == "}":
                break
            if text.startswith(f"func.func private @{communication.DEFERRED_WAIT}("):
                continue
            builder = _in_our_words(partial(_open_function, arch=header[1], place=Place(source, number)), source, text)
            _read_body(builder, source, lines)
            kernels.append(builder.kernel)
        else:
            raise Malformed("the file ends inside the module", Place(source, len(source.lines)))
        number, text = next(lines, (number, ""))
        if text:
            raise Malformed("text after the end of the module")
    except EmulatorError as error:
        error.locate(Place(source, number))
        raise
    return kernels
