import pytest

from fuzzgen.store.settings import Changes, read_settings
from fuzzgen.targets.dialect.checking import check_changes
from fuzzgen.targets.dialect.forms import forms_of
from fuzzgen.targets.dialect.installed import dialect_of
from fuzzgen.targets.dialect.translating import translate
from fuzzgen.targets.dialect.words import uses_in
from fuzzgen.targets.registry import TARGETS
from tests.dialects import dialect
from tests.paths import ROOT
from tests.run.projects import COMPILER

LOAD = "v = pl.load(x, [0, 0], [8, pl.min(n, 8)], valid_shape=[1, 2], target_memory=pl.Mem.Mat)  # 注\n"
SWAPPED = {"pl.load": "(tensor, shapes, offsets, valid_shape=, target_memory=)"}


def lacking(compiler, source=LOAD):
    return compiler.lacking(uses_in(source, ["pl"]))


@pytest.mark.parametrize(
    ("compiler", "expected"),
    [
        ({}, []),
        ({"moved": {"pl.load": None}}, ["pl.load"]),
        ({"moved": {"pl.Mem": "pl.Space"}}, ["pl.Mem.Mat"]),
        ({"entries": {"pl.load": "(tensor, offsets, shapes, valid=, target_memory=)"}}, ["pl.load(valid_shape=)"]),
        ({"entries": SWAPPED}, ["pl.load with offsets as argument 2"]),
        ({"entries": {"pl.load": "(tensor, offsets, *, shapes, **)"}}, ["pl.load with shapes as argument 3"]),
        ({"entries": {"pl.load": "(tensor, offsets, shapes, pipe, **)"}}, ["pl.load without pipe"]),
        ({"entries": {"pl.load": "(source, at, sizes, pipe=, valid_shape=, target_memory=)"}}, []),
        ({"off": ["pl.min"]}, ["pl.min"]),
    ],
)
def test_what_a_call_needs_and_the_compiler_lacks_is_named(compiler, expected):
    assert lacking(dialect(**compiler)) == expected


@pytest.mark.skipif(COMPILER != "pl", reason="needs pl as the installed compiler")
def test_no_probed_form_holds_for_a_compiler_that_has_every_word():
    dialect = dialect_of("pl")
    probed = [name for name in dialect.survey.forms if forms_of(dialect.language)[name].probe]
    assert not dialect.is_whole or probed == []


def test_a_name_that_the_reference_never_had_is_a_mistake_and_not_drift():
    assert lacking(dialect(moved={"pl.exp": None}), "pl.lod(x); pl.load(x, a, b, colour=1)") == []


def test_source_is_written_in_the_compilers_words():
    compiler = dialect(
        moved={"pl.Mem": "pl.Space", "pl.Space.Mat": "pl.Space.L1", "pl.min": "pl.scalar_min"},
        entries={"pl.load": "(tensor, shapes, offsets, valid=, target_memory=)"},
        names={
            "pl.Mem": "pl.Space",
            "pl.Mem.Mat": "pl.Space.L1",
            "pl.min": "pl.scalar_min",
            "pl.load(valid_shape=)": "valid",
            'pl.cast(mode="rint")': "even",
        },
        order={"pl.load": ["tensor", "shapes", "offsets", "valid_shape", "target_memory"]},
    )
    source = f'{LOAD}w = pl.cast(v,  mode="rint"); u = pl.cast(v,  mode="ceil"); m = pl.Mem.Vec\n'
    assert lacking(compiler, source) == []
    assert translate(source, compiler) == (
        "v = pl.load(x, [8, pl.scalar_min(n, 8)], [0, 0], valid=[1, 2], target_memory=pl.Space.L1)  # 注\n"
        "w = pl.cast(v, mode='even'); u = pl.cast(v,  mode=\"ceil\"); m = pl.Space.Vec\n"
    )


def test_an_argument_after_a_new_parameter_is_passed_by_keyword():
    order = ["tensor", "offsets", "pipe", "shapes"]
    compiler = dialect(entries={"pl.load": "(tensor, offsets, pipe=, shapes=)"}, order={"pl.load": order})
    assert translate("pl.load(x, a, b)", compiler) == "pl.load(x, a, shapes=b)"


def test_a_row_does_nothing_on_a_compiler_that_has_the_old_form():
    rows = {"pl.min": "pl.max", "pl.load(valid_shape=)": "valid"}
    compiler = dialect(names=rows, order={"pl.load": ["tensor", "shapes", "offsets"]})
    assert translate(LOAD, compiler) == LOAD and compiler.digest == ""


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"names": {"pl.lod": "pl.x"}}, "no 'pl.lod'. Did you mean 'pl.load'"),
        ({"names": {"pl.load": "fetch"}}, "not a whole name"),
        ({"names": {"pl.load(shapes)": "x"}}, "not of the form"),
        ({"ops": {"tile.concatt": "{x}"}}, "Did you mean 'tile.concat'"),
        ({"ops": {"tile.add": "{q}"}}, "no placeholder"),
        ({"ops": {"tile.add": "pl.add({x}"}}, "not Python"),
        ({"off": ["feature spmdd"]}, "Did you mean 'spmd'"),
    ],
)
def test_a_row_that_names_nothing_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        check_changes(Changes(**changes), TARGETS["pl"])


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_the_shipped_forms_name_what_exists(target):
    for form in forms_of(target.language).values():
        check_changes(form.changes, target)
        assert form.refusal or not form.probe


def test_the_example_in_the_manual_is_a_good_file(tmp_path):
    page = (ROOT / "docs/guide/dialects.md").read_text(encoding="utf-8")
    (tmp_path / "example").write_text(page.partition("```toml\n")[2].partition("```")[0])
    changes = read_settings(tmp_path / "example").dialect
    check_changes(changes, TARGETS["pl"])
    assert all(rows for _, rows in changes)
