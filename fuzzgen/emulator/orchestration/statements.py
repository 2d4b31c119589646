"""Parses the statements of the entry function, with C++'s block scopes and references."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzgen.emulator import machine
from fuzzgen.emulator.errors import EmulatorError, Fault, FaultKind, Malformed, Place, Source, Unsupported
from fuzzgen.emulator.machine import Machine
from fuzzgen.emulator.orchestration import runtime, tasks
from fuzzgen.emulator.orchestration.expressions import (
    Evaluate,
    ExpressionParser,
    FindKernels,
    Variable,
    check_count,
)
from fuzzgen.emulator.orchestration.tasks import State
from fuzzgen.emulator.orchestration.tokens import Tokens
from fuzzgen.emulator.orchestration.values import (
    NUMBER_TYPES,
    OBJECT_TYPES,
    EntryArguments,
    OfUnknownType,
    Predicate,
    TaskArguments,
    TaskId,
    converter,
    expect,
    number,
)

Statement = Callable[[State], str | None]
"""Returns `break`, `continue` or `return` if one of those is on its way out."""

_QUALIFIERS = ("const", "constexpr")
_TYPES = {*NUMBER_TYPES, *OBJECT_TYPES, "auto", "std::vector"}
_KEYWORDS = frozenset(
    {"auto", "bool", "case", "catch", "char", "const", "default", "delete", "do", "double", "enum", "explicit"}
    | {
        "export",
        "extern",
        "float",
        "friend",
        "goto",
        "inline",
        "int",
        "long",
        "mutable",
        "namespace",
        "new",
        "operator",
    }
    | {"private", "protected", "public", "register", "short", "signed", "sizeof", "static", "struct", "switch"}
    | {"template", "this", "throw", "typedef", "typename", "union", "unsigned", "using", "virtual", "void", "volatile"}
)
"""These are the keywords of C++ that Python takes as names."""
_NAME = re.compile(r"[A-Za-z_][\w:]*")
_ARRAY_LIMIT = 1 << 20


def _nothing(state: State) -> None:
    return None


def _filled(length: object, elements: list[Any], filler: Any) -> list[Any]:
    count = expect(length, int)
    if count > _ARRAY_LIMIT:
        raise Unsupported(f"an array of more than {_ARRAY_LIMIT} elements")
    if count < len(elements):
        raise Fault(FaultKind.OUT_OF_BOUNDS, f"{len(elements)} values for an array of {count}")
    return elements + [filler] * (count - len(elements))


def _loop(condition: Evaluate, body: Statement, step: Evaluate, limit: bool, place: Place) -> Statement:
    def execute(state: State) -> str | None:
        iterations = 0
        while number(condition(state)):
            leaving = body(state)
            if leaving in ("break", "return"):
                return None if leaving == "break" else leaving
            state.place = place
            step(state)
            iterations += 1
            state.machine.count_iteration()
            if limit and iterations > machine.WHILE_LIMIT:
                raise Fault(FaultKind.ENDLESS_LOOP, f"it has not ended after {iterations} iterations")
        return None

    return execute


class _Parser(ExpressionParser):
    slots = 0

    def _declare(self, name: str, variable: Variable) -> None:
        if name in self.scopes[-1]:
            raise Fault(FaultKind.SCOPE, f"{name} is declared twice in one block")
        if name in _KEYWORDS:
            raise Fault(FaultKind.SCOPE, f"{name} is a keyword of C++, so no variable can have that name")
        self.scopes[-1][name] = variable

    def _new_variable(self, name: str, type: str, constant: bool = False, array: bool = False) -> Variable:
        variable = Variable(self.slots, converter(type), constant, array)
        self.slots += 1
        self._declare(name, variable)
        return variable

    def function(self) -> Statement:
        while self.tokens.take() != "void":
            pass
        self.tokens.name()
        self.tokens.expect("(", "const")
        self.tokens.take()
        self.tokens.expect("&")
        self._new_variable(self.tokens.name(), "auto", constant=True)
        self.tokens.expect(")")
        return self._block()

    def _block(self) -> Statement:
        """Reads braces, or one statement, in the current scope."""
        tokens = self.tokens
        statements = []
        if tokens.accept("{"):
            while not tokens.accept("}"):
                statements.append((tokens.place, self._statement()))
        else:
            statements.append((tokens.place, self._statement()))

        def execute(state: State) -> str | None:
            for state.place, statement in statements:
                if leaving := statement(state):
                    return leaving
            return None

        return execute

    def _scoped(self, parse: Callable[[], Statement]) -> Statement:
        self.scopes.append({})
        statement = parse()
        self.scopes.pop()
        return statement

    def _condition(self) -> Evaluate:
        self.tokens.expect("(")
        condition = self.value()
        self.tokens.expect(")")
        return condition

    def _statement(self) -> Statement:
        tokens = self.tokens
        place, word = tokens.place, tokens.next
        if word == "{":
            return self._scoped(self._block)
        if tokens.accept("if"):
            condition, then = self._condition(), self._scoped(self._block)
            otherwise = self._scoped(self._block) if tokens.accept("else") else _nothing
            return lambda state: then(state) if number(condition(state)) else otherwise(state)
        if tokens.accept("while"):
            return _loop(self._condition(), self._scoped(self._block), _nothing, True, place)
        if tokens.accept("for"):
            return self._scoped(lambda: self._for(place))
        if tokens.after_next == "(" and self.ours(word).endswith("_SCOPE"):
            return self._runtime_scope()
        statement = self._simple()
        tokens.expect(";")
        return statement

    def _simple(self) -> Statement:
        tokens = self.tokens
        word = tokens.next
        if word in ("break", "continue", "return"):
            tokens.take()
            return lambda state: word
        if word == ";":
            return _nothing
        if word == "[" == tokens.after_next:
            tokens.expect("[", "[", "maybe_unused", "]", "]")
            return self._simple()
        # A type need not be known by name: only a declaration starts with two names.
        starts_with_a_type = _NAME.fullmatch(word) and (tokens.after_next.isidentifier() or tokens.after_next == "&")
        if starts_with_a_type or (word in _TYPES and not self.is_variable(word)) or word in _QUALIFIERS:
            return self._declaration()
        evaluate = self.value()

        def execute(state: State) -> None:
            evaluate(state)

        return execute

    def _for(self, place: Place) -> Statement:
        self.tokens.expect("(")
        start = self._simple()
        self.tokens.expect(";")
        condition = self.value()
        self.tokens.expect(";")
        step = self.value()
        self.tokens.expect(")")
        indices = [(name, variable.slot) for name, variable in self.scopes[-1].items()]
        loop = _loop(condition, self._block(), step, False, place)

        def execute(state: State) -> str | None:
            outer = state.loops
            state.loops = outer + indices
            leaving = start(state) or loop(state)
            state.loops = outer
            return leaving

        return execute

    def _runtime_scope(self) -> Statement:
        tokens = self.tokens
        tokens.take()
        tokens.expect("(")
        mode = "::AUTO" if tokens.next == ")" else runtime.listed_name(self.ours(tokens.take()))
        if mode not in ("::AUTO", "::MANUAL"):
            raise Unsupported(f"the mode of a scope {mode[:80]}")
        manual = mode == "::MANUAL"
        tokens.expect(")")
        body = self._scoped(self._block)

        def execute(state: State) -> str | None:
            with tasks.scope(state, manual):
                return body(state)

        return execute

    def _declaration(self) -> Statement:
        tokens = self.tokens
        constant = any(map(tokens.accept, _QUALIFIERS))
        type = self.ours(tokens.take())
        if type == "std::vector":
            tokens.expect("<")
            type = self.ours(tokens.take())
            tokens.expect(">")
            if type in NUMBER_TYPES:
                raise Unsupported(f"a vector of {type}")
            variable, length = self._new_variable(tokens.name(), type, array=True), self._condition()
            return _initialise(variable, lambda state: _filled(length(state), [], TaskId()))
        if tokens.accept("&"):
            return self._reference(tokens.name(), type, constant)
        name = tokens.name()
        # A name is in scope in its own initialiser, where it hides an outer one and has no value yet.
        variable = self._new_variable(name, type, constant, array=tokens.next == "[")
        return _initialise(variable, self._initialiser(name, type, variable))

    def _reference(self, name: str, type: str, constant: bool) -> Statement:
        variable = self._new_variable(name, type, constant)
        self.tokens.expect("=")
        target = self.expression()
        if target.variable is None or target.variable is variable:
            return _initialise(variable, lambda state: variable.convert(target.evaluate(state)))
        # It is another name for the variable, and sees what is assigned to that later.
        self.scopes[-1][name] = target.variable._replace(constant=constant)
        return _nothing

    def _initialiser(self, name: str, type: str, variable: Variable) -> Evaluate:
        tokens, convert = self.tokens, variable.convert
        if tokens.accept("["):
            length = self.value()
            tokens.expect("]")
            if not tokens.accept("="):
                return lambda state: _filled(length(state), [], None)
            tokens.expect("{")
            values = self.values_until("}")
            return lambda state: _filled(length(state), [convert(value(state)) for value in values], 0)
        is_unknown = type not in _TYPES
        if (is_unknown or type == "TensorCreateInfo") and tokens.accept("("):
            return self._create_info(name, type)
        if not tokens.accept("="):
            kind = runtime.class_with(self.ours(tokens.first_member_of(name))) if is_unknown else OBJECT_TYPES.get(type)
            if kind is TaskArguments or kind is Predicate:
                return lambda state: kind()
            return (lambda state: OfUnknownType(type)) if is_unknown else _nothing
        if (is_unknown or type == "MixedKernels") and tokens.accept("{"):
            ids = self.values_until("}")
            return lambda state: [id(state) for id in ids]
        initial = self.value()
        return lambda state: convert(initial(state))

    def _create_info(self, name: str, type: str) -> Evaluate:
        """Only this class is made from a shape, a rank and a dtype."""
        arguments = self.values_until(")")
        check_count(type, runtime.create_info, 1, arguments)

        def evaluate(state: State) -> object:
            values = [argument(state) for argument in arguments]
            if type not in _TYPES and not isinstance(values[2], np.dtype):
                raise Unsupported(f"the type {type[:80]}")
            return runtime.create_info(name, *values)

        return evaluate


def _initialise(variable: Variable, initial: Evaluate) -> Statement:
    def execute(state: State) -> None:
        state.variables[variable.slot] = None  # forget the value from the last iteration of a loop
        state.variables[variable.slot] = initial(state)

    return execute


def parse_entry(source: Source, find_kernels: FindKernels) -> Callable[[Machine, EntryArguments], None]:
    tokens = Tokens(source)
    parser, start = _Parser(tokens, find_kernels), tokens.place
    try:
        body = parser.function()
    except RecursionError:
        raise Malformed("nested too deeply", tokens.last_place) from None
    except EmulatorError as error:
        error.locate(tokens.last_place)
        raise

    def execute(machine: Machine, arguments: EntryArguments) -> None:
        state = State(machine, start, [arguments] + [None] * (parser.slots - 1))
        try:
            body(state)
        except RecursionError:
            raise Malformed("nested too deeply", state.place) from None
        except EmulatorError as error:
            error.locate(state.place)
            raise

    return execute
