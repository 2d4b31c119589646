import base64
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from fuzzgen.cli import main
from fuzzgen.hardware.bench.table import HEADER
from fuzzgen.latency_judge.results import read_run
from tests.hardware.bench.mock_board import Board, add_model
from tests.mock_server import serving

MODELS = Path("models_test")
CSV = Path("results.csv")


@pytest.fixture(autouse=True)
def beside_an_old_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FUZZGEN_HOST", raising=False)
    CSV.write_text("old")


@pytest.fixture
def board(beside_an_old_csv, monkeypatch):
    board = Board()
    with serving(board) as server:
        monkeypatch.setenv("FUZZGEN_HOST", server.address)
        yield board


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *arguments], catch_exceptions=False)


def test_each_quantisation_is_deleted_loaded_run_and_written_over_one_link(board):
    add_model(MODELS, "net", fp16="1 2 6", asymu8="0.5 0.25 0.75")
    result = bench()
    assert (result.exit_code, result.output) == (0, "2 of 2 timed, in results.csv\n")
    assert CSV.read_text() == "model_name,model_type,avg(ms),best(ms)\nnet,asymu8,0.5,0.25\nnet,fp16,3,1\n"
    methods = [request["method"] for request in board.requests]
    assert methods == ["delete_model", "add_model", *["fuzzgen_model"] * 3] * 2
    assert [len(base64.b64decode(data)) for data in board.requests[-1]["params"]] == [48, 4, 2]
    assert len(board.links) == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("refused", "model_add_failed"), ("hangs", "no reply"), ("crashes", "dropped"), ("nonsense", "no time")],
)
def test_a_model_that_fails_is_reported_and_the_rest_go_on(board, fault, cause):
    add_model(MODELS, "a", fp16=fault)
    add_model(MODELS, "b", fp16="2")
    result = bench("--runs", "1", "--timeout", "1")
    assert result.exit_code == 1
    assert "failed: a fp16" in result.output and cause in result.output
    assert CSV.read_text() == HEADER + "b,fp16,2,2\n"


def test_a_folder_that_lacks_a_file_is_reported_and_the_rest_go_on(board):
    add_model(MODELS, "a")
    (add_model(MODELS, "b", fp16="1") / "b_inputmeta.yml").unlink()
    add_model(MODELS, "c", fp16="2")
    result = bench("--runs", "1")
    assert result.exit_code == 1
    assert "no *.nb" in result.output and "no *inputmeta*.yml" in result.output
    assert CSV.read_text() == HEADER + "c,fp16,2,2\n"


def test_a_board_that_restarts_gets_the_model_again(board):
    add_model(MODELS, "net", fp16="1 restarts 4")
    assert bench().exit_code == 0
    assert (CSV.read_text(), len(board.links)) == (HEADER + "net,fp16,4,1\n", 2)


def test_a_board_that_goes_away_leaves_the_finished_rows():
    add_model(MODELS, "net", asymu8="1", symi8="1", fp16="1")
    board = Board()

    def answer(link, request):
        if request["id"] <= 3:
            return board(link, request)
        server.socket.shutdown(socket.SHUT_RDWR)
        return link.close()

    with serving(answer) as server:
        result = bench("--host", server.address, "--runs", "1")
    assert (result.exit_code, result.output.count("not timed: cannot connect")) == (1, 2)
    assert CSV.read_text() == HEADER + "net,asymu8,1,1\n"


def test_a_model_that_cannot_be_deleted_is_not_timed_under_the_next_name(board):
    add_model(MODELS, "net", asymu8="1", fp16="2")
    Path("profile.yaml").write_text("delete_method: remove")
    result = bench("--runs", "1", "--profile", "profile.yaml")
    assert (result.exit_code, "Set delete_method" in result.output) == (1, True)


def test_the_printed_profile_is_a_profile_and_can_turn_deleting_off(board):
    add_model(MODELS, "net", fp16="1")
    Path("profile.yaml").write_text(bench("--show-profile").output.replace("delete_model", "null"))
    assert bench("--runs", "1", "--profile", "profile.yaml").exit_code == 0
    assert board.requests[0]["method"] == "add_model"


def test_a_large_model_arrives_whole(board):
    add_model(MODELS, "net", fp16=" " * (8 << 20) + "5")
    assert bench("--runs", "1").exit_code == 0
    assert CSV.read_text() == HEADER + "net,fp16,5,5\n"


def test_the_old_csv_stays_until_the_board_has_answered():
    add_model(MODELS, "net", fp16="refused")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert bench("--host", f"127.0.0.1:{closed.getsockname()[1]}").exit_code == 3
    with serving(lambda link, request: None) as silent:
        assert bench("--host", silent.address, "--timeout", "0.5").exit_code == 1
    assert CSV.read_text() == "old"
    with serving(Board()) as refusing:
        assert bench("--host", refusing.address).exit_code == 1
    assert CSV.read_text() == HEADER


def test_a_name_like_a_formula_stays_text_and_the_judge_reads_it_back(board):
    for name in ["=1+1", 'a,"b"']:
        add_model(MODELS, name, fp16="2")
    bench("--runs", "1")
    assert CSV.read_text() == HEADER + '\'=1+1,fp16,2,2\n"a,""b""",fp16,2,2\n'
    assert read_run(CSV).measured == {"=1+1/fp16": 2, 'a,"b"/fp16': 2}


def test_a_kill_half_way_leaves_every_finished_row(board):
    add_model(MODELS, "net", asymu8="1", symi8="2", fp16="hangs")
    with subprocess.Popen([sys.executable, "-m", "fuzzgen", "bench", "--runs", "1"]) as process:
        reached = board.stuck.wait(60)
        process.kill()
    assert reached
    assert CSV.read_text() == HEADER + "net,asymu8,1,1\nnet,symi8,2,2\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--host", ""], "name the board"),
        (["--timeout", "nan"], "above 0"),
        (["--models_dir", "gone"], "gone: no model in it"),
        (["--output_csv", "results.csv/x.csv"], "cannot write it"),
    ],
)
def test_bad_usage_is_exit_2_and_keeps_the_old_csv(board, arguments, cause):
    add_model(MODELS, "net", fp16="1 1 1")
    result = bench(*arguments)
    assert (result.exit_code, cause in result.output, CSV.read_text()) == (2, True, "old")


def test_the_csv_can_be_a_link_or_a_pipe(board):
    add_model(MODELS, "net", asymu8="1", fp16="2")
    rows = HEADER + "net,asymu8,1,1\nnet,fp16,2,2\n"
    Path("link").symlink_to(CSV)
    bench("--runs", "1", "--output_csv", "link")
    assert Path("link").is_symlink() and CSV.read_text() == rows
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        bench("--runs", "1", "--output_csv", "pipe")
        assert pipe.read() == rows
