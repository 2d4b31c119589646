"""A campaign's report page."""

import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from fuzzgen.campaign.fuzz.folder import Folder
from fuzzgen.campaign.fuzz.report import _graph, write_report
from fuzzgen.campaign.fuzz.state import Settings
from fuzzgen.cli import main
from fuzzgen.ir.nodes import Call
from fuzzgen.ir.walk import find
from fuzzgen.triage.findings.issue import excerpt
from tests.cases import sample
from tests.compilers import COMPILER, DIED, WRONG, failing_on, program_with, triaged

SETTINGS = Settings(target="pl", config="0", no_known=True)


def folder_with(path, **bugs):
    folder = Folder.open(path, SETTINGS)
    folder.state.go_on_with(COMPILER, SETTINGS)
    for feature, outcome in bugs.items():
        folder.add(triaged(program_with(feature), failing_on(**{feature: outcome})))
    folder.save()
    return folder


@pytest.fixture(scope="module")
def two_findings(tmp_path_factory):
    return folder_with(tmp_path_factory.mktemp("campaign"), concat=DIED, transpose=WRONG).path


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.seen.append((tag, dict(attrs)))


def test_the_report_stands_alone_and_a_compilers_text_stays_text(tmp_path):
    text = "</pre><script>alert(1)</script>\n```\n# heading"
    folder_with(tmp_path, transpose=replace(WRONG, symptom="<img src=x>", message=text, emitted=text))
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


def test_each_choice_of_a_filter_keeps_the_rows_and_the_articles_of_its_findings(two_findings):
    page = write_report(Folder.read(two_findings)).read_text()
    tags = Tags(page).seen
    findings = [each["class"].split() for _, each in tags if "finding" in each.get("class", "").split()]
    choices = [each["class"].removeprefix("pick-") for tag, each in tags if tag == "option" and each]
    assert len(findings) == len(choices) == 4
    for choice in choices:
        assert sum(choice in classes for classes in findings) == 2
        assert f"body:has(.pick-{choice}:checked) .finding:not(.{choice})" in page


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("campaign.json", {"format": 9}),
        ("campaign.json", {"issued": "many"}),
        ("campaign.json", {"seconds": "inf"}),
        ("findings/*/finding.json", {"found_after": -1}),
        ("findings/*/finding.json", {"trigger": ["no_such_word"]}),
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
