from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzgen.errors import InputError
from fuzzgen.latency_judge.results import read_run
from fuzzgen.latency_judge.run import Metric
from fuzzgen.latency_judge.table.layout import TableOptions

HEADER = "model_name,model_type,avg(ms),best(ms)\n"
CLEAN = HEADER + "net,fp16,1234.5,1200\n'=1+1,symi8,0.25,0.2\n"


@pytest.fixture(autouse=True, scope="module")
def in_an_empty_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("sheets"))
        yield


def parse(text, metric=None, **options):
    Path("r.csv").write_text(text, encoding="utf-8")
    return read_run(Path("r.csv"), metric, TableOptions(**options))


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


@pytest.mark.parametrize(
    ("text", "name", "unit"),
    [
        ("name,latency\ngemm,0.25\nsum,12\n", "latency", None),
        ("gemm\t0.25\nsum\t12\n", None, None),
        ("gemm;0,25\nsum;12\n", None, None),
        ("Timings\n\ngemm,pass,0.25\nsum,pass,12\n", None, None),
        (",latency_us\ngemm,0.25\nsum,12\n", "latency", "us"),
        (",Kernel,M,timeMs,TFLOPS\n0,gemm,64,0.25,9\n1,sum,64,12,1\n", "time", "ms"),
        ("layer,mean,Duration [\xb5s]\ngemm,7,0.25\nsum,7,12\n", "duration", "us"),
        ("算子名称,耗时\uff08微秒\uff09\ngemm,0.25\nsum,12\n", "耗时", "us"),
        ("| case | cycles |\n| --- | ---: |\n| gemm | 0.25 |\n| sum | 12 |\n", "cycles", None),
        ("OP Type,Count,Total Time(us),Avg Time(us)\ngemm,4,1,0.25\nsum,2,24,12\n", "avg time", "us"),
        ("# by Li, on Monday\nname,latency\n,us\ngemm,0.25\n# again, later\nsum,12\nTotal,12.25\n", "latency", "us"),
        ("name,latency\ngemm,250 us\nsum,0.012s\n", "latency", "ms"),
        ("name,latency(s)\ngemm,250ms\nsum,12\n", "latency", "s"),
        ("name,real_time,cpu_time,time_unit\ngemm,250000,1,ns\nsum,12,1,ms\n", "real time", "ms"),
        ("id;name;Start Time(us);time(us)\n1;gemm;17831.689;0.25\n2;sum;1;12\nTotal;;;12.25", "time", "us"),
        ("gemm\t\x1b[32mPASS\x1b[0m\t0.25\nsum\tPASS\t12\n", None, None),
        ("name,result,latency\ngemm,3.5,0.25\nsum,4,12\n", "latency", None),
    ],
)
def test_obvious_columns_are_found_in_any_table(text, name, unit):
    run = parse(text)
    assert (run.measured, run.metric, run.failures) == ({"gemm": 0.25, "sum": 12}, Metric(name, unit), {})


def test_other_columns_are_named_by_title_or_number():
    text = "layer,M,cost (p50),cost (p99),host\ngemm,64,1,2,a\ngemm,128,3,4,b\n"
    assert parse(text, "Cost (p99)", name_columns=["layer", "m"]).measured == {"gemm/64": 2, "gemm/128": 4}
    assert parse(text.partition("\n")[2], "3", name_columns=["5"]).measured == {"a": 1, "b": 3}
    with pytest.raises(InputError, match="--metric cost fits several columns"):
        parse(text, "cost", name_columns=["host"])
    with pytest.raises(InputError, match=r"--name-column lair: there is no such column\. The columns are 1 'layer'"):
        parse(text, name_columns=["lair"])


@pytest.mark.parametrize("title", ["TFLOPS", "fps", "copy (GB/s)", "tokens/s", "bytes_per_second", "吞吐量"])
def test_a_rate_is_refused_because_a_loss_would_look_like_a_gain(title):
    with pytest.raises(InputError, match="is a rate"):
        parse(f"name,{title}\na,1\n", title)


def test_a_total_that_is_more_than_the_sum_and_ops_named_like_summaries_are_cases():
    assert list(parse("name,latency\na,1\nb,1\ntotal,2.5\n").measured) == ["a", "b", "total"]
    assert list(parse("name,shape,latency\nadd,,1\nmul,8,1\nmean,,1\n").measured) == ["add", "mul/8", "mean"]


@pytest.mark.parametrize(
    "text",
    [
        "a\tpass\t2.5\nb\tfail\t0.1\n",
        "name,latency\na,2.5\nb,fail\n",
        "name,status,latency,accuracy\na,ok,2.5,PASS\nb,ok,0.1,fail\n",
    ],
)
def test_a_row_that_failed_has_no_latency(text):
    run = parse(text)
    assert (run.measured, run.failures) == ({"a": 2.5}, {"b": "fail"})


@pytest.mark.parametrize("text", ["a\tpass\nb\tfail\n", "a\tpass\t-\nb\tfail\t-\n", "case,status\na,pass\nb,fail\n"])
def test_a_table_may_have_only_statuses(text):
    run = parse(text)
    assert (run.measured, run.passed, run.failures) == ({}, {"a"}, {"b": "fail"})


def test_times_that_start_far_down_are_found():
    assert parse("".join(f"m{at}\tpass\t-\n" for at in range(500)) + "z\tpass\t7\n").measured["z"] == 7


def test_the_launches_of_a_trace_count_by_their_mean_for_each_shape():
    header = "Task ID,Op Name,OP Type,Task Start Time(us),Task Duration(us),Task Wait Time(us),Input Shapes\n"
    launches = [("8,8", 1), ("8,8", 1), ("8,8", 100), ("8,8", "N/A"), ("64,64", 5)]
    run = parse(header + "".join(f'1,mm,MatMul,17.5\t,{time},9,"""{shape}"""\n' for shape, time in launches))
    assert (run.measured, run.launches) == ({"mm/8,8": 34, "mm/64,64": 5}, {"mm/8,8": 3, "mm/64,64": 1})
    assert run.metric == Metric("task duration", "us")


def test_other_repeats_count_by_their_mean_when_that_is_asked_for():
    assert parse("name,latency\na,1\na,1\na,7\n", average_repeats=True).measured == {"a": 3}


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
        ("It ran.\nThat is all, it says.", "not a results file"),
        ("a,b\n1,2", "r.csv:1: which column names the cases. Give --name-column. The columns are 1 'a', 2 'b'"),
        (HEADER + 'a,fp16,"1,234",1', "r.csv:2: 1,234 may mean 1.234 or 1234"),
        (HEADER + "a,fp16,1,5,1,2", "r.csv:2: more cells"),
        (HEADER + ",fp16,1,1", "r.csv:2: the row has no name in column 1"),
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
        ("a,fp16,50,50\n" + CLEAN, "r.csv:1: this row stands above the header"),
        (CLEAN + "model_name,model_type,best(ms),avg(ms)", "r.csv:4: this header differs"),
        ("model_name,model_type,avg(ms),avg(ms)\na,fp16,1,2", r"r.csv:1: the header has avg\(ms\) twice"),
        (HEADER + "a,fp16,5,5\nb,fp16,12", "r.csv:3: the file ends in the middle of this row"),
        ("name,latency\na,1\nb;0.5\n", "r.csv:3: the row is not split"),
        ("a\tpass\t1\nb    pass    2.5\n", "r.csv:2: the row is not split"),
        ("name,latency,remark\na,950,\nb,1,234.5,\n", "r.csv:3: more cells than the other rows"),
        ("name,latency\na,1\nb,ok\n", "r.csv:3: 'ok' is not a time"),
        ("name,latency\na,1 ms\nb,2\n", "r.csv:3: '2' has no unit"),
        ("name,cycles(cycles)\na,1 ms\n", "r.csv:2: '1 ms' has ms, which cannot be read as cycles"),
        ("name,latency(us)\n,ms\na,1\n", "r.csv:2: this row says ms, but the header says us"),
        ("name,latency\na,1\nunit,ms\nb,1\n", "r.csv:3: 'ms' is not a time"),
        ("name,status,latency\na,pass,1\nb,segv,0.1\n", "r.csv:3: is the status 'segv' a pass"),
        ("name,tflops\na,1\n", "r.csv:1: which column holds the latency. Give --metric"),
        ("name,avg(GB/s)\na,1\n", "which column holds the latency"),
        ("name,Start Time(us)\na,1\n", "which column holds the latency"),
        ("name,time,cost\na,1767225600,1\n", "which column holds the latency"),
        ("name,old_ms,new_ms\na,1,2\n", "which column holds the latency"),
        ("name,status,cost\na,pass,12 ticks\n", "which column holds the latency"),
        ("a\t64\t0.5\n", "which column holds the latency"),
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
