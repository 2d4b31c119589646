"""The words of cann that fuzzgen depends on."""

from pathlib import Path

from fuzzgen.targets.dialect.language import Language

LANGUAGE = Language(folder=Path(__file__).parent, roots={"pypto": "pypto"})
