"""Parses YAML that people write, and keeps the line of each key for error messages."""

import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, RoundTripConstructor
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import RoundTripScanner, ScannerError

from fuzzgen.errors import InputError

# Both are counted with aliases expanded, because a few lines of aliases can stand for billions of values.
_MAX_VALUES = 200_000
_MAX_CHARACTERS = 10_000_000
_MAX_BRACKET_DEPTH = 50
_FULL_WIDTH_PUNCTUATION = {
    "\N{FULLWIDTH COMMA}": ",",
    "\N{FULLWIDTH COLON}": ": ",
    "\N{LEFT BLACK LENTICULAR BRACKET}": "[",
    "\N{RIGHT BLACK LENTICULAR BRACKET}": "]",
}
_TEXT_TAG = "tag:yaml.org,2002:str"
_NULL_TAG = "tag:yaml.org,2002:null"


def parse_yaml(text: str, place: object, text_keys: Collection[str] = ()) -> Any:
    """Returns the value of YAML text that came from `place`.

    The value of a key in `text_keys` is the text that was written, so `name: 007` is not the number 7.
    """
    # Text pasted from a web page or typed on macOS looks like plain text, so it should read the same.
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    yaml = YAML()
    yaml.Scanner, yaml.Constructor = _Scanner, _Constructor
    try:
        root = yaml.compose(text)
        if root is None:
            return None
        for node in _all_nodes(root, place):
            if isinstance(node, MappingNode):
                _keep_as_text(node, text_keys)
        return yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        cause = f"{error.problem!s:.200}"
        if cause.startswith("but "):
            cause = f"{error.context}, {cause}"
        if "'\\t'" in cause:
            cause += ". Indent with spaces, not tabs."
        # The parser often notices a mistake on the line after it.
        nearby_lines = text.split("\n")[max(line - 2, 0) : line]
        cause += full_width_advice([each.partition("#")[0] for each in nearby_lines])
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        cause = f"the character U+{error.character:04X} is not allowed"
    except RecursionError:
        raise InputError(f"{place}: not valid YAML: nested too deeply") from None
    except AssertionError as error:  # The library's answer to a %YAML version that it does not know.
        raise InputError(f"{place}: not valid YAML: {error!s:.200}") from None
    raise InputError(f"{place}:{line}: not valid YAML: {cause}")


def full_width_advice(value: object) -> str:
    """Returns a remark for an error message, if `value` has Chinese punctuation where YAML's may have been meant."""
    for character in str(value):
        if character in _FULL_WIDTH_PUNCTUATION:
            return f" (it has the full-width {character!r}; type {_FULL_WIDTH_PUNCTUATION[character]!r} instead)"
    return ""


def line_of(container: Any, key: Any, otherwise: int = 1) -> int:
    """Returns the line of a mapping's key or of a list's item. Keys that came from a merge have none."""
    positions = getattr(getattr(container, "lc", None), "data", None) or {}
    if key not in positions:
        return otherwise
    return int(positions[key][0]) + 1


def _all_nodes(root: Node, place: object) -> list[Node]:
    """Returns every node, once for each alias that leads to it. Raises if the document is too large."""
    nodes = [root]
    characters = 0
    for node in nodes:
        if isinstance(node, ScalarNode):
            characters += len(node.value)
        elif isinstance(node, SequenceNode):
            nodes.extend(node.value)
        else:
            nodes.extend(part for pair in node.value for part in pair)
        if len(nodes) > _MAX_VALUES:
            raise InputError(f"{place}: more than the limit of {_MAX_VALUES} values, with its aliases expanded")
        if characters > _MAX_CHARACTERS:
            raise InputError(f"{place}: more than the limit of {_MAX_CHARACTERS} characters, with its aliases expanded")
    return nodes


def _keep_as_text(mapping: MappingNode, text_keys: Collection[str]) -> None:
    for position, (key, value) in enumerate(mapping.value):
        if not (isinstance(key, ScalarNode) and isinstance(value, ScalarNode)):
            continue
        if key.value.strip().lower() in text_keys and value.tag != _NULL_TAG:
            # A new node, because an alias may use the old one as a number elsewhere.
            mapping.value[position] = key, ScalarNode(_TEXT_TAG, value.value, value.start_mark, value.end_mark)


class _Scanner(RoundTripScanner):
    """Gives a position to a bad escape, and stops at deep nesting, which takes the library quadratic time."""

    def fetch_more_tokens(self) -> Any:
        if self.flow_level > _MAX_BRACKET_DEPTH:
            raise ScannerError(problem="nested too deeply", problem_mark=self.reader.get_mark())
        try:
            return super().fetch_more_tokens()
        except (ValueError, OverflowError):
            raise ScannerError(problem="this escape is no character", problem_mark=self.reader.get_mark()) from None


class _Constructor(RoundTripConstructor):
    """Gives a position to the errors of the library's own constructors, which can be of any type."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        with _placed_at(node):
            return super().construct_object(node, deep)

    def construct_document(self, node: Any) -> Any:
        with _placed_at(node):
            return super().construct_document(node)


@contextmanager
def _placed_at(node: Node) -> Iterator[None]:
    try:
        yield
    except (MarkedYAMLError, RecursionError):
        raise
    except Exception:
        kind = str(node.tag).rpartition(":")[2]
        raise ConstructorError(problem=f"this value cannot be read as {kind}", problem_mark=node.start_mark) from None
