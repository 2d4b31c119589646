"""Parses a `.pto` module line by line, and calls the handler for each operation."""

import re
from collections.abc import Iterator

from fuzzgen.emulator.errors import EmulatorError, Malformed, Place, Source, Unsupported
from fuzzgen.emulator.machine import ARCHITECTURES
from fuzzgen.emulator.numeric import dtype_named
from fuzzgen.emulator.pto import control, views
from fuzzgen.emulator.pto.builder import FORMS, NAME, TYPED_NAME, Builder, Kernel, attributes_in, read

_MODULE = re.compile(r'module attributes \{pto\.target_arch = "(\w+)"\} \{')
_FUNCTION = re.compile(r"func\.func @([\w$.]+)\(([^()]*)\)(?: attributes \{([^{}]*)\})? \{")
_OPERATION = re.compile(rf'(?:({NAME}(?:, {NAME})*) = )?("?[\w^][\w.]*"?) ?')
_DIALECTS = ("pto.", '"pto.', "arith.", "math.", "scf.", "func.", "builtin.", "memref.", "cf.")
_LINE_LIMIT = 20_000
# The operands of `initialize_pipe` go on in a line of their own.
_CONTINUATION = "(gm_slot_buffer"


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """The lines that hold code, without their source locations."""
    texts = [line.partition(' loc("')[0].strip() for line in source.lines]
    for number, (text, following) in enumerate(zip(texts, [*texts[1:], ""], strict=True), 1):
        if len(text) > _LINE_LIMIT:
            raise Malformed(f"a line of more than {_LINE_LIMIT} characters", Place(source, number))
        if text and not text.startswith(("//", _CONTINUATION)):
            yield number, f"{text} {following}" if following.startswith(_CONTINUATION) else text


def _open_function(text: str, arch: str, place: Place) -> Builder:
    if text.startswith("func.func private"):
        raise Unsupported("calls to external functions")
    match = _FUNCTION.fullmatch(text)
    if match is None:
        raise Malformed("expected `func.func @name(...) {`")
    name, parameters, attributes = match.groups("")
    kind = attributes_in(attributes, known=["pto.kernel_kind"]).get("pto.kernel_kind")
    builder = Builder(Kernel(name, arch, is_cube=kind == "cube"), place)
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
        if operation.startswith(_DIALECTS):
            raise Unsupported("this operation is not modelled")
        raise Malformed("not an operation")
    builder.results = results.split(", ") if results else ()
    pattern, add = FORMS[operation]
    add(builder, *read(pattern, text[match.end() :]))
    if builder.results:
        raise Malformed("it has no result")


def _read_body(builder: Builder, source: Source, lines: Iterator[tuple[int, str]]) -> None:
    try:
        for number, text in lines:
            builder.place = Place(source, number)
            if text == "}" and not builder.regions:
                return
            if text.startswith("}"):
                control.close_brace(builder, text)
            elif text != "return" or builder.regions:
                _add_operation(builder, text)
        raise Malformed(f"the file ends inside @{builder.kernel.name}")
    except EmulatorError as error:
        error.locate(builder.place)
        raise


def parse_module(source: Source) -> list[Kernel]:
    lines = _lines(source)
    number, text = next(lines, (1, ""))
    kernels = []
    try:
        header = _MODULE.fullmatch(text)
        if header is None:
            raise Malformed('expected `module attributes {pto.target_arch = "..."} {`')
        if header[1] not in ARCHITECTURES:
            raise Unsupported(f"the architecture {header[1]}")
        for number, text in lines:
            if text == "}":
                break
            builder = _open_function(text, header[1], Place(source, number))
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
