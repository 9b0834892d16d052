"""Chats, stops and streams in the real library and server."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest
import requests

import cases
import tokparity
from support import at, edited, tiny_llama
from tokparity.core.chats import Chat, says
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import resolve
from tokparity.runtimes.watchdog import guarded_by
from tokparity.vocab import TokenType, keys

NEWEST = "llama.cpp@9222"
NEW = ("metadata", "chat", "stop", "stream")
PLAIN = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}<over>{% endfor %}"
EOT = keys.OTHER_STOPS[0]


def checked(model, gguf=None, impl=NEWEST, checks=NEW):
    (run,) = tokparity.check(model, gguf=gguf, impl=impl, checks=checks).runs
    return run


@pytest.mark.usefixtures("few_texts")
def test_two_stop_tokens(cli, data, tmp_path):
    model, gguf = data / "cases/two-stop-tokens/model", data / "cases/two-stop-tokens/file.gguf"
    done = cli("check", model, "--gguf", gguf, "--impl", NEWEST, "--severity", "high")
    assert (done.code, "ERROR  stop id=1 token='<over>' expected=True result=False" in done.errors) == (1, True)
    assert cli("fix", gguf, "--model", model, "-o", tmp_path / "f", "--key", "eos_token_id").code == 0
    assert checked(model, tmp_path / "f").findings == []


@pytest.mark.usefixtures("few_texts")
def test_converting_again_is_not_advised_where_the_right_key_would_spoil_chats(small, good, tmp_path):
    gguf = edited(good("gpt2"), tmp_path / "f", {keys.ADD_BOS: False})
    assert checked(small / "gpt2", gguf, checks="metadata").action.startswith("The repair would spoil")


def test_trimming_template_with_bos(data):
    run = checked(data / "cases/trimming-template-with-bos/model", data / "cases/trimming-template-with-bos/file.gguf")
    first = run.differences[0]
    assert (first.messages, len(first.expected), len(first.result)) == ([says("user", "a\u3000")], 9, 12)
    assert [(f.blame, f.deviation["way"]) for f in run.findings] == [("implementation", "ASCII trim")]
    assert any("two BOS" in warning for warning in run.warnings)


@pytest.mark.parametrize(
    ("values", "key", "check"),
    [
        ({keys.CHAT_TEMPLATE: PLAIN.replace(": ", ":")}, keys.CHAT_TEMPLATE, "chat"),
        ({keys.CHAT_TEMPLATE: None}, keys.CHAT_TEMPLATE, "chat"),
        ({keys.CHAT_TEMPLATE: "{% for %}"}, keys.CHAT_TEMPLATE, "chat"),
        ({EOT: 3}, EOT, "stop"),
        ({keys.OTHER_STOPS[1]: 70}, keys.OTHER_STOPS[1], "stop"),
        ({keys.TOKEN_TYPE: at(261, TokenType.CONTROL)}, keys.TOKEN_TYPE, "stream"),
    ],
    ids=["stale", "missing", "unreadable", "end of turn", "ordinary stop", "word as control"],
)
def test_a_planted_fault_is_one_finding(tmp_path, values, key, check):
    (finding,) = checked(*cases.assistant(tmp_path, values, PLAIN)).findings
    assert (finding.blame, finding.keys, check in finding.checks, finding.repair is not None) == (
        "file",
        [key],
        True,
        True,
    )


def test_dates_and_named_templates_are_no_difference(tmp_path):
    named = {
        "default": "{{ bos_token }}{{ strftime_now('%d %b %H:%M:%S') }}" + cases.TURNS,
        "rag": PLAIN + "{{ date_string }}",
    }
    run = checked(*cases.assistant(tmp_path, template=[{"name": n, "template": t} for n, t in named.items()]))
    assert (run.findings, run.unchecked) == ([], [])


def test_the_server_adds_a_bos_that_the_template_does_not_write(tmp_path):
    (finding,) = checked(*cases.assistant(tmp_path, template=cases.TURNS)).findings
    assert (finding.severity, finding.deviation["way"], finding.result) == ("high", "special added once", [2, 1])


@pytest.mark.parametrize("template", [cases.ASSISTANT, cases.TURNS], ids=["with BOS", "without"])
def test_the_route_gives_as_many_ids_as_a_completion_is_prompted_with(server, tmp_path, template):
    _, gguf = cases.assistant(tmp_path, template=template)
    url = server(9222, tiny_llama(gguf, tmp_path / "m.gguf"), "-ub", "16")  # A larger batch would call BLAS.
    chats = [Chat([says("user", "a\u3000<over>")]), Chat([says("system", "é"), says("user", " b ")])]
    with Client(resolve(NEWEST), gguf) as client:
        ours = client.chat([chat.parts for chat in chats])
    bodies = ({"messages": chat.messages, "max_tokens": 1, "logit_bias": [[70, 99]]} for chat in chats)
    used = [requests.post(f"{url}/v1/chat/completions", json=body, timeout=60).json()["usage"] for body in bodies]
    assert list(map(len, ours)) == [usage["prompt_tokens"] for usage in used]


def test_a_build_without_a_server_says_that_chat_does_not_apply(cli, build, tmp_path):
    (tmp_path / "lib").mkdir()
    for library in (build(9222) / "lib").iterdir():
        (tmp_path / "lib" / library.name).symlink_to(library)
    model, _ = cases.assistant(tmp_path)
    done = cli("check", model, "--impl", f"llama.cpp:{tmp_path}", "--suite", "none", "--text", "a")
    assert (done.code, "the chat check does not apply: this build has no llama-server" in done.out) == (0, True)


@pytest.mark.sweep
def test_an_old_build_is_asked_too(tmp_path):
    run = checked(*cases.assistant(tmp_path, template=PLAIN), impl="llama.cpp@5649")
    assert {"chat", "stop", "stream"} <= set(run.ran)


def test_a_router_is_sent_the_model_that_has_the_file(cli, server, tmp_path):
    model, gguf = cases.assistant(tmp_path, template=PLAIN)
    right = tiny_llama(gguf, tmp_path / "models/right.gguf")
    tiny_llama(edited(gguf, tmp_path / "v", {keys.CHAT_TEMPLATE: cases.TURNS}), tmp_path / "models/other.gguf")
    impl = f"server:{server(9222, None, '--models-dir', tmp_path / 'models', '--offline')}"
    run = checked(model, right, impl, "chat")
    assert (run.error, run.findings, any("continues a last assistant" in w for w in run.warnings)) == (None, [], True)
    assert "?model=NAME" in checked(model, gguf, impl, "chat").error
    assert checked(model, gguf, f"{impl}?model=right", "chat").status == "pass"


def test_a_server_that_is_loading_is_waited_for(cli, small, good):
    asked = []

    class Loading(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(503 if len(asked) < 5 else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"tokens": [7]}).encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Loading) as mock:
        threading.Thread(target=mock.serve_forever).start()
        done = cli(
            "tokenize", good("gpt2"), "a", "--impl", f"server:http://127.0.0.1:{mock.server_port}", "--format", "ids"
        )
        mock.shutdown()
    assert (done.code, done.out) == (0, "[7]\n")


@pytest.mark.parametrize("ending", ["interrupt", "kill", "kill the workers"])
def test_no_server_and_no_stand_in_outlives_a_run(build, tmp_path, ending):
    (model, _), scratch = cases.trimming_template_with_bos(tmp_path), tmp_path / "scratch"
    scratch.mkdir()
    command = [
        sys.executable,
        "-m",
        "tokparity",
        "check",
        model,
        "--checks",
        "chat",
        "--impl",
        f"llama.cpp:{build(9222)}",
    ]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(scratch)}, stdout=subprocess.DEVNULL) as run:
        servers = []
        guarded = set()
        # A watchdog starts a moment after its server, and a SIGKILL within that moment does leave the server running.
        while not servers or not guarded.issuperset(-one.pid for one in servers):
            assert run.poll() is None
            time.sleep(0.02)
            family = [
                one.as_dict(["name", "cmdline"]) | {"it": one}
                for one in psutil.Process(run.pid).children(True)
                if one.is_running()
            ]
            servers = [one["it"] for one in family if one["name"] == "llama-server"]
            guarded = {guarded_by(one["cmdline"] or []) for one in family}
        for worker in [one.parent() for one in servers] if ending == "kill the workers" else ():
            worker.kill()
        run.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGKILL)
    _, alive = psutil.wait_procs(servers, timeout=5)
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
    assert [path for path in scratch.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("smollm2", []),
        pytest.param("llama3", ["ASCII trim"], marks=pytest.mark.sweep),
        pytest.param("qwen3", ["JSON numbers", "retyped", "step", "stop", "token"], marks=pytest.mark.sweep),
        pytest.param("gemma3", ["ASCII trim", "added as stored", "stop", "token"], marks=pytest.mark.sweep),
    ],
)
def test_real_models(model, name, found):
    ours, theirs = tokparity.check(model(name), impl=["builtin", NEWEST], checks=NEW).runs
    findings = theirs.every_finding
    assert (ours.status, {f.blame for f in findings} <= {"implementation"}) == ("pass", True)
    ways = {"rendering", "decoding"}
    assert sorted(f.deviation["way" if f.deviation["kind"] in ways else "kind"] for f in findings) == found
