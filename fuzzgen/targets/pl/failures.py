"""Turns exceptions into failures. It knows the compiler's by class name and text, so it needs no compiler."""

import re

from fuzzgen.emulator import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.targets.driver import Failure, Verdict

# The stages that are not passes.
PARSE = "parse"
CODEGEN = "codegen"
"""For a death or a hang, which does not say in which of the two emitters it was."""
KERNEL_CODEGEN = "kernel codegen"
ORCHESTRATION_CODEGEN = "orchestration codegen"
ASSEMBLER = "assembler"

ENTRY = "main"

# Long enough to tell two checks apart, short enough to end before the advice that many messages add.
SYMPTOM_WORDS = 14
MESSAGE_CHARACTERS = 600

_TRAILER = re.compile(r"\n\s*(?:C\+\+ Traceback|No stack trace available|--- Printed IR ---)")
_CHECK = re.compile(r"\s*Check failed: (?P<condition>.*?) at \S+:\d+", re.DOTALL)
_FOLDERS = re.compile(r"(?<![\w.)\]])/(?:[^/\s'\"]+/)+")
_SPAN = re.compile(r"\s*\[[^\[\]\n]*:\d+:\d+\]")
_VERIFIER = re.compile(r"ERROR - (?P<rule>\w+)\n\s*Message: (?P<message>.*)")
_FUNCTION_REPORT = re.compile(r"^  \[(?P<name>\w+)\]\n(?P<text>.*?)(?=\n={72}\n|\Z)", re.DOTALL | re.M)
_OP = re.compile(r"(?:pl|tile|tensor|system|pto|arith|scf)(?:\.\w+)+")
_BYSTANDER = re.compile(r"The operator \S+(?= requires)")
"""An operand of the wrong type is refused by whichever op meets it first."""
_QUOTED = re.compile(r"(?<!\w)(['\"`])(.*?)\1")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>")


def front_end_failure(error: Exception) -> Failure:
    """For an error while parsing or specialising, where all but a failed invariant is a refusal."""
    if _VERIFIER.search(str(error)):
        # The verifiers that run before the first pass are how the compiler enforces rules of the language.
        return verifier_failure(str(error), PARSE, Verdict.REJECTED)
    if _is_internal(error):
        return failure(Verdict.CRASH, "internal error", str(error), PARSE)
    return failure(Verdict.REJECTED, "refused", str(error), PARSE)


def pass_failure(error: Exception, stage: str) -> Failure:
    text = str(error)
    if _VERIFIER.search(text):
        return verifier_failure(text, stage)
    # PyPTO's user-facing checks raise these. An IndexError or a bare RuntimeError is a C++ accident.
    if isinstance(error, ValueError | TypeError | NotImplementedError) and not _is_internal(error):
        return failure(Verdict.REJECTED, "refused", text, stage)
    return failure(Verdict.CRASH, "internal error", text, stage)


def codegen_failure(report: str) -> Failure:
    """For the first function in the report file, which unlike the exception's table is not word-wrapped."""
    found = _FUNCTION_REPORT.search(report)
    function, text = found.group("name", "text") if found else ("", report)
    if text.startswith("ptoas "):
        return failure(Verdict.CRASH, "assembly failed", text.split("error: ", 1)[-1], ASSEMBLER)
    stage = ORCHESTRATION_CODEGEN if function == ENTRY else KERNEL_CODEGEN
    return failure(Verdict.CRASH, "codegen failed", text, stage)


def verifier_failure(report: str, stage: str, verdict: Verdict = Verdict.CRASH) -> Failure:
    """For the first error in the report. The others mostly follow from it."""
    found = _VERIFIER.search(report)
    rule, text = found.group("rule", "message") if found else ("", report)
    return failure(verdict, f"verifier {rule}".strip(), text, stage)


def round_trip_failure(error: Exception, stage: str) -> Failure:
    """For an error of PyPTO's round-trip instrument, which wraps the printer's, parser's or comparison's."""
    text = str(error.__cause__ or error)
    where, found, reason = text.rpartition("\nReason: ")
    if found:
        text = f"{_clean(reason)}\n{where}"
    return failure(Verdict.CRASH, "round trip", text, stage)


def emulator_failure(error: Fault | Unsupported | Malformed) -> Failure:
    """Text that does not parse is inconclusive: the emulator's grammar is narrower than the assembler's."""
    message = _clean(str(error).removesuffix(error.excerpt))
    if isinstance(error, Fault) and error.kind is FaultKind.ASSEMBLER_RULE:
        symptom = f"{error.label} in {plain_words(error.instruction)}: {plain_words(error.detail)}"
        return Failure(Verdict.MISMATCH, symptom, message, emitted=error.excerpt)
    if isinstance(error, Fault):
        # Without the instruction: a bad address or name shows in whichever one happens to use it.
        return Failure(Verdict.MISMATCH, error.label, message, emitted=error.excerpt, names_cause=False)
    place = f" in {plain_words(error.instruction)}" if error.instruction else ""
    symptom = f"{error.label}{place}: {plain_words(error.detail)}"
    return Failure(Verdict.INCONCLUSIVE, symptom, message, emitted=error.excerpt)


def failure(verdict: Verdict, kind: str, text: str, stage: str | None) -> Failure:
    message = _clean(text)
    gist = plain_words(_BYSTANDER.sub("An operator", message.partition("\n")[0]))
    if len(message) > MESSAGE_CHARACTERS:
        message = message[:MESSAGE_CHARACTERS] + "..."
    return Failure(verdict, f"{kind}: {gist}" if gist else kind, f"{kind}: {message}", stage)


def plain_words(text: str) -> str:
    """What copies of one error share: its words and ops, without names, numbers, shapes and paths."""
    text = _QUOTED.sub(lambda quoted: quoted[2] if _OP.fullmatch(quoted[2]) else " ", text)
    while _BRACKETED.search(text):
        text = _BRACKETED.sub(" ", text)
    words = (word.strip(".,:;!?") for word in text.replace("=", " ").split())
    kept = [word for word in words if _OP.fullmatch(word) or re.fullmatch(r"[A-Za-z][A-Za-z'-]+", word)]
    return re.sub(r"\d", "", " ".join(kept[:SYMPTOM_WORDS]))


def _clean(text: str) -> str:
    """Without the C++ traceback, and without folders, which differ from run to run."""
    text = _TRAILER.split(text)[0]
    if check := _CHECK.search(text):
        text = _SPAN.sub("", text[: check.start()]).strip() or f"check failed: {check['condition']}"
    return _FOLDERS.sub("", text).strip().removeprefix("Internal error: ")


def _is_internal(error: Exception) -> bool:
    # Some invariants are tested with the macro for users' errors, and only their text gives them away.
    classes = {cls.__name__ for cls in type(error).__mro__}
    return bool(classes & {"InternalError", "AssertionError"}) or "internal error" in str(error).lower()
