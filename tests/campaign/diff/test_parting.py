from types import SimpleNamespace

import pytest

from fuzzgen.campaign.diff.parting import parting_on
from fuzzgen.campaign.diff.sides import Sides
from fuzzgen.targets.driver import Code, StageIr


def side(stages, code=None):
    ir = [StageIr(*each.split("=")) for each in stages.split()]
    return SimpleNamespace(ir_by_stage=lambda *_: ir, code=lambda *_: code and Code(code, True, text=code))


@pytest.mark.parametrize(
    ("old", "new", "stage", "lines"),
    [
        ("P=a A=b B=c", "P=a A=b B=c", None, []),
        ("P=a A=b B=c", "P=a A=x B=y", "A", ["-b", "+x"]),
        ("P=a A=b B=c", "P=a A=", "A", []),
        ("P=a A=b", "P=a A=b codegen=", "codegen", []),
        ("P=a A=b B=c", "P=a New=a A=b B=x", "B", ["-c", "+x"]),
        ("P=a A=b", "P=a New=x A=y", "New", ["-a", "+x"]),
        ("P=a Gone=b A=c", "P=a A=x", "Gone", ["-b", "+a"]),
        ("P=a", "", None, []),
    ],
)
def test_the_first_stage_that_differs_is_shown(old, new, stage, lines):
    parting = parting_on(None, Sides(side(old), side(new)), None)
    assert (parting.stage, parting.ir.splitlines()[3:]) == (stage, lines)


def test_the_emitted_code_is_shown_if_both_sides_have_some():
    assert parting_on(None, Sides(side("", "a"), side("", "b")), None).files["emitted.diff"].endswith("-a\n+b\n")
    assert parting_on(None, Sides(side("", "a"), side("")), None).files == {}
