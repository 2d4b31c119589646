"""Audits a program for several devices, for the flaws that a single op shows."""

from collections.abc import Iterator
from typing import Any

from fuzzgen.targets.pl.auditing.auditor import Auditor
from fuzzgen.targets.pl.auditing.flaws import Flaw
from fuzzgen.targets.pl.interpreter.ranks import RanksInterpreter
from fuzzgen.targets.pl.interpreter.table import Access
from fuzzgen.targets.pl.interpreter.values import Array, NoMeaning


class RanksAuditor(RanksInterpreter, Auditor):
    """It does not know the order that signals give, so it keeps no accesses, and never clears the source."""

    def _note_access(self, access: Access, view: Array, where: Any) -> None:
        self._accessed.add(id(view))

    def _leftovers(self) -> Iterator[Flaw]:
        raise NoMeaning("it runs on several devices")
