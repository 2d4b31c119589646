"""Turning the wheel's exceptions and logs into a `Failure` with a verdict and a stable symptom."""

import ast
import re
import traceback
from pathlib import Path

from fuzzgen.targets.cann.running.tap import CHECKER, Journal
from fuzzgen.targets.driver import Failure, Harm, Verdict
from fuzzgen.targets.errors import python_place

_NO_SUCH_OP_IN_CALCULATOR = "FB200A"
_NO_SUCH_OP_IN_COST_MODEL = "F92001"
_BACK_END = {
    ("pypto._controller", "function"): "code generation",  # It compiles as it leaves this block.
    ("pypto._controller", "_raise_if_exception"): "code generation",  # From 0.2.1 on, that block raises through this.
    ("pypto.cost_model", "_cost_model_run_once_data_from_host"): "cost model",
}
"""The functions that raise once the program is traced, and the stage to blame if no pass was running."""
_LINES_SHOWN = 12
_SYMPTOM_WORDS = 14

_CODE = re.compile(r"(?:[A-Z]+ FAILED: (?=ErrCode: \w+! Enum))?Err[cC]ode: ?(F[0-9A-F]{5})[!,.]?(?: Enum: \S+)?")
_NO_CODE = "FFFFFF"
_NATIVE_FRAME = re.compile(r"\[0x[0-9a-f]{6,}\]")
_ASSERTION_PLACE = re.compile(r",? ?func (\S+), file (\S+), line (\d+)")
_LOGGED_PLACE = re.compile(r"^\[([\w./]+\.(?:cpp|h):\d+)\]")
_LOGGED_ERROR = re.compile(r"^\[ERROR\] PYPTO\(\d+\):\S+ \S+ (.*)", re.MULTILINE)
_LOG_TAGS = re.compile(r"^(\[[^\]]*\]:?)+")
_OUT_OF_MEMORY = re.compile(r"bad_alloc|can't allocate memory")
_FAILED_OP = re.compile(r"(\w+)OpError\n")
_PARTICULARS = re.compile(r"""\[[^\]]*\]|<[^>]*>|(?<!\w)'[^']*'|"[^"]*"|\S*[/\d]\S*""")
"""Lists, quoted names, paths, and any word with a digit."""


def of_compile(error: Exception, journal: Journal, log: str) -> Failure:
    """For an exception out of loading or calling the entry."""
    # After a refusal the wheel compiles what it has traced so far, and a failure there would hide the first.
    chain = _chain(error)
    first = chain[-1]
    text, back_end = str(first), _back_end_stage(first)
    if back_end and journal.unfinished == CHECKER:
        return of_interpreter(text, early=not journal.reached_passes)
    if not (back_end and journal.reached_passes):
        text = f"{type(first).__name__}: {text}"
        message, place = _culprit(chain) + _readable(text), _native_place(text) or python_place(first)
        return Failure(Verdict.REJECTED, _gist(text), message, place=place, innermost=_gist(text))
    if _NO_SUCH_OP_IN_COST_MODEL in text:
        op = re.search(r"opcode=(\w+)", text)
        symptom = f"the cost model has no {op[1] if op else 'such op'} ({_NO_SUCH_OP_IN_COST_MODEL})"
        return Failure(Verdict.INCONCLUSIVE, symptom, _readable(text))
    # A pass that gives up raises only this. Its first logged error is the cause, and the rest follow from it.
    if "Run pass failed" in text and (logged := _LOGGED_ERROR.findall(log)):
        text = "\n".join(logged)
    stage = journal.unfinished or back_end
    return Failure(
        Verdict.CRASH,
        f"{stage}: {_gist(text)}",
        _readable(text),
        stage,
        place=_native_place(text),
        innermost=_gist(text),
    )


def of_interpreter(text: str, *, early: bool = False) -> Failure:
    """For what the interpreter threw, after the last pass or, if `early`, before the first."""
    when = "before the passes" if early else "after the passes"
    if failed := _FAILED_OP.search(text):
        # The op's listing stands between its name and the cause.
        op, cause, emitted = failed[1], text.rstrip().splitlines()[-1], text[failed.end() :]
    else:
        op, cause, emitted = "a step", text, ""
    if _NO_SUCH_OP_IN_CALCULATOR in text:
        symptom = f"the calculator has no {op} ({_NO_SUCH_OP_IN_CALCULATOR})"
        return Failure(Verdict.INCONCLUSIVE, symptom, f"PyPTO's interpreter cannot evaluate {op}.")
    message = f"PyPTO's interpreter could not run {op} {when}: {_readable(cause)}"
    if _OUT_OF_MEMORY.search(cause):
        return Failure(Verdict.INCONCLUSIVE, "PyPTO's interpreter: out of memory", message)
    # Operands of the wrong extent fail in whichever op meets them first.
    unequal = "must match the size" in cause
    symptom = f"operands differ in extent {when}" if unequal else f"{op} throws {when}: {_gist(cause)}"
    return Failure(Verdict.CRASH, symptom, message, emitted=_readable(emitted), names_cause=False, harm=Harm.WRONG_CODE)


def _native_place(text: str) -> str:
    if assertion := _ASSERTION_PLACE.search(text):
        return f"{assertion[2]}:{assertion[3]}"
    logged = _LOGGED_PLACE.search(text)
    return logged[1] if logged else ""


def _chain(error: BaseException) -> list[BaseException]:
    """The exception, and those that it was raised while handling, the earliest last."""
    return [error, *(_chain(error.__context__) if error.__context__ else [])]


def _back_end_stage(error: BaseException) -> str | None:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return _BACK_END.get((frame.f_globals.get("__name__", ""), frame.f_code.co_name))


def _culprit(chain: list[BaseException]) -> str:
    """The expression or statement that the front end blames, if it blames one."""
    for error in reversed(chain):
        if isinstance(node := getattr(error, "node", None), ast.AST):
            first_line, _, _ = ast.unparse(node).partition("\n")
            return f"In `{first_line}`: "
    return ""


def _readable(text: str) -> str:
    text = text.replace(f"{Path.cwd()}/", "./")  # The scratch folder is gone by the time anyone reads this.
    lines = [line.rstrip() for line in text.splitlines() if line.strip() and not _NATIVE_FRAME.search(line)]
    return "\n".join(lines[:_LINES_SHOWN])


def _gist(text: str) -> str:
    """The error code and the first sentence, without what differs between copies of one bug."""
    head = "\n".join(text.splitlines()[:2])
    code = next((code for code in _CODE.findall(head) if code != _NO_CODE), "")
    lines = _readable(_CODE.sub("", text).replace("RuntimeError:", "")).splitlines()
    first = _LOG_TAGS.sub("", lines[0].strip()) if lines else ""
    if "out of bounds for storage" in first:  # The rest of torch's sentence is sizes and strides.
        return "out of bounds for storage"
    words = re.findall(r"[A-Za-z_']+", _PARTICULARS.sub(" ", _ASSERTION_PLACE.sub("", first)))
    place = _ASSERTION_PLACE.search(first)
    return " ".join(filter(None, [code, *words[:_SYMPTOM_WORDS], place and f"in {place[1]}"])) or "no message"
