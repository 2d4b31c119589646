"""The server and its client, with a mock in place of the compiler."""

import json
import multiprocessing
import os
import signal
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from fuzzgen import __version__
from fuzzgen.cli import main
from fuzzgen.errors import InputError, NothingMeasured
from fuzzgen.generate.emit.module import module_text
from fuzzgen.ir.serial import to_json
from fuzzgen.run.outcome import Outcome
from fuzzgen.run.probes import elementwise_probe
from fuzzgen.run.remote import client, server, worker
from fuzzgen.run.remote.protocol import MAX_MESSAGE, TOKEN_VARIABLE, Code, Request, read_token
from fuzzgen.run.remote.rpc import Address
from fuzzgen.targets import registry
from fuzzgen.targets.driver import Verdict
from tests.mock_server import reply, serving

TOKEN = "0123456789abcdef"
PL, CANN = registry.TARGETS["pl"], registry.TARGETS["cann"]
PROGRAM = elementwise_probe(PL, "add")
CASE = to_json(PROGRAM.case)


class MockRunner:
    """Does what the case's name says, and otherwise passes with the module's text as the message."""

    def check(self, job, options):
        if options.platform:
            raise NothingMeasured("there is no assembler")
        if job.name == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        while job.name.startswith("/") and not Path(job.name).exists():
            time.sleep(0.01)
        return Outcome(Verdict.MISMATCH, "wrong") if job.name == "wrong" else Outcome(Verdict.PASS, message=job.source)

    def located(self, job, options, outcome):
        return replace(outcome, stage="some pass")


def evaluate_or_hang(data, place, real=worker.program_from_json):
    if isinstance(data, dict) and data.get("label") == "endless":
        time.sleep(60)
    return real(data, place)


@contextmanager
def started(queue=4, verify_seconds=60):
    context = multiprocessing.get_context("fork")
    addresses = context.Queue()

    def run():
        server.runner_for = worker.runner_for = lambda _: MockRunner()
        server.installed_version = lambda: "9.9"
        worker.program_from_json, worker.VERIFY_SECONDS = evaluate_or_hang, verify_seconds
        server.serve("pl", server.Settings(Address("127.0.0.1", 0), TOKEN, 1, queue, 600), addresses.put)

    process = context.Process(target=run)
    process.start()
    try:
        yield addresses.get(timeout=60)
    finally:
        process.terminate()
        process.join()


@pytest.fixture(scope="module")
def address():
    with started() as bound:
        yield bound


@pytest.fixture(autouse=True)
def client_without_a_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    monkeypatch.setattr(registry, "installed", lambda: None)


def link_to(address, token=TOKEN, **options):
    return connect(address.url, additional_headers={"Authorization": f"Bearer {token}"}, proxy=None, **options)


def request(case=CASE, method="check", **fields):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": [{"case": case, "timeout": 9, **fields}]})


def ask(link, message):
    link.send(message)
    return json.loads(link.recv(60))


def run(address, *arguments, name="case", program=PROGRAM, edit=str):
    Path(f"test_{name}.py").write_text(edit(module_text(program, "")))
    return CliRunner().invoke(main, ["run", ".", "--host", str(address), "--output", "out.json", *arguments])


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("{", Code.NOT_JSON),
        (b"{}", Code.NOT_JSON),
        ("[" * 100_000, Code.NOT_JSON),
        ("[]", Code.BAD_REQUEST),
        ('{"id": [], "method": "hello"}', Code.BAD_REQUEST),
        (request(method="exec"), Code.NO_METHOD),
        ('{"id": 1, "method": "check", "params": {}}', Code.BAD_PARAMS),
        (request(text="import os"), Code.BAD_PARAMS),
        (request(timeout=float("nan")), Code.BAD_PARAMS),
        (request(" " * (MAX_MESSAGE // 2 + 1)), Code.BAD_PARAMS),
        (request(timeout=601), Code.BAD_OPTIONS),
        (request(module_text(PROGRAM, "")), Code.BAD_CASE),
        (request(CASE.replace('"v2"', '"v2; print(1)"')), Code.BAD_CASE),
        (request(CASE.replace('"op":"add"', '"op":"__import__"')), Code.BAD_CASE),
        (request(CASE.replace('"normal"', '"print(1)"')), Code.BAD_CASE),
        (request(CASE.replace('"a2a3"', '"a2a3\\"; print(1) #"')), Code.BAD_CASE),
        (request(CASE.replace("[16,32]", "[1000000,1000000]")), Code.BAD_CASE),
        (request(to_json(elementwise_probe(CANN, "add").case)), Code.BAD_CASE),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_bad_request_is_refused_and_the_server_goes_on(address, message, code):
    with link_to(address) as link:
        assert ask(link, message)["error"]["code"] == code
        assert ask(link, request())["result"]["verdict"] == "pass"


def test_the_free_text_of_a_case_stays_text(address):
    text = '"""\n\rraise SystemExit # \\'
    with link_to(address) as link:
        lowered = ask(link, request(to_json(replace(PROGRAM.case, label=text, description=text))))["result"]["message"]
    assert not any(line.lstrip().startswith("raise") for line in lowered.splitlines())
    assert f"DESCRIPTION = {text!a}" in lowered


def test_an_oversized_message_ends_only_its_own_connection(address):
    with link_to(address) as other, link_to(address) as link:
        with pytest.raises(ConnectionClosedError):
            ask(link, " " * (MAX_MESSAGE + 1))
        assert "result" in ask(other, request())


def test_a_case_that_takes_too_long_to_verify_is_refused():
    with started(verify_seconds=0.1) as address, link_to(address) as link:
        assert "within the server's limits" in ask(link, request('{"label": "endless"}'))["error"]["message"]


@pytest.mark.parametrize(("options", "status"), [({"origin": "http://127.0.0.1"}, 403), ({"token": "wrong"}, 401)])
def test_a_browser_or_a_wrong_token_cannot_connect(address, options, status):
    with pytest.raises(InvalidStatus, match=str(status)), link_to(address, **options):
        pass


def test_connections_are_limited():
    with started() as address, ExitStack() as links, pytest.raises(InvalidStatus, match="503"):
        for _ in range(30):
            links.enter_context(link_to(address))


def test_a_full_queue_refuses_and_the_client_waits_its_turn(tmp_path):
    gate = tmp_path / "gate"
    with started(queue=0) as address, link_to(address) as first, link_to(address) as second:
        first.send(request(name=str(gate)))
        ask(second, request(method="hello"))
        assert ask(second, request())["error"]["code"] == Code.BUSY
        with mock.patch.object(client, "time", monotonic=time.monotonic, sleep=lambda _: gate.touch()):
            assert run(address).exit_code == 0
        assert gate.exists() and "result" in json.loads(first.recv(60))


def test_a_killed_worker_is_replaced(address):
    result = run(address, name="kill")
    assert result.exit_code == 3 and "a worker was killed" in result.output
    with link_to(address) as link:
        assert "result" in ask(link, request())


def test_only_a_loopback_address_goes_without_a_token():
    for host in ("127.0.0.1", "::1", "localhost"):
        server.Settings(Address(host, 1), None, 1, 1, 1)
    for host in ("0.0.0.0", "::", "board.invalid"):
        server.Settings(Address(host, 1), TOKEN, 1, 1, 1)
        with pytest.raises(InputError, match="needs a token"):
            server.Settings(Address(host, 1), None, 1, 1, 1)


def test_a_port_in_use_is_named(address):
    with pytest.raises(InputError, match=f"cannot listen on {address}"):
        server.serve("pl", server.Settings(address, None, 1, 1, 1), print)


def test_a_token_file_is_read_as_an_editor_saves_it_and_a_weak_one_is_refused():
    file = Path("token")
    file.write_text(f"{TOKEN[::-1]}\r\n", encoding="utf-8-sig")
    assert read_token(file) == TOKEN[::-1]
    for text in ("", "short", f"{TOKEN}\n{TOKEN}"):
        file.write_text(text)
        with pytest.raises(InputError, match="16 to 512"):
            read_token(file)


def test_the_results_name_the_servers_compiler_and_the_stage(address):
    assert run(address, name="wrong").exit_code == 1
    results = json.loads(Path("out.json").read_text())
    assert (results["compiler"], results["cases"]["wrong"]["stage"]) == ("9.9", "some pass")


def test_an_edited_module_is_refused_but_a_comment_is_no_edit(address):
    result = run(address, edit=lambda text: text.replace("pl.add", "pl.sub"))
    assert result.exit_code == 2 and "test_case.py: the module was edited" in result.output
    assert not Path("out.json").exists()
    assert run(address, edit=lambda text: text + "# a note\n").exit_code == 0


def test_what_stops_every_case_ends_the_run_with_its_cause(address, monkeypatch):
    results = [
        (run(address, "--platform", "a5"), 3, "there is no assembler"),
        (run(address, "--timeout", "601"), 2, "at most 600 s"),
        (run(address, program=elementwise_probe(CANN, "add")), 3, "need the cann compiler"),
    ]
    monkeypatch.delenv(TOKEN_VARIABLE)
    for result, status, cause in [*results, (run(address), 3, "wants a token")]:
        assert result.exit_code == status and cause in result.output


GREETING = {"fuzzgen": __version__, "target": "pl", "compiler": "1", "jobs": 1, "queue": 0}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (7, "does not answer as"),
        (GREETING | {"fuzzgen": "0"}, "one version on both"),
        (GREETING, "not an outcome"),
        (GREETING | {"queue": 10**400}, "does not answer as"),
    ],
)
def test_another_kind_of_server_is_named(answer, cause):
    with serving(lambda link, call: reply(link, call, result=answer)) as other:
        result = run(other.address)
    assert result.exit_code == 3 and cause in result.output


def timed(*samples):
    return {"verdict": "pass", "latency": {"metric": "m", "unit": "s", "deterministic": False, "samples": samples}}


@pytest.mark.parametrize(
    ("check", "locate", "cause"),
    [
        (None, None, "not an outcome"),
        ({"verdict": "fine"}, None, "not an outcome: verdict"),
        ({"verdict": "crash", "message": 5}, None, "not an outcome: message"),
        ({"verdict": "pass", "passes": [1]}, None, "not an outcome: passes"),
        (timed("fast"), None, "not an outcome: latency.samples[0]"),
        (timed(), None, "samples are not times"),
        (timed(float("nan")), None, "samples are not times"),
        (timed(1e308, 1e308), None, "samples are not times"),
        ({"verdict": "mismatch"}, {"stage": 1}, "not a stage"),
    ],
)
def test_an_odd_reply_ends_the_run_with_its_cause(check, locate, cause):
    answers = {"hello": GREETING, "check": check, "locate": locate}
    with serving(lambda link, call: reply(link, call, result=answers[call["method"]])) as other:
        result = run(other.address)
    assert result.exit_code == 3 and cause in result.output


def test_a_server_that_cannot_start_a_child_does_not_blame_the_case(monkeypatch):
    monkeypatch.setattr(worker, "isolated", mock.Mock(side_effect=NothingMeasured("the disk is full")))
    with pytest.raises(worker.Refusal) as raised:
        worker.perform("check", Request(case=CASE, timeout=9.0), "pl")
    assert (raised.value.code, raised.value.message) == (Code.CANNOT_RUN, "the disk is full")
