"""De-duplication in a campaign's folder, and its report."""

import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.finding import read_finding
from fuzzgen.campaign.folder import Folder
from fuzzgen.campaign.issue import excerpt
from fuzzgen.campaign.report import _graph, write_report
from fuzzgen.campaign.signature import widened
from fuzzgen.campaign.state import Settings
from fuzzgen.campaign.worker import Result
from fuzzgen.cli import main
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import find
from fuzzgen.known.entries import Known
from fuzzgen.runner.outcome import Check
from fuzzgen.triggers.patterns import ValuePattern
from tests.campaign.compilers import COMPILER, DIED, PASS, WRONG, has, program_with, triaged
from tests.cases import sample

SETTINGS = Settings(target="pl", config="0", no_known=True)


def folder_with(path, *bugs):
    folder = Folder.open(path, SETTINGS)
    folder.state.go_on_with(COMPILER, SETTINGS)
    for number, (conditions, outcome) in enumerate(bugs):

        def verdict_of(program, conditions=conditions, outcome=outcome):
            return outcome if has(program, *conditions) else PASS

        evidence = triaged(program_with(*conditions), verdict_of)
        folder.state.pending[number] = ()
        folder.record(Result(number, COMPILER, outcome.verdict, conclusion=evidence), Known())
    folder.save()
    return folder


@pytest.fixture(scope="module")
def two_findings(tmp_path_factory):
    return folder_with(tmp_path_factory.mktemp("campaign"), (["concat"], DIED), (["transpose"], WRONG)).path


@pytest.mark.parametrize("order", [1, -1])
def test_a_variant_joins_the_simpler_finding_whichever_came_first(tmp_path, order):
    folder = folder_with(tmp_path, *[(["transpose"], WRONG), (["transpose", "alias"], WRONG)][::order])
    (finding,) = Folder.read(tmp_path).findings.values()
    assert (finding.needs, finding.copies, len(finding.triggers)) == (["transpose"], 1, 2)
    assert any((folder.folders[finding.id] / "variants").iterdir())


def test_another_failure_of_the_same_program_is_kept_whole_inside_the_finding(tmp_path):
    refused = replace(DIED, stage=WRONG.stage)
    folder = folder_with(tmp_path, (["transpose"], WRONG), (["transpose"], refused), (["transpose"], refused))
    (finding,) = Folder.read(tmp_path).findings.values()
    assert (finding.failures, finding.copies) == ([WRONG.failure, refused.failure], 2)
    (variant,) = (folder.folders[finding.id] / "variants").iterdir()
    assert read_finding(variant).outcome.failure == refused.failure
    assert f"A variant fails as: {refused.failure}" in write_report(folder).read_text()


def test_a_simpler_case_joins_the_finding_that_it_explains_to_its_own_kin(tmp_path):
    apart = [(["transpose"], replace(DIED, stage=WRONG.stage)), (["transpose", "alias"], WRONG)]
    assert len(folder_with(tmp_path / "before", *apart).findings) == 2
    folder = folder_with(tmp_path / "after", *apart, (["transpose"], WRONG))
    (finding,) = Folder.read(folder.path).findings.values()
    variants = map(read_finding, (folder.folders[finding.id] / "variants").iterdir())
    assert sorted(each.needs for each in variants) == [["alias", "transpose"], ["transpose"]]
    assert finding.copies == 2


def test_variants_widen_a_trigger_to_what_they_share_unless_they_need_unrelated_ops():
    gather = [ValuePattern(op="gather"), ValuePattern(made_by="gather", read_by="store"), "int32", "tensor_level"]
    assert widened(gather, [*gather[1:], ValuePattern(op="gather_flat"), "rank3"]) == sorted(gather[1:], key=str)
    assert widened(gather, ["int32", "tensor_level", "rank3"]) == ["int32", "tensor_level"]
    assert widened(gather, [ValuePattern(op="scatter"), "int32", "tensor_level"]) is None
    assert widened(["tensor_level", "while_loop"], ["tensor_level", "break"]) is None


@pytest.mark.parametrize(("check", "is_avoided"), [(Check.VALUES, True), (Check.FULL, False)])
def test_a_finding_is_not_avoided_if_only_the_full_checks_show_it(tmp_path, check, is_avoided):
    (finding,) = folder_with(tmp_path, (["concat"], replace(DIED, check=check))).findings.values()
    assert bool(Known((finding.as_known(),)).avoid) is is_avoided


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.seen.append((tag, dict(attrs)))


def test_the_report_stands_alone_and_a_compilers_text_stays_text(tmp_path):
    text = "</pre><script>alert(1)</script>\n```\n# heading"
    folder_with(tmp_path, (["transpose"], replace(WRONG, symptom="<img src=x>", message=text, emitted=text)))
    tags = Tags(write_report(Folder.read(tmp_path)).read_text()).seen
    assert not {"script", "img", "link"} & {tag for tag, _ in tags}
    pictures = {attributes["aria-label"] for tag, attributes in tags if tag == "svg"}
    assert pictures == {"Findings over time", "Where the values differ", "Kernel graph"}
    issue = next(tmp_path.rglob("issue.md")).read_text()
    assert "````text" in issue and "<img" not in issue.partition("\n")[0]


@pytest.mark.parametrize("target", ["pl", "cann"])
def test_every_kind_of_case_has_a_graph_with_a_box_for_each_call(target):
    for program in sample(target):
        boxes, _ = _graph(program.case)
        assert sum(box.is_kernel for box in boxes) == len(find(program.case.main, Call))


def test_the_report_shows_wrong_code_first_also_from_a_renamed_folder(two_findings, tmp_path):
    path = shutil.copytree(two_findings, tmp_path / "copy")
    next(path.glob("findings/mismatch-*")).rename(path / "findings" / "filed")
    page = write_report(Folder.read(path)).read_text()
    assert page.index("findings/filed/") < page.index("findings/crash-")


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("campaign.json", {"format": 9}),
        ("campaign.json", {"issued": "many"}),
        ("campaign.json", {"seconds": "inf"}),
        ("findings/*/finding.json", {"found_after": -1}),
        ("findings/*/finding.json", {"triggers": [["no_such_word"]]}),
        ("findings/*/finding.json", {"outcome": {"verdict": "mismatch", "picture": ["x"]}}),
        ("findings/*/reduced.json", {"kernels": []}),
    ],
)
def test_a_damaged_campaign_is_refused_by_name(two_findings, tmp_path, file, damage):
    path = next(shutil.copytree(two_findings, tmp_path / "copy").glob(file))
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    result = CliRunner().invoke(main, ["report", str(tmp_path / "copy")])
    assert result.exit_code == 2 and f"{path}: " in result.output


def test_emitted_lines_keep_what_they_write():
    tile = "!pto.tile_buf<loc=vec, dtype=f32, rows=16, cols=32, v_row=?, blayout=row_major, fractal=512, pad=0>"
    line = f"pto.tadd ins(%a, %b : {tile}, {tile}) outs(%c : {tile})\n"
    assert excerpt(line * 20).splitlines()[0] == "pto.tadd ins(%a, %b) outs(%c)"
    assert excerpt(line) == line.strip()
