"""The settings that a `pl` module may give the compiler, beside its back end."""

MEMORY_PLANNERS = ("PYPTO", "DSA_RP", "PTOAS")
CONTEXT_OPTIONS = ("enable_pypto_l0c_double_buffer",)
"""Boolean parameters of `PassContext`."""
COMPILE_OPTIONS = ("analyze_auto_scopes_for_deps",)
"""Boolean parameters of `ir.compile`."""
OPTIONS = (*CONTEXT_OPTIONS, *COMPILE_OPTIONS)
OPTION_OF_FEATURE = {
    "l0c_double_buffer": "enable_pypto_l0c_double_buffer",
    "derived_dependencies": "analyze_auto_scopes_for_deps",
}
