"""Rules for loops and branches."""

from fuzzgen.emulator.rules.table import Use, rule


def _can_be_lowered(use: Use) -> bool:
    """A `break` that is always taken yields a constant, and the assembler then folds the branch away."""
    is_folded = any(scalar.constant is not None for scalar in use.scalars)
    return is_folded or not {"nested", "ends_in_a_merge"} <= use.attributes.keys()


rule(
    "while",
    "PTOToEmitC.cpp:12898",
    "a while inside a loop or a branch may not end with a branch that has results",
    _can_be_lowered,
    is_late=True,
)
