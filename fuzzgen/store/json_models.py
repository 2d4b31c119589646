"""Says what pydantic found wrong with a file or a message."""

from pydantic import ValidationError


def describe(errors: ValidationError) -> str:
    """Returns the first error with its place, such as `entries[2].id: Field required`."""
    error = errors.errors()[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    return f"{place.removeprefix('.') or 'top level'}: {error['msg'].removeprefix('Value error, ')}"
