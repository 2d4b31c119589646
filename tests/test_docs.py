"""The manual against the product."""

import json
import re
import shlex

import click
import pytest

from docs import make_reference
from fuzzgen.cli import main
from fuzzgen.contracts import ContractError
from fuzzgen.generate.config.load import load_config
from fuzzgen.generate.config.model import Entry
from fuzzgen.generate.features.registry import FEATURES
from fuzzgen.generate.whole_cases.case import generate
from fuzzgen.ops import functions
from fuzzgen.targets.cann.writing import spelling
from fuzzgen.targets.registry import TARGETS
from fuzzgen.targets.writing.speller import PLACEHOLDERS
from fuzzgen.triage.known.files import read_entries
from fuzzgen.triage.patterns.trigger import Trigger
from tests.paths import ROOT

READMES = (ROOT / "README.md", ROOT / "README.zh-CN.md")
PAGES = {path: path.read_text(encoding="utf-8") for path in (*READMES, *sorted(ROOT.glob("docs/**/*.md")))}
MANUAL = "\n".join(PAGES.values())
BLOCKS = "".join(re.findall(r"^```\w*\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)).replace("\\\n", "")
COMMAND_LINES = sorted(set(re.findall(r"^(?:\$ )?(fuzzgen [a-z]+\b[^\[\n]*)$", BLOCKS, re.MULTILINE)))
CONTEXT = click.Context(main)


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[ROOT / "docs" / page], re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_reference_is_current():
    kept = {path: PAGES[path] for path in make_reference.FOLDER.glob("*.md")}
    assert kept == make_reference.pages(), "Run `make docs`."


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_every_command_line_in_the_manual_parses(line):
    _, name, *words = shlex.split(line, comments=True)
    command = main.get_command(CONTEXT, name)
    if isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    _, left_over, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert left_over == []


def test_every_link_leads_to_a_file_and_a_heading():
    for page in (*PAGES, ROOT / "CHANGELOG.md"):
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / (path or page.name)
            assert linked.exists() and (not anchor or anchor in anchors(linked)), f"{page}: {path}#{anchor}"


def test_every_page_that_the_code_names_exists():
    files = (path for folder in ("fuzzgen", "benchmarks") for path in (ROOT / folder).rglob("*.py"))
    # The others are PyPTO's own pages.
    named = {page for path in files for page in re.findall(r"docs/(?!en/|api/)[\w/-]+\.md", path.read_text("utf-8"))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_both_readmes_list_every_page():
    links = [f"({page.relative_to(ROOT)})" for page in PAGES if page not in READMES]
    for readme in READMES:
        assert [link for link in links if link not in PAGES[readme]] == []


def test_the_example_files_load(tmp_path):
    for text in examples("guide/config.md", "yaml"):
        (tmp_path / "example").write_text(text)
        assert load_config(str(tmp_path / "example")).count
    (tmp_path / "example").write_text(*examples("guide/known-bugs.md", "json"))
    assert read_entries(tmp_path / "example")


def test_the_python_examples_run():
    _, text = examples("api.md", "python")
    with pytest.raises(ContractError) as caught:
        exec(text, {})
    assert f"# ContractError: {caught.value}" in text
    record, row, *_ = examples("internals/extending.md", "python")
    assert eval(record, vars(functions)).torch == "torch.tanh({x})"
    assert eval(row, vars(spelling)).text == "pypto.tanh({x})"


def test_the_walk_through_of_a_feature_gives_one_that_works(monkeypatch):
    text = next(each for each in examples("internals/extending.md", "python") if "Feature(" in each)
    names = {}
    exec(text, names)
    feature = names["SUBTRACTED_NEGATION"]
    monkeypatch.setitem(FEATURES, feature.name, feature)
    assert feature.name in generate(Entry(name="t"), 0, TARGETS["pl"], focus=[feature.name]).features


def test_every_file_that_the_walk_throughs_name_exists():
    for path in re.findall(r"`(\w+/[\w/.]*)`", PAGES[ROOT / "docs/internals/extending.md"]):
        places = (ROOT, ROOT / "fuzzgen", ROOT / "fuzzgen" / "targets" / "pl")
        assert any((place / path.replace("NAME", "pl")).exists() for place in places), path


def test_the_example_patterns_mean_something():
    triggers = [Trigger.of("pl", [json.loads(text)]) for text in examples("guide/triggers.md", "json")]
    assert triggers and all(trigger.check() is None for trigger in triggers)


def test_every_placeholder_is_described():
    assert all(f"`{{{name}}}`" in PAGES[ROOT / "docs/guide/own-ops.md"] for name in PLACEHOLDERS)
