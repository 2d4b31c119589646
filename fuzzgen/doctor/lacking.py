"""The compiler's ops that fuzzgen never writes."""

import re
from collections.abc import Iterable

from fuzzgen.targets.target import Target

_CALL = re.compile(r"\.(\w+)\(")


def functions_called(text: str) -> frozenset[str]:
    """Returns them by the last part of their names, since a language offers one op in several namespaces."""
    return frozenset(_CALL.findall(text))


def lacking_ops(target: Target, called_in_probes: Iterable[str]) -> list[str]:
    """It imports the compiler."""
    rows = (
        row for limits in target.limits.values() for kernel in limits.kernels.values() for row in kernel.ops.values()
    )
    written = functions_called("\n".join(row.text for row in rows)).union(called_in_probes)
    return sorted(op for op, spellings in target.offered_ops().items() if written.isdisjoint(spellings))
