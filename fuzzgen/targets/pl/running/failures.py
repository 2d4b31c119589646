"""Turns exceptions into failures. It knows the compiler's by class name and text, so it needs no compiler."""

import re
from dataclasses import replace

from fuzzgen.emulator import Fault, FaultKind, Malformed, Unsupported
from fuzzgen.targets.driver import ASSEMBLER, PARSE, RUNTIME, Failure, Harm, Verdict
from fuzzgen.targets.errors import chain_of, python_place, unmasked
from fuzzgen.targets.pl.writing.host import ON_CHIP

# The stages that are not passes.
CODEGEN = "codegen"
"""For a death or a hang, which does not say in which of the two emitters it was."""
KERNEL_CODEGEN = "kernel codegen"
ORCHESTRATION_CODEGEN = "orchestration codegen"
HOST_CODEGEN = "host codegen"

ENTRY = "main"

# Long enough to tell two checks apart, short enough to end before the advice that many messages add.
SYMPTOM_WORDS = 14
MESSAGE_CHARACTERS = 600

_TRAILER = re.compile(r"\n\s*(?:C\+\+ Traceback|No stack trace available|--- Printed IR ---)")
_CHECK = re.compile(r"\s*Check failed: (?P<condition>.*?) at (?P<place>\S+:\d+)", re.DOTALL)
_NATIVE_FRAME = re.compile(r'^ File "(\S+\.(?:cpp|h))", line (\d+)', re.MULTILINE)
_THROWS_FOR_OTHERS = re.compile(r"/core/(?:error|logging|backtrace)\.")
_IN_THE_REPOSITORY = re.compile(r".*?((?:(?:src|include|python/bindings)/(?!.*\b(?:src|include)/).*)|[^/]*)$")
_FOLDERS = re.compile(r"(?<![\w.)\]])/(?:[^/\s'\"]+/)+")
_SPAN = re.compile(r"\s*\[[^\[\]\n]*:\d+:\d+\]")
_VERIFIER = re.compile(r"ERROR - (?P<rule>\w+)\n\s*Message: (?P<message>.*)")
_FUNCTION_REPORT = re.compile(r"^  \[(?P<name>\w+)\]\n(?P<text>.*?)(?=\n={72}\n|\Z)", re.DOTALL | re.M)
_OP = re.compile(r"(?:pl|tile|tensor|system|pto|arith|scf)(?:\.\w+)+")
_BYSTANDER = re.compile(r"The operator \S+(?= requires)")
"""An operand of the wrong type is refused by whichever op meets it first."""
_QUOTED = re.compile(r"(?<!\w)(['\"`])(.*?)\1")
_WOULD_NOT_BUILD = (FaultKind.ASSEMBLER_RULE, FaultKind.TYPE, FaultKind.SCOPE)
_AFTER_THE_CAUSE = re.compile(r" (?:orders|lies between) two .*")
_CPP_ERROR = re.compile(r"^\S+:\d+:\d+: (?:fatal )?error: (?P<words>.*)", re.MULTILINE)
_IN_THE_SIMULATORS_HEADERS = re.compile(r"^\S*/pto/cpu/\S+:\d+:\d+: ", re.MULTILINE)
"""An error, a note or a step of an instantiation. A list of includes has another form."""
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|<[^<>]*>")


def front_end_failure(raised: Exception) -> Failure:
    """It is for an error while parsing or specialising, where all but a failed invariant is a refusal."""
    error = unmasked(raised)
    if _VERIFIER.search(str(error)):
        # The verifiers that run before the first pass are how the compiler enforces rules of the language.
        return verifier_failure(str(error), PARSE, Verdict.REJECTED)
    if _is_internal(error):
        return _with_origin(failure(Verdict.CRASH, "internal error", str(error), PARSE), error)
    return _with_origin(failure(Verdict.REJECTED, "refused", str(error), PARSE), error)


def pass_failure(raised: Exception, stage: str) -> Failure:
    error = unmasked(raised)
    text = str(error)
    if _VERIFIER.search(text):
        return verifier_failure(text, stage)
    # PyPTO's user-facing checks raise these. An IndexError or a bare RuntimeError is a C++ accident.
    if isinstance(error, ValueError | TypeError | NotImplementedError) and not _is_internal(error):
        return _with_origin(failure(Verdict.REJECTED, "refused", text, stage), error)
    return _with_origin(failure(Verdict.CRASH, "internal error", text, stage), error)


def codegen_failure(report: str) -> Failure:
    """It is for the first function in the report file, which unlike the exception's table is not word-wrapped."""
    found = _FUNCTION_REPORT.search(report)
    function, text = found.group("name", "text") if found else ("", report)
    if text.startswith("ptoas "):
        refused = failure(Verdict.CRASH, "assembly failed", text.split("error: ", 1)[-1], ASSEMBLER)
        return replace(refused, harm=Harm.DOES_NOT_BUILD)
    if not found and "codegen/distributed/" in text:
        return failure(Verdict.CRASH, "codegen failed", text, HOST_CODEGEN)
    stage = ORCHESTRATION_CODEGEN if function == ENTRY or function.startswith(ON_CHIP) else KERNEL_CODEGEN
    return failure(Verdict.CRASH, "codegen failed", text, stage)


def runtime_failure(text: str) -> Failure:
    """The runtime builds the C++ too. Its compiler prints long lists of includes and instantiations before an error."""
    error = _CPP_ERROR.search(text)
    if error is None:
        return failure(Verdict.CRASH, "run failed", text, RUNTIME)
    second = _CPP_ERROR.search(text, error.end())
    if _IN_THE_SIMULATORS_HEADERS.search(text[: second.start()] if second else text):
        # A device has other headers, so this says nothing of the case.
        found = failure(Verdict.INCONCLUSIVE, "the simulator's headers do not take it", error["words"], None)
    else:
        found = replace(failure(Verdict.CRASH, "C++ error", error["words"], RUNTIME), harm=Harm.DOES_NOT_BUILD)
    return replace(found, message=_clean(error[0])[:MESSAGE_CHARACTERS])


def verifier_failure(report: str, stage: str, verdict: Verdict = Verdict.CRASH) -> Failure:
    """It is for the first error in the report. The others mostly follow from it."""
    found = _VERIFIER.search(report)
    rule, text = found.group("rule", "message") if found else ("", report)
    # A verifier only shows what a pass has broken, so its message and its place say little of the cause.
    return replace(failure(verdict, f"verifier {rule}".strip(), text, stage), place="", innermost="")


def round_trip_failure(error: Exception, stage: str) -> Failure:
    """It is for an error of PyPTO's round-trip instrument, which wraps the printer's, parser's or comparison's."""
    cause = unmasked(error.__cause__ or error)
    where, differs, reason = str(cause).rpartition("\nReason: ")
    if differs:
        found = replace(
            failure(Verdict.CRASH, "round trip", f"{_clean(reason)}\n{where}", stage), place="", innermost=""
        )
    else:
        found = _with_origin(failure(Verdict.CRASH, "round trip", str(cause), stage), cause)
    return replace(found, harm=Harm.OPTIONAL_CHECK)


def emulator_failure(error: Fault | Unsupported | Malformed) -> Failure:
    """Text that does not parse is inconclusive: the emulator's grammar is narrower than the assembler's."""
    message = _clean(str(error).removesuffix(error.excerpt))
    harm = Harm.DOES_NOT_BUILD if isinstance(error, Fault) and error.kind in _WOULD_NOT_BUILD else None
    if isinstance(error, Fault) and error.kind is FaultKind.ASSEMBLER_RULE:
        symptom = f"{error.label} in {plain_words(error.instruction)}: {plain_words(error.detail)}"
        return Failure(Verdict.MISMATCH, symptom, message, emitted=error.excerpt, harm=harm)
    if isinstance(error, Fault) and error.kind is FaultKind.SYNCHRONISATION:
        # The names of the pipes stay, since they tell one missing flag from another.
        cause = _AFTER_THE_CAUSE.sub("", error.detail.partition("\n")[0].partition(":")[0])
        return Failure(Verdict.MISMATCH, f"{error.label}: {cause}", message, emitted=error.excerpt, names_cause=False)
    if isinstance(error, Fault):
        # Without the instruction: a bad address or name shows in whichever one happens to use it.
        return Failure(Verdict.MISMATCH, error.label, message, emitted=error.excerpt, names_cause=False, harm=harm)
    place = f" in {plain_words(error.instruction)}" if error.instruction else ""
    symptom = f"{error.label}{place}: {plain_words(error.detail)}"
    return Failure(Verdict.INCONCLUSIVE, symptom, message, emitted=error.excerpt)


def late_failure(fault: Fault) -> Failure:
    """The values are right, so there is no earlier stage to look for."""
    found = replace(emulator_failure(fault), stage=KERNEL_CODEGEN)
    found.__cause__ = fault
    return found


def failure(verdict: Verdict, kind: str, text: str, stage: str | None) -> Failure:
    message = _clean(text)
    gist = _gist(text)
    if len(message) > MESSAGE_CHARACTERS:
        message = message[:MESSAGE_CHARACTERS] + "..."
    symptom = f"{kind}: {gist}" if gist else kind
    return Failure(verdict, symptom, f"{kind}: {message}", stage, place=_native_place(text), innermost=gist)


def _with_origin(found: Failure, error: BaseException) -> Failure:
    innermost = chain_of(error)[-1]
    text = str(innermost)
    return replace(found, place=_native_place(text) or python_place(innermost), innermost=_gist(text))


def _native_place(text: str) -> str:
    """A failed check names its own line. Another error has one only if the build has debug information."""
    if check := _CHECK.search(text):
        place = check["place"]
    else:
        frames = (f"{file}:{line}" for file, line in _NATIVE_FRAME.findall(text) if not _THROWS_FOR_OTHERS.search(file))
        *_, place = "", *frames
    return _IN_THE_REPOSITORY.sub(r"\1", place, count=1)


def _gist(text: str) -> str:
    return plain_words(_BYSTANDER.sub("An operator", _clean(text).partition("\n")[0]))


def plain_words(text: str) -> str:
    """Returns what copies of one error share: its words and ops, without names, numbers, shapes and paths."""
    text = _QUOTED.sub(lambda quoted: quoted[2] if _OP.fullmatch(quoted[2]) else " ", text)
    while _BRACKETED.search(text):
        text = _BRACKETED.sub(" ", text)
    words = (word.strip(".,:;!?") for word in text.replace("=", " ").split())
    kept = [word for word in words if _OP.fullmatch(word) or re.fullmatch(r"[A-Za-z][A-Za-z'-]+", word)]
    return re.sub(r"\d", "", " ".join(kept[:SYMPTOM_WORDS]))


def _clean(text: str) -> str:
    """Returns the text without the C++ traceback, and without folders, which differ from run to run."""
    text = _TRAILER.split(text)[0]
    if check := _CHECK.search(text):
        text = _SPAN.sub("", text[: check.start()]).strip() or f"check failed: {check['condition']}"
    return _FOLDERS.sub("", text).strip().removeprefix("Internal error: ")


def _is_internal(error: BaseException) -> bool:
    # Some invariants are tested with the macro for users' errors, and only their text gives them away.
    classes = {cls.__name__ for cls in type(error).__mro__}
    return bool(classes & {"InternalError", "AssertionError"}) or "internal error" in str(error).lower()
