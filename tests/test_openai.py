"""`--impl openai:URL`, against a mock of such a server on loopback."""

import json

import pytest

import chat_cases
from agents import HI, corpus, tool
from hubs import Handler, serving
from support import only_run, reference
from tokparity.core.answers import EncodeOptions
from tokparity.core.chats import Chat
from tokparity.reference.chats import chat_ids
from tokparity.runtimes import openai_api

pytestmark = pytest.mark.usefixtures("fewest_inputs", "short_sample", "short_search")

TEMPLATE = "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}" + chat_cases.TURNS
KEY = "sk-not-a-real-key"


class Completions(Handler):
    """Answers with the model's own ids or their count, after `server.edit` has changed the request."""

    def do_GET(self):
        self.server.tokens.append(self.headers.get("Authorization"))
        self.answer(200, json.dumps({"data": [{"id": name} for name in self.server.models]}).encode())

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.tokens.append(self.headers.get("Authorization"))
        if self.path == "/v1/chat/completions":
            server.completions += 1
            if server.completions in server.hangs_up_on:
                self.close_connection = True
                return None
            if trouble := server.trouble(server.completions):
                return self.answer(trouble[0], trouble[1], **trouble[2])
            told = {"usage": {"prompt_tokens": len(self.chat_ids(server.edit(body)))}}
        elif self.path == "/v1/tokenize" and server.shows_ids:
            told = {
                "tokens": self.chat_ids(server.edit_chat(body))
                if "messages" in body
                else self.text_ids(server.edit(body))
            }
        else:
            return self.answer(404)
        return self.answer(200, json.dumps(told).encode())

    def chat_ids(self, body):
        self.server.bodies.append(body)
        chat = Chat(body["messages"], body.get("tools"), reasoning_effort=body.get("reasoning_effort"))
        return chat_ids(self.server.reference, [chat.parts])[0]

    def text_ids(self, body):
        return self.server.reference.encode([body["prompt"]], EncodeOptions(body.get("add_special_tokens", True)))[0]


@pytest.fixture
def server(tmp_path):
    model, _ = chat_cases.chat_model(tmp_path, chat_template=TEMPLATE)
    with serving({}, handler=Completions) as mock:
        vars(mock).update(model=model, reference=reference(model), models=["m"], shows_ids=False, completions=0)
        vars(mock).update(edit=lambda body: body, trouble=lambda number: None, hangs_up_on=())
        vars(mock).update(edit_chat=lambda body: body, bodies=[])
        yield mock


@pytest.fixture
def check(cli, server, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKPARITY_API_KEY", KEY)

    def run(*more, query=""):
        done = cli(
            "check", server.model, "--impl", f"openai:{server.url}{query}", "--report", tmp_path / "r.json", *more
        )
        assert KEY not in done.out + done.err + (tmp_path / "r.json").read_text()
        return done, only_run(tmp_path / "r.json")

    return run


def test_equal_counts_pass_and_are_not_called_right_ids(server, check):
    done, run = check()
    assert done.code == 0
    assert "equal counts" in run["verdict"]
    assert "right ids" not in run["verdict"]
    assert "sending up to" in done.err
    assert set(server.tokens) == {f"Bearer {KEY}"}
    assert check("--checks", "encode")[0].code == 2


def without_strict(body):
    for one in body.get("tools", ()):
        one["function"].pop("strict", None)
    return body


def without_the_system_message(body):
    return body | {"messages": [one for one in body["messages"] if one["role"] != "system"]}


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (without_strict, "leaves `strict` out"),
        (without_the_system_message, "a system message"),
        (lambda body: body | {"tools": None}, "with tools"),
        (
            lambda body: body | {"messages": [{"role": "system", "content": "Hi"}, *body["messages"]]},
            "a plain question",
        ),
    ],
)
def test_another_count_names_the_part_of_the_request(server, check, cli, tmp_path, edit, named):
    server.edit = edit
    reports = [word for suffix in ("md", "html", "xml") for word in ("--report", tmp_path / f"r.{suffix}")]
    done, run = check(*reports)
    assert done.code == 1
    (finding,) = run["findings"]
    assert named in finding["cause"]
    assert cli("accept", tmp_path / "r.json", "--known", tmp_path / "known.toml").code == 0
    assert check("--known", tmp_path / "known.toml")[0].code == 0
    server.edit = lambda body: body
    assert "FIXED" in check("--known", tmp_path / "known.toml")[0].out


def test_ids_are_compared_where_the_server_shows_them(server, check):
    server.shows_ids = True
    assert "Chats get the right ids" in check()[1]["verdict"]
    server.edit = lambda body: body | {"prompt": body["prompt"].replace("\t", "")}
    done, run = check("--checks", "encode", "--suite", "none", "--text", "a\tb")
    assert done.code == 1
    assert run["findings"][0]["proven"]
    assert server.completions == 0


LOGGED = {"messages": HI, "tools": [tool("a"), tool("b")]}


def as_sglang(body):
    choice = body.get("tool_choice")
    if isinstance(choice, dict):
        return body | {"tools": [one for one in body["tools"] if one["function"]["name"] == choice["function"]["name"]]}
    return body | {"tools": None} if choice == "none" else body


@pytest.mark.parametrize("shows_ids", [False, True])
@pytest.mark.parametrize("edit", [dict, as_sglang])
def test_tool_choice_is_sent_and_may_narrow_the_tools(server, check, tmp_path, shows_ids, edit):
    vars(server).update(shows_ids=shows_ids, edit=edit, edit_chat=edit)
    choices = ["none", "required", {"type": "function", "function": {"name": "b"}}]
    path = corpus(tmp_path, *(LOGGED | {"tool_choice": choice} for choice in choices))
    done, run = check("--checks", "chat", "--suite", "none", "--corpus", path)
    assert done.code == 0
    assert [body["tool_choice"] for body in server.bodies if "tool_choice" in body] == choices
    assert "tool_choice" not in str(run["warnings"])


@pytest.mark.parametrize("shows_ids", [False, True])
def test_tools_that_may_be_called_must_stay(server, check, tmp_path, shows_ids):
    def edit(body):
        return body | {"tools": None}

    vars(server).update(shows_ids=shows_ids, edit=edit, edit_chat=edit)
    path = corpus(tmp_path, LOGGED | {"tool_choice": "required"})
    assert check("--checks", "chat", "--suite", "none", "--corpus", path)[0].code == 1


@pytest.mark.parametrize("shows_ids", [False, True])
def test_a_server_that_ignores_reasoning_effort_is_found(server, check, tmp_path, shows_ids):
    template = "{{ reasoning_effort | default('') }}" + chat_cases.TURNS
    model, _ = chat_cases.chat_model(tmp_path / "thinker", chat_template=template)
    vars(server).update(model=model, reference=reference(model), shows_ids=shows_ids)
    given = "--checks", "chat", "--suite", "none", "--corpus", corpus(tmp_path, LOGGED | {"reasoning_effort": "low"})
    assert check(*given)[0].code == 0
    assert not any("chat_template_kwargs" in body for body in server.bodies)
    server.edit = server.edit_chat = lambda body: body | {"reasoning_effort": None}
    (finding,) = check(*given)[1]["findings"]
    assert finding["proven"]
    assert "`reasoning_effort`" in finding["cause"]


def test_a_429_is_waited_for_and_one_500_is_tried_again(server, check):
    server.trouble = {2: (429, b"", {"Retry_After": 1}), 5: (500, b"oops", {})}.get
    assert check()[0].code == 0


@pytest.mark.parametrize(("requests", "code"), [((3,), 0), (range(3, 1000), 2)])
def test_a_closed_connection_is_tried_once_more(server, check, requests, code):
    server.hangs_up_on = requests
    done, run = check()
    assert (done.code, run["findings"]) == (code, [])


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ((429, b"", {"Retry_After": 3600}), "limits requests"),
        ((500, f"bad key {KEY}".encode(), {}), "HTTP 500"),
        ((200, b"{}", {}), "usage.prompt_tokens"),
        ((401, b"", {}), "TOKPARITY_API_KEY"),
    ],
)
@pytest.mark.parametrize("first", [1, 4])
def test_a_server_that_breaks_down_is_no_pass_and_no_finding(server, check, trouble, said, first):
    server.trouble = lambda number: trouble if number >= first else None
    done, run = check()
    assert done.code == 2
    assert said in run["error"]
    assert run["findings"] == []


def test_a_redirect_is_not_followed(server, check):
    with serving({}, handler=Completions) as other:
        server.trouble = lambda _: (307, b"", {"Location": f"{other.url}/v1/chat/completions"})
        done, run = check()
        assert other.tokens == []
    assert done.code == 2
    assert "redirects" in run["error"]


def test_one_of_several_models_must_be_named(server, check):
    server.models = ["m", "n"]
    assert "?model=NAME" in check()[1]["error"]
    assert check(query="?model=n")[0].code == 0


def test_too_many_requests_are_refused_before_they_are_sent(server, check):
    done, run = check("--max-requests", "20")
    assert done.code == 2
    assert "--max-requests" in run["error"]
    assert server.completions == 1
    server.tokens.clear()
    assert check("--max-requests", "2")[0].code == 2
    assert len(server.tokens) == 2


@pytest.mark.parametrize(
    ("url", "limit"), [("http://localhost:1", None), ("http://[::1]", None), ("https://api.example.com/v1", 1000)]
)
def test_only_another_machine_has_a_limit_by_default(url, limit):
    assert openai_api.request_limit(url, None) == limit


def test_a_training_set_is_compared_up_to_its_last_answer(server, check, tmp_path):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    (tmp_path / "train.jsonl").write_text(json.dumps({"messages": turns}))
    for server.shows_ids in (False, True):
        done, run = check("--corpus", tmp_path / "train.jsonl", "--checks", "chat", "--suite", "none")
        assert done.code == 0
        assert any("before the last answer" in line for line in run["notes"] + run["warnings"])
