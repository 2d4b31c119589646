"""Switches of the compiler that a case is compiled with. They change no value."""

from fuzzgen.generate.builder.feature import Feature, Group


def _option(name: str, description: str) -> Feature:
    return Feature(name, Group.COMPILER_OPTIONS, description, lambda facts: name in facts.case.options)


L0C_DOUBLE_BUFFER = _option("l0c_double_buffer", "Compiled with `enable_pypto_l0c_double_buffer`")
DERIVED_DEPENDENCIES = _option("derived_dependencies", "Compiled with `analyze_auto_scopes_for_deps`")
