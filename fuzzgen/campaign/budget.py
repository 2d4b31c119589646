"""How long a campaign may run, and how many cases."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    seconds: float | None
    count: int | None

    def allows(self, cases: int, seconds: float) -> bool:
        """Says whether another case may start."""
        return (self.count is None or cases < self.count) and (self.seconds is None or seconds < self.seconds)
