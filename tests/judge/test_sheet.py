from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgen.errors import InputError
from fuzzgen.judge.run import Metric
from fuzzgen.judge.sheet import parse_sheet

HEADER = "model_name,model_type,avg(ms),best(ms)\n"
CLEAN = HEADER + "net,fp16,1234.5,1200\n'=1+1,symi8,0.25,0.2\n"


def parse(text, metric=None):
    return parse_sheet(text, Path("r.csv"), metric)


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
    ],
)
def test_a_sheet_reads_like_the_clean_file_however_it_was_saved(text):
    assert parse(text).measured == {"net/fp16": 1234.5, "=1+1/symi8": 0.25}


def test_the_best_time_can_be_chosen():
    run = parse(CLEAN, "best")
    assert (run.measured["net/fp16"], run.metric) == (1200, Metric("best", "ms"))
    with pytest.raises(InputError, match="Choose from: avg, best"):
        parse(CLEAN, "worst")


@pytest.mark.parametrize(("other", "expected"), [("0.5", 1234), ('"0,5"', 1.234)])
def test_the_other_rows_say_what_a_comma_means(other, expected):
    assert parse(HEADER + f'a,fp16,"1,234",1\nb,fp16,{other},1').measured["a/fp16"] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2", "no header model_name"),
        ("model_name,model_type,avg(us)\n", r"r.csv:1: the header has no column avg\(ms\)"),
        (HEADER + 'a,fp16,"1,234",1', "r.csv:2: 1,234 may mean 1.234 or 1234"),
        (HEADER + "a,fp16,1,5,1,2", "r.csv:2: more cells"),
        (HEADER + ",fp16,1,1", "r.csv:2: the row needs both"),
        (HEADER + "a,,1,1", "r.csv:2: the row needs both"),
        (CLEAN + "net,fp16,1,1", "r.csv:4: 'net/fp16' is also on line 2"),
        (CLEAN + "a,fp16,12-May,1", "r.csv:4: '12-may' is not a time"),
        (CLEAN + 'a,fp16,"0,5",1', "r.csv:4: '0,5' is not a time"),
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
