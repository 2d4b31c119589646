"""The `Target` record that joins the parts of the pl target."""

from pathlib import Path

from fuzzgen.targets.driver import Driver
from fuzzgen.targets.pl.dialect.language import LANGUAGE
from fuzzgen.targets.pl.rules.features import FEATURES
from fuzzgen.targets.pl.rules.limits import LIMITS, PLATFORMS, objection
from fuzzgen.targets.pl.rules.pattern_keys import PATTERN_KEYS
from fuzzgen.targets.pl.running.assembler import assembler_identity
from fuzzgen.targets.pl.running.machine import observe_machine
from fuzzgen.targets.pl.running.offered import offered_ops
from fuzzgen.targets.pl.source_map import area_of
from fuzzgen.targets.pl.writing.listing import write, write_settings
from fuzzgen.targets.pl.writing.options import MEMORY_PLANNERS
from fuzzgen.targets.pl.writing.source_forms import SOURCE_FORMS
from fuzzgen.targets.target import Target


def _driver() -> Driver:
    from fuzzgen.targets.pl.running.driver import PlDriver

    return PlDriver()


PL = Target(
    name="pl",
    limits=LIMITS,
    planners=MEMORY_PLANNERS,
    features=FEATURES,
    objection=objection,
    write=write,
    settings=write_settings,
    language=LANGUAGE,
    source_forms=SOURCE_FORMS,
    known_bugs=Path(__file__).with_name("bugs"),
    pattern_keys=PATTERN_KEYS,
    offered_ops=offered_ops,
    observe_machine=observe_machine,
    driver=_driver,
    marker="language",
    tested="0.1.0",
    how_to_install="Build github.com/hw-native-sys/pypto as its README says, in an environment of its own.",
    full_checks_every=40,
    spellings=2,
    measures=False,
    platforms=PLATFORMS,
    assembler=assembler_identity,
    harness="pl/harness.py.j2",
    area_of=area_of,
)
