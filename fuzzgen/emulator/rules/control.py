"""Rules for loops and branches."""

from fuzzgen.emulator.rules.table import rule

# For one nested while, the assembler turns each loop and branch of the function into blocks. It then takes only the
# first block of each while. That fails, or, if the types happen to fit, silently drops the rest of the body.
rule(
    "while",
    "PTOToEmitC.cpp:13246",
    "in a kernel with a nested while, no while may hold a loop or a branch",
    lambda use: use.attributes.keys() != {"is_nested", "has_blocks"},
    is_late=True,
)
