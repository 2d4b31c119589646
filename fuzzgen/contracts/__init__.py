"""Integer inputs with structure. Each contract can `draw` a tensor from a generator and `check` one.

Fields are plain ints and each repr is valid Python, because cases store contracts and modules print them.
"""

from fuzzgen.contracts.counts import Counts, Offsets
from fuzzgen.contracts.indices import Distinct, ExpertSlots, ExpertsOf, Injection, InRange, Permutation
from fuzzgen.contracts.rules import ContractError

Contract = InRange | Distinct | Permutation | Injection | Counts | Offsets | ExpertSlots | ExpertsOf

__all__ = [
    "Contract",
    "ContractError",
    "Counts",
    "Distinct",
    "ExpertSlots",
    "ExpertsOf",
    "InRange",
    "Injection",
    "Offsets",
    "Permutation",
]
