"""Rules for loops and branches."""

from fuzzgen.emulator.rules.table import Use, rule


def _can_be_lowered(use: Use) -> bool:
    """A `break` that is always or never taken yields a fixed value, and the assembler then folds the branch away."""
    return use.attributes.keys() != {"nested", "ends_in_a_merge"}


rule(
    "while",
    "PTOToEmitC.cpp:12898",
    "a while inside a loop or a branch may not end with a branch that has results",
    _can_be_lowered,
    is_late=True,
)
