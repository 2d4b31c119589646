"""Reading the small YAML files of `bench` as plain data."""

import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from fuzzgen.errors import InputError
from fuzzgen.files import MEBIBYTE, read_text

SIZE_LIMIT = MEBIBYTE


def read_yaml(path: Path) -> Any:
    text = read_text(path, SIZE_LIMIT)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They concern YAML style, in files that a toolchain wrote.
            return YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except RecursionError:
        raise InputError(f"{path}: not valid YAML: nested too deeply") from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        # The loader lets Python's own errors out, as for the date 2020-13-01 or a list as a key.
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
