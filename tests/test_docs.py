"""The manual against the product."""

import json
import re
import shlex

import click
import pytest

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
from fuzzgen.triage.known.entries import KnownBug
from fuzzgen.triage.known.files import read_entries
from fuzzgen.triage.patterns.trigger import Trigger
from fuzzgen.triage.patterns.vocabulary import vocabulary_of
from tests.paths import ROOT

READMES = (ROOT / "README.md", ROOT / "README.zh-CN.md")
PAGES = {path: path.read_text(encoding="utf-8") for path in (*READMES, *sorted(ROOT.glob("docs/*.md")))}
MANUAL = "\n".join(PAGES.values())
BLOCKS = "".join(re.findall(r"^```\w*\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)).replace("\\\n", "")
COMMAND_LINES = sorted(set(re.findall(r"^fuzzgen [a-z]+\b[^\[\n]*$", BLOCKS, re.MULTILINE)))
CONTEXT = click.Context(main)


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[ROOT / "docs" / page], re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", main.list_commands(CONTEXT))
def test_every_command_has_a_page_with_all_its_options(name):
    command = main.get_command(CONTEXT, name)
    parts = command.commands.values() if isinstance(command, click.Group) else [command]
    options = [each for part in parts for each in part.params if isinstance(each, click.Option)]
    pages = [text for text in PAGES.values() if f"fuzzgen {name}" in text]
    assert any(all(any(flag in text for flag in option.opts) for option in options) for text in pages)


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_every_command_line_in_the_manual_parses(line):
    _, name, *words = shlex.split(line, comments=True)
    command = main.get_command(CONTEXT, name)
    if isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    _, left_over, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert left_over == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page, text in PAGES.items():
        for link in re.findall(r"\]\((?!https:)([^)#]+)", text):
            assert (page.parent / link).exists(), f"{page}: {link}"
    assert all(f"docs/{page.name}" in PAGES[readme] for page in ROOT.glob("docs/*.md") for readme in READMES)


def test_the_example_files_load(tmp_path):
    for text in examples("config.md", "yaml"):
        (tmp_path / "example").write_text(text)
        assert load_config(str(tmp_path / "example")).count
    (tmp_path / "example").write_text(*examples("known-bugs.md", "json"))
    assert read_entries(tmp_path / "example")


def test_the_python_examples_run():
    (text,) = examples("contracts.md", "python")
    with pytest.raises(ContractError) as caught:
        exec(text, {})
    assert f"# ContractError: {caught.value}" in text
    record, row, *_ = examples("extending.md", "python")
    assert eval(record, vars(functions)).torch == "torch.tanh({x})"
    assert eval(row, vars(spelling)).text == "pypto.tanh({x})"


def test_the_walk_through_of_a_feature_gives_one_that_works(monkeypatch):
    text = next(each for each in examples("extending.md", "python") if "Feature(" in each)
    names = {}
    exec(text, names)
    feature = names["SUBTRACTED_NEGATION"]
    monkeypatch.setitem(FEATURES, feature.name, feature)
    assert feature.name in generate(Entry(name="t"), 0, TARGETS["pl"], focus=[feature.name]).features


def test_every_file_that_the_walk_throughs_name_exists():
    for path in re.findall(r"`(\w+/[\w/.]*)`", PAGES[ROOT / "docs" / "extending.md"]):
        places = (ROOT, ROOT / "fuzzgen", ROOT / "fuzzgen" / "targets" / "pl")
        assert any((place / path.replace("NAME", "pl")).exists() for place in places), path


def test_every_key_of_an_entry_and_of_a_pattern_is_described():
    assert [name for name in KnownBug.model_fields if f"`{name}`" not in PAGES[ROOT / "docs" / "known-bugs.md"]] == []
    rows = re.findall(r"^\| `(\w+)` \| .* \| (.*?)(?: \(`\w+` only\))? \|$", PAGES[ROOT / "docs" / "patterns.md"], re.M)
    tables = (keys for target in TARGETS.values() for keys in vocabulary_of(target).values())
    assert set(rows) == {(name, key.meaning) for keys in tables for name, key in keys.items()}


def test_the_example_patterns_mean_something():
    triggers = [Trigger.of("pl", [json.loads(text)]) for text in examples("patterns.md", "json")]
    assert triggers and all(trigger.check() is None for trigger in triggers)


def test_every_placeholder_is_described():
    assert all(f"`{{{name}}}`" in PAGES[ROOT / "docs" / "extending.md"] for name in PLACEHOLDERS)
