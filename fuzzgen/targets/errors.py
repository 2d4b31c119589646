"""Finds the first cause of a compiler's exception, and the place in the compiler's source that raised it."""

import dis
import traceback

_RAISE = dis.opmap["RAISE_VARARGS"]


def chain_of(error: BaseException) -> list[BaseException]:
    """Returns the error, then each one that was being handled when it was raised. The innermost comes last."""
    earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return [error, *(chain_of(earlier) if earlier else [])]


def unmasked(error: BaseException) -> BaseException:
    """Returns the error that tells the cause.

    An error that is raised `from` another one, or that quotes it, explains it. Any other only masks it, as when the
    clean-up of a half-built loop fails.
    """
    chain = chain_of(error)
    telling = chain.pop()
    while chain and (chain[-1].__cause__ is telling or str(telling).partition("\n")[0] in str(chain[-1])):
        telling = chain.pop()
    return telling


def python_place(error: BaseException) -> str:
    """Returns the `file:line` in the compiler's Python code that raised the error, or "" if it was raised elsewhere.

    A line that only called native code is no such place, since one faulty binding has many callers.
    """
    if error.__traceback__ is None:
        return ""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    module = str(frame.f_globals.get("__name__", ""))
    if module.partition(".")[0] != "pypto" or not _was_raised_by_a_statement(error):
        return ""
    return f"pypto/{frame.f_code.co_filename.rpartition('/pypto/')[2]}:{line}"


def _was_raised_by_a_statement(error: BaseException) -> bool:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return last is not None and last.tb_frame.f_code.co_code[last.tb_lasti] == _RAISE
