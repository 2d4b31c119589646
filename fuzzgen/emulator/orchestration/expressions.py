"""Parses C++ expressions into functions of the state, with every name resolved to its variable."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from fuzzgen.emulator.errors import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.emulator.memory import Window
from fuzzgen.emulator.numeric import Number, fit
from fuzzgen.emulator.orchestration import runtime, tasks
from fuzzgen.emulator.orchestration.tasks import State
from fuzzgen.emulator.orchestration.tokens import Tokens
from fuzzgen.emulator.orchestration.values import (
    NUMBER_TYPES,
    OPERATORS,
    checked_index,
    converter,
    element,
    expect,
    number,
)
from fuzzgen.emulator.pto.builder import Kernel
from fuzzgen.emulator.races import Access
from fuzzgen.emulator.signals import CUBE

Evaluate = Callable[[State], Any]
FindKernels = Callable[[str, str], Sequence[Kernel]]
"""Takes the name in a kernel comment and the kind of core: `aic`, `aiv`, or nothing for a group.

It gives no kernel if none has that name.
"""

_INTEGER = re.compile(r"(0[xX][\da-fA-F]{1,16}|0|[1-9]\d{0,19})[uUlL]{0,3}")
_LOGICAL = {"&&": 2, "||": 1}
_CONSTANT = re.compile(r"[A-Z][A-Z\d_]*|k[A-Z]\w*")
# The compiler writes a comment before each submit, and nothing else in the folder names the kernel.
_KERNEL_COMMENT = re.compile(r"// (?:Task \d+: (\w+)|Spmd \w+: (\w+)|Group (\w+): .*)", re.ASCII)
_SUBMITS = {"rt_submit_aic_task": "aic", "rt_submit_aiv_task": "aiv", "rt_submit_task": ""}


class Variable(NamedTuple):
    slot: int
    convert: Callable[[Any], Any]
    """Applied to what is assigned to the variable, or to an element if it is an array."""
    constant: bool
    array: bool


class Expression(NamedTuple):
    evaluate: Evaluate
    assign: Callable[[State, Any], None] | None = None
    variable: Variable | None = None
    """Set if the expression is just a name."""


def _literal(text: str) -> Number:
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1], 0)
    try:
        value = float(text.rstrip("fF"))
    except ValueError:
        raise Malformed(f"`{text[:80]}` is not a number") from None
    return fit(value, NUMBER_TYPES["float"]) if text[-1] in "fF" else value


@cache
def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def check_count(name: str, function: Callable[..., Any], implicit: int, arguments: Sequence[Evaluate]) -> None:
    if not _takes(function, implicit + len(arguments)):
        raise Unsupported(f"{name} with {len(arguments)} arguments")


def _binary(symbol: str, left: Evaluate, right: Evaluate) -> Evaluate:
    if symbol == "&&":
        return lambda state: int(bool(number(left(state)) and number(right(state))))
    if symbol == "||":
        return lambda state: int(bool(number(left(state)) or number(right(state))))
    formula = OPERATORS[symbol][1]
    return lambda state: formula(number(left(state)), number(right(state)))


def _assignment(target: Expression, value: Evaluate, gives_old: bool = False) -> Expression:
    if target.variable is not None and target.variable.constant:
        raise Fault(FaultKind.TYPE, "it assigns to a constant")
    assign, evaluate = target.assign, target.evaluate
    if assign is None:
        raise Malformed("this cannot be assigned to")

    def execute(state: State) -> Any:
        old = evaluate(state) if gives_old else None
        new = value(state)
        assign(state, new)
        return old if gives_old else new

    return Expression(execute)


def _stepped(target: Expression, symbol: str, gives_old: bool) -> Expression:
    return _assignment(target, _binary(symbol[0], target.evaluate, lambda state: 1), gives_old)


class ExpressionParser:
    def __init__(self, tokens: Tokens, find_kernels: FindKernels) -> None:
        self.tokens = tokens
        self.scopes: list[dict[str, Variable]] = [{}]
        self._find_kernels = find_kernels
        self.ours = tokens.source.words.of_cpp

    def value(self) -> Evaluate:
        return self.expression().evaluate

    def expression(self) -> Expression:
        tokens = self.tokens
        left = self._operators(1)
        if tokens.accept("?"):
            condition, yes = left.evaluate, self.value()
            tokens.expect(":")
            no = self.value()
            return Expression(lambda state: yes(state) if number(condition(state)) else no(state))
        if tokens.accept("="):
            return _assignment(left, self.value())
        if tokens.next in ("+=", "-=", "*=", "/="):
            return _assignment(left, _binary(tokens.take()[0], left.evaluate, self.value()))
        return left

    def values_until(self, closing: str) -> list[Evaluate]:
        values: list[Evaluate] = []
        while not self.tokens.accept(closing):
            if values:
                self.tokens.expect(",")
            values.append(self.value())
        return values

    def _operators(self, lowest: int) -> Expression:
        left = self._prefixed()
        while True:
            symbol = self.tokens.next
            precedence = OPERATORS[symbol][0] if symbol in OPERATORS else _LOGICAL.get(symbol, 0)
            if precedence < lowest:
                return left
            self.tokens.take()
            left = Expression(_binary(symbol, left.evaluate, self._operators(precedence + 1).evaluate))

    def _prefixed(self) -> Expression:
        tokens = self.tokens
        symbol = tokens.next
        if symbol in ("++", "--"):
            tokens.take()
            return _stepped(self._prefixed(), symbol, gives_old=False)
        if tokens.accept("&"):
            # Only a predicate holds a pointer, and it is used before the tensor's variable changes.
            return Expression(self._prefixed().evaluate)
        if symbol in ("-", "!"):
            tokens.take()
            operand = self._prefixed().evaluate
            if symbol == "-":
                return Expression(lambda state: -number(operand(state)))
            return Expression(lambda state: int(not number(operand(state))))
        if symbol == "(" and tokens.after_next == "void":
            tokens.expect("(", "void", ")")
            self._prefixed()
            return Expression(lambda state: None)
        if symbol == "(" and self.ours(tokens.after_next) in NUMBER_TYPES and not self.is_variable(tokens.after_next):
            convert = converter(self._number_type("(", ")"))
            operand = self._prefixed().evaluate
            return Expression(lambda state: convert(operand(state)))
        result = self._primary()
        while tokens.next in (".", "[", "++", "--"):
            symbol = tokens.take()
            if symbol == ".":
                result = self._member(result.evaluate)
            elif symbol == "[":
                result = self._subscript(result)
            else:
                result = _stepped(result, symbol, gives_old=True)
        return result

    def is_variable(self, name: str) -> bool:
        """A variable hides a type of the same name, such as `half`."""
        return any(name in scope for scope in self.scopes)

    def _number_type(self, opening: str, *closing: str) -> str:
        self.tokens.expect(opening)
        name = self.ours(self.tokens.name())
        if name not in NUMBER_TYPES:
            raise Unsupported(f"the type {name}")
        self.tokens.expect(*closing)
        return name

    def _primary(self) -> Expression:
        tokens = self.tokens
        text = tokens.take()
        if text == "(":
            inner = self.expression()
            tokens.expect(")")
            return inner
        if text == "[":
            raise Unsupported("a lambda expression")
        if text[0].isdigit() or (text[0] == "." and len(text) > 1):
            literal = _literal(text)
            return Expression(lambda state: literal)
        for scope in reversed(self.scopes):
            if text in scope:
                return _name(text, scope[text])
        name = runtime.listed_name(self.ours(text))
        if name in runtime.CONSTANTS:
            constant = runtime.CONSTANTS[name]
            return Expression(lambda state: constant)
        if text == "static_cast":
            return self._cast()
        if name in runtime.TEMPLATES or tokens.next == "(":
            return self._call(name)
        is_template = tokens.next == "<" and self.ours(tokens.after_next) in NUMBER_TYPES
        is_constant = _CONSTANT.fullmatch(text) and not tokens.source.words.is_from_the_program(text)
        if "::" in text or is_template or is_constant:
            raise Unsupported(text[:80])
        if text.isidentifier():
            raise Fault(FaultKind.SCOPE, f"{text[:80]} is not declared here")
        raise Malformed(f"expected an expression before `{text[:80]}`")

    def _cast(self) -> Expression:
        """A pointer is only ever to a tensor's data, and is used at once for one element."""
        tokens = self.tokens
        name = self._number_type("<")
        is_pointer = tokens.accept("*")
        tokens.expect(">", "(")
        operand = self.value()
        tokens.expect(")")
        if not is_pointer:
            convert = converter(name)
            return Expression(lambda state: convert(operand(state)))
        tokens.expect("[")
        dtype, position = NUMBER_TYPES[name], self.value()
        tokens.expect("]")

        def at(state: State, access: Access) -> Window:
            return runtime.element_behind_pointer(state, access, operand(state), position(state))

        return Expression(
            lambda state: runtime.read_as(dtype, at(state, "reads")),
            lambda state, value: runtime.write_as(dtype, at(state, "writes"), value),
        )

    def _call(self, name: str) -> Expression:
        dtype = NUMBER_TYPES[self._number_type("<", ">")] if name in runtime.TEMPLATES else None
        self.tokens.expect("(")
        arguments = self.values_until(")")
        if name in runtime.METHODS and arguments and name not in runtime.FUNCTIONS:
            # Another version of the runtime has a function where this one has a method.
            return _method_call(name, arguments[0], arguments[1:])
        if name in _SUBMITS:
            function = self._submit(_SUBMITS[name], arguments)
        elif dtype is not None:
            check_count(name, runtime.TEMPLATES[name], 2, arguments)
            function = partial(runtime.TEMPLATES[name], dtype)
        elif name in runtime.FUNCTIONS:
            function = runtime.FUNCTIONS[name]
            check_count(name, function, 1, arguments)
        else:
            raise Unsupported(f"the function {name[:80]}")
        return Expression(lambda state: function(state, *[argument(state) for argument in arguments]))

    def _submit(self, core: str, arguments: Sequence[Evaluate]) -> Callable[..., Any]:
        found = self._commented_kernels(core)
        if not found or len(arguments) != 2:
            raise Malformed("a submit takes two arguments and follows a comment `// Task N: KERNEL`")
        name, kernels = found
        if not core:
            return partial(tasks.submit_mixed, name, kernels)
        lane = CUBE if core == "aic" else 0
        return lambda state, id, given: tasks.submit(name, {lane: kernels[0]}, state, given)

    def _commented_kernels(self, core: str) -> tuple[str, Sequence[Kernel]] | None:
        """In a comment of another form, it is the last word that names a kernel."""
        comments, self.tokens.comments = self.tokens.comments, []
        for named in filter(None, map(_KERNEL_COMMENT.fullmatch, reversed(comments))):
            name = named[1] or named[2] or named[3]
            if kernels := self._find_kernels(name, core):
                return name, kernels
            raise Unsupported(f"the kernel {name[:80]} has no `.pto` file, as with an external kernel")
        words = reversed(re.findall(r"\w+", " ".join(comments)))
        return next(((word, kernels) for word in words if (kernels := self._find_kernels(word, core))), None)

    def _member(self, owner: Evaluate) -> Expression:
        name = self.ours(self.tokens.name())
        if name == "data_as":
            self.tokens.expect("<", "void", ">", "(", ")")
            return Expression(owner)
        if name in runtime.METHODS and self.tokens.accept("("):
            return _method_call(name, owner, self.values_until(")"))
        if name not in runtime.FIELDS:
            raise Unsupported(f"the member {name[:80]}")

        def get(state: State) -> Any:
            instance = owner(state)
            return runtime.field_of(instance, name).get(instance)

        def assign(state: State, value: Any) -> None:
            instance = owner(state)
            assign_field = runtime.field_of(instance, name).assign
            if assign_field is None:
                raise Malformed(f"{name} cannot be assigned to")
            assign_field(instance, value)

        return Expression(get, assign)

    def _subscript(self, array: Expression) -> Expression:
        index = self.value()
        self.tokens.expect("]")
        # The only arrays that are not variables are extents, strides and a predicate's indices.
        convert = converter("uint32_t") if array.variable is None else array.variable.convert

        def assign(state: State, value: Any) -> None:
            elements = array.evaluate(state)
            elements[checked_index(elements, index(state))] = convert(value)

        return Expression(lambda state: element(array.evaluate(state), index(state)), assign)


def _method_call(name: str, owner: Evaluate, arguments: Sequence[Evaluate]) -> Expression:
    kind, method = runtime.METHODS[name]
    check_count(name, method, 1, arguments)
    return Expression(lambda state: method(expect(owner(state), kind), *[argument(state) for argument in arguments]))


def _name(name: str, variable: Variable) -> Expression:
    slot = variable.slot

    def evaluate(state: State) -> Any:
        value = state.variables[slot]
        if value is None:
            raise Fault(FaultKind.UNWRITTEN, f"{name} is read before it is set")
        return value

    def assign(state: State, value: Any) -> None:
        state.variables[slot] = variable.convert(value)

    return Expression(evaluate, None if variable.array else assign, variable)
