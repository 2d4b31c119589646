"""The `pl` target: github.com/hw-native-sys/pypto."""

from fuzzgen.targets.driver import Driver
from fuzzgen.targets.pl.limits import LIMITS, PLANNERS, PLATFORMS
from fuzzgen.targets.pl.printer import PlPrinter
from fuzzgen.targets.target import Spellings, Target


def _driver() -> Driver:
    from fuzzgen.targets.pl.driver import PlDriver

    return PlDriver()


PL = Target(
    name="pl",
    limits=LIMITS,
    planners=PLANNERS,
    lacks=frozenset({"retile", "operators"}),
    printer=PlPrinter,
    spellings=Spellings(
        keywords={
            "pl.load": ("tensor", "offsets", "shapes"),
            "pl.store": ("tile", "offsets", "output_tensor"),
            "pl.slice": ("input", "shape", "offset"),
            "pl.reshape": ("input", "shape"),
            "pl.cast": ("input", "target_type"),
            **dict.fromkeys(("pl.add", "pl.sub", "pl.mul", "pl.div"), ("lhs", "rhs")),
        },
        views=("pl.slice",),
        operators={},
        annotation="pl.Tile[{shape}, pl.{dtype}]",
    ),
    driver=_driver,
    marker="language",
    tested="0.1.0",
    how_to_install="Build github.com/hw-native-sys/pypto as its README says, in an environment of its own.",
    inspect_every=40,
    measures=False,
    platforms=PLATFORMS,
    harness="pl/harness.py.j2",
)
