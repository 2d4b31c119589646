"""The `Target` record that joins the parts of the cann target."""

from pathlib import Path

from fuzzgen.targets.cann.dialect.language import LANGUAGE
from fuzzgen.targets.cann.rules.features import FEATURES
from fuzzgen.targets.cann.rules.limits import LIMITS
from fuzzgen.targets.cann.rules.pattern_keys import PATTERN_KEYS
from fuzzgen.targets.cann.running.machine import observe_machine
from fuzzgen.targets.cann.running.offered import offered_ops
from fuzzgen.targets.cann.writing.listing import write
from fuzzgen.targets.cann.writing.source_forms import SOURCE_FORMS
from fuzzgen.targets.driver import Driver
from fuzzgen.targets.target import Target


def _driver() -> Driver:
    from fuzzgen.targets.cann.running.driver import CannDriver

    return CannDriver()


CANN = Target(
    name="cann",
    limits={"": LIMITS},
    planners=("",),
    features=FEATURES,
    objection=lambda shape, tails: None,
    write=write,
    settings=lambda case: "",
    language=LANGUAGE,
    source_forms=SOURCE_FORMS,
    known_bugs=Path(__file__).with_name("bugs"),
    pattern_keys=PATTERN_KEYS,
    offered_ops=offered_ops,
    observe_machine=observe_machine,
    driver=_driver,
    marker="frontend",
    tested="0.2.0",
    full_checks_every=8,
    spellings=1,
    measures=True,
    how_to_install="In a checkout of fuzzgen, run `pip install torch==2.13.0`, then `pip install '.[cann]'`.",
)
