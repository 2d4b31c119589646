from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgen.errors import InputError
from fuzzgen.judge.results import read_run
from fuzzgen.judge.run import Metric

HEADER = "model_name,model_type,avg(ms),best(ms)\n"
CLEAN = HEADER + "net,fp16,1234.5,1200\n'=1+1,symi8,0.25,0.2\n"


@pytest.fixture(autouse=True, scope="module")
def in_an_empty_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("sheets"))
        yield


def parse(text, metric=None):
    Path("r.csv").write_text(text, encoding="utf-8")
    return read_run(Path("r.csv"), metric)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Board timings,,,\n\n" + CLEAN.replace("\n", "\n,,,\n") + "Total,,1234.75,\nchecked on Monday\n",
        CLEAN.replace(HEADER, "Model Name,MODEL_TYPE,Avg (ms),Best (ms)\n"),
        CLEAN.replace("1234.5", '"1,234.50"').replace("0.25", "2.5E-01").replace("'", ""),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25 ms"),
        "avg(ms),remark,model_type,model_name\n1 234.5,ok,fp16,net\n.25,,symi8,=1+1",
        CLEAN + HEADER,
        CLEAN.replace(HEADER, HEADER + ",,(ms),ms\n"),
        CLEAN.replace("0.25", "\uff10\uff0e\uff12\uff15"),
        "[nightly] timings\n" + CLEAN,
        'model_name,model_type,avg(ms),remark\nnet,fp16,1234.5,"first line\nsecond line"\n=1+1,symi8,0.25,5" screen',
    ],
)
def test_a_sheet_reads_like_the_clean_file_however_it_was_saved(text):
    assert parse(text).measured == {"net/fp16": 1234.5, "=1+1/symi8": 0.25}


def test_an_accent_from_macos_gives_the_same_name():
    assert list(parse(HEADER + "cafe\u0301,fp16,1,1").measured) == ["caf\xe9/fp16"]


def test_the_best_time_can_be_chosen():
    run = parse(CLEAN, "best")
    assert (run.measured["net/fp16"], run.metric) == (1200, Metric("best", "ms"))
    with pytest.raises(InputError, match="Choose from: avg, best"):
        parse(CLEAN, "worst")


@pytest.mark.parametrize(("other", "expected"), [("0.5", 1234), ('"0,5"', 1.234)])
def test_the_other_rows_say_what_a_comma_means(other, expected):
    assert parse(HEADER + f'a,fp16,"1,234",1\nb,fp16,{other},1').measured["a/fp16"] == expected


def test_the_other_column_says_what_a_point_means():
    text = HEADER.replace(",", ";") + "a;fp16;1.800;1.750,5\nb;fp16;1.900;1.850,25"
    assert parse(text).measured == {"a/fp16": 1800, "b/fp16": 1900}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "with the header model_name"),
        ("model_name,model_type,avg(us)\n", r"r.csv:1: the header has no column avg\(ms\)"),
        (HEADER + 'a,fp16,"1,234",1', "r.csv:2: 1,234 may mean 1.234 or 1234"),
        (HEADER + "a,fp16,1,5,1,2", "r.csv:2: more cells"),
        (HEADER + ",fp16,1,1", "r.csv:2: the row needs both"),
        (HEADER + "a,,1,1", "r.csv:2: the row needs both"),
        (CLEAN + "net,fp16,1,1", "r.csv:4: 'net/fp16' is also on line 2"),
        (CLEAN + "a,fp16,12-May,1", "r.csv:4: '12-May' is not a time"),
        (CLEAN + 'a,fp16,"0,5",1', "r.csv:4: '0,5' is not a time"),
        (HEADER + 'a,fp16,1.800,"0,5"\nb,fp16,1.900,0.5', "r.csv:3: '0.5' is not a time .* which '0,5' at r.csv:2"),
        (HEADER.replace(",", ";") + "a;fp16;1.800;1.750", "r.csv:2: 1.800 may mean 1,800 or 1800"),
        (HEADER + 'a,fp16,10,10\n"b,fp16,50,50\nc,fp16,50,50\n', "r.csv:3: a quote is opened"),
        (HEADER + 'a,fp16,10,10\nb,fp16,"50,50', "r.csv:3: a quote is opened"),
        (HEADER + '"a,fp16,10,10\n"b,fp16,50,50\nc,fp16,5,5\n', "r.csv:2: a quote is opened"),
        (CLEAN + "a;fp16;50;50", "r.csv:4: the row is not split at ','"),
        (CLEAN + '"a,fp16,50,50"', "r.csv:4: the row is not split at ','"),
        ("remark," + HEADER + "ok;a;fp16;50;50", "r.csv:2: the row is not split at ','"),
        (CLEAN + "a,,,50", "r.csv:4: the row needs both"),
        ("a,fp16,50,50\n" + CLEAN, "r.csv:1: this row stands above the header"),
        (CLEAN + "model_name,model_type,best(ms),avg(ms)", "r.csv:4: this header differs"),
        ("model_name,model_type,avg(ms),avg(ms)\na,fp16,1,2", r"r.csv:1: the header has avg\(ms\) twice"),
        pytest.param(HEADER + "a" * 200_000, "r.csv:2: not valid CSV", id="long cell"),
    ],
)
def test_a_doubtful_sheet_is_refused_with_the_line(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text('019.,;e-"\0 ٣²', max_size=8), max_size=4))
def test_any_cells_give_numbers_or_a_message_with_the_place(cells):
    try:
        run = parse(HEADER + "".join(f'm{at},fp16,"{cell}",1\n' for at, cell in enumerate(cells)))
    except InputError as error:
        assert str(error).startswith("r.csv:")
    else:
        assert all(isinstance(time, float) for time in run.measured.values())
