"""The deterministic cost of a run."""

from dataclasses import dataclass

# What one repeat of a vector instruction handles.
_BYTES_PER_UNIT = 256


@dataclass(frozen=True)
class Cost:
    """Counts that depend only on the emitted code and its arguments. They are not a time."""

    instructions: int
    """Executed instructions that read or write a tile or a tensor."""
    bytes_moved: int
    """Bytes that those instructions read plus bytes that they wrote, on chip and off."""
    peak_memory: int
    """On-chip bytes of the hungriest kernel: the end of its highest tile, summed over the memories."""

    @property
    def total(self) -> int:
        """Returns one unit for issuing an instruction, and one for each 256 bytes moved, rounded up."""
        return self.instructions + -(-self.bytes_moved // _BYTES_PER_UNIT)
