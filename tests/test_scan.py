"""`scan`, from the stores and a mock of the hub to each file's line."""

import base64
import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from huggingface_hub import constants

import cases
import tokparity
from homes import fill_all_but_ollama, into_ollama, put, snapshot
from hubs import serving, use_hub
from support import edited, tiny_llama, with_rows, with_tensor
from tokparity.sources import candidates, catalogue
from tokparity.tasks.scan import survey
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header
from tokparity.vocab.write import write_copy

pytestmark = pytest.mark.usefixtures("quickly", "faulty")

OWN, PARENT = "general.source.huggingface.repository", "general.base_model.0.repo_url"
PAGE = "https://huggingface.co/o/r"
NO_BOS = {keys.ADD_BOS: False}


def lost_merges(merges):
    return merges[::2]


@pytest.fixture
def file(good, tmp_path):
    def make(name, values=None, family="gpt2", **general):
        (tmp_path / "files").mkdir(exist_ok=True)
        source = edited(good(family), tmp_path / "edited", values or {})
        return with_tensor(
            source, tmp_path / "files" / name, more={k: Field(Kind.STRING, v) for k, v in general.items()}
        )

    return make


@pytest.fixture
def scan(cli, tmp_path):
    def run(*arguments):
        done = cli("scan", *arguments, "--report", tmp_path / "scan.json")
        report = tokparity.Report.read(tmp_path / "scan.json")
        assert report.exit_code == done.code
        starts = [line.split()[0] for line in done.out.splitlines()[:-2] if not line.startswith(" ")]
        assert starts == [file.status for file in report.files]
        return done.code, report.files

    return run


def statuses(files):
    return {Path(file.name).name: file.status for file in files}


def test_each_file_gets_its_status_and_the_worst_come_first(hub, file, scan, tmp_path):
    file("a-sound", **{OWN: "o/r"})
    file("b-no-bos", NO_BOS, **{OWN: "o/r"})
    file("c-fine-tune", NO_BOS, **{PARENT: PAGE})
    file("d-same-as-parent", **{PARENT: PAGE})
    file("e-parent-shows-it", {keys.MERGES: lambda merges: merges[::-1]}, **{PARENT: PAGE})
    file("f-nameless")
    file("g-nameless-merges", {keys.MERGES: lost_merges})
    file("h-another-model", family="bert", **{OWN: "o/r"})
    file("i-gone", **{OWN: "o/gone"})
    code, files = scan(tmp_path / "files")
    assert code == 1
    assert "".join(Path(one.name).name[0] for one in files) == "begcfhiad"
    assert [one.status for one in files] == [*["faulty"] * 3, *["unsure"] * 4, *["sound"] * 2]
    assert [Path(one.name).name[0] for one in files if one.model] == ["b", "a", "d"]
    for one in files[3:7]:
        assert one.reason.startswith("No fault found.")
        assert "o/" not in one.reason
    assert (scan(tmp_path / "files/a-sound")[0], scan(tmp_path / "files/f-nameless")[0]) == (0, 2)


def test_the_advised_repair_makes_the_file_sound(hub, file, scan, cli, tmp_path, monkeypatch):
    _, (row,) = scan(file("it's.gguf", NO_BOS, **{OWN: "o/r"}))
    hub.refs[hub.refs["main"]] = hub.refs["main"]
    monkeypatch.chdir(tmp_path)
    assert cli(*shlex.split(row.commands[0])[1:]).code == 0
    assert scan("it-s-fixed.gguf")[0] == 0


def test_a_file_that_is_not_whole_is_faulty_with_no_model(hub, good, scan, tmp_path):
    folder, whole = tmp_path / "files", tiny_llama(good("gpt2"), tmp_path / "whole").read_bytes()
    put(folder / "page.gguf", "<html>")
    put(folder / "empty.gguf", "")
    (folder / "header.gguf").write_bytes(whole[:900])
    (folder / "tensors.gguf").write_bytes(whole[:-900])
    with_rows(good("gpt2"), folder / "rows.gguf", 2).with_suffix(".whole").unlink()
    with_tensor(good("gpt2"), folder / "m-00001-of-00002.gguf", more={"split.count": Field(Kind.UINT16, 2)})
    write_copy(folder / "mmproj.gguf", {"general.architecture": Field(Kind.STRING, "clip")})
    write_copy(folder / "pictures.gguf", {"general.architecture": Field(Kind.STRING, "flux")})
    code, files = scan(folder)
    assert code == 1
    assert [one.status for one in files] == ["faulty"] * 6
    assert all(one.action.startswith(("Download", "Convert")) for one in files)
    assert [one.status for one in scan(folder / "pictures.gguf")[1]] == ["unsure"]
    assert hub.asked == []


def test_nothing_found_or_a_place_unread_is_no_pass(hub, file, scan, cli):
    assert scan() == (2, [])
    assert "no model's GGUF was found in " in cli("scan").err
    assert scan(file("m", **{OWN: "o/r"}), "no/such/folder")[0] == 2


def test_the_stores_are_left_as_they_were_and_equal_tokenizers_are_checked_once(hub, file, scan, monkeypatch):
    runs, audit = [], survey.audit_file
    monkeypatch.setattr(survey, "audit_file", lambda *given: runs.append(1) or audit(*given))
    gguf = file("m", **{OWN: "o/r"})
    fill_all_but_ollama(hub.home, gguf)
    put(hub.home / ".cache/huggingface/hub/models--o--r/refs/main", "c" * 40)
    before = snapshot(hub.home)
    first = scan()
    assert (first[0], len(first[1]), len(runs), snapshot(hub.home)) == (0, 5, 1, before)
    assert (scan(), len(runs)) == (first, 1)
    shutil.copy(file("n", NO_BOS, **{OWN: "o/r"}), hub.home / ".local/share/nomic.ai/GPT4All/m.Q4_0.gguf")
    assert (scan()[1][0].name, len(runs)) == ("m.Q4_0.gguf", 2)


def test_a_model_that_has_changed_on_the_hub_is_checked_anew(hub, file, scan, tmp_path):
    gguf = file("m", **{OWN: "o/r"})
    assert scan(gguf)[0] == 0
    hub.push({path.name: path for path in cases.assistant(tmp_path / "other")[0].iterdir()})
    assert scan(gguf)[0] != 0


def test_a_model_of_ollama_s_gets_the_steps_that_import_a_copy(hub, file, scan):
    store = hub.home / ".ollama/models"
    into_ollama(store, "a:8b", file("a", NO_BOS, **{OWN: "o/r"}))
    blob = into_ollama(store, "b:8b", file("b"))
    blob.write_bytes(blob.read_bytes()[:500])
    _, (repaired, cut) = scan()
    assert "tokparity fix ollama://a:8b --model o/r@" in repaired.action
    assert "ollama create a:8b-fixed" in repaired.commands
    assert cut.action == f"Delete {blob}, then run: ollama pull b:8b"


@pytest.mark.parametrize(
    ("repo", "card", "own"),
    [
        ("q/anything", {"base_model": "o/M", "base_model_relation": "quantized"}, [True]),
        ("q/M-GGUF", {"base_model": ["o/M"]}, [True]),
        ("q/o_m-i1-Q4_K_M-GGUF", {"base_model": "o/M"}, [True]),
        ("q/M-Pirate-GGUF", {"base_model": "o/M"}, [False]),
        ("q/M-GGUF", {"base_model": "o/M", "base_model_relation": "finetune"}, [False]),
        ("q/M-GGUF", {"base_model": ["o/M", "o/N"], "base_model_relation": "quantized"}, [False]),
        ("q/M-GGUF", {"base_model": "../M"}, []),
        ("q/M-GGUF", {}, []),
    ],
)
def test_a_card_names_the_file_s_own_model_only_for_a_quantisation(monkeypatch, repo, card, own):
    monkeypatch.setattr(candidates, "card_of", lambda _: card)
    assert [one.is_own for one in candidates.on_the_card(repo)] == own


@pytest.mark.parametrize("place", ["hf://q", "hf://q/r-GGUF"])
def test_a_publisher_s_uploads_are_read_by_ranges_and_named_by_their_card(hub, good, scan, cli, tmp_path, place):
    gguf = with_tensor(edited(good("gpt2"), tmp_path / "e", NO_BOS), tmp_path / "a.gguf", data=bytes(5_000_000))
    hub.others["q/r-GGUF"] = hub.push({"a.gguf": gguf}, ref="uploads")
    hub.cards["q/r-GGUF"] = {"base_model": "o/r"}
    code, (row,) = scan(place)
    assert code == 1
    assert (row.name, row.store, row.model) == ("q/r-GGUF/a.gguf", "hub", "o/r")
    assert row.action.startswith("Download the file, then repair a copy: tokparity fix a.gguf")
    assert hub.sent < 500_000
    assert "inferred from the card of q/r-GGUF" in cli("check", "--gguf", "hf://q/r-GGUF/a.gguf").out


def test_a_gated_model_is_unsure_and_the_hub_s_limit_ends_all_requests(hub, file, scan, tmp_path):
    hub.refusals += [(403, {"X_Error_Code": "GatedRepo"})] * 9
    _, (row,) = scan(file("a", **{OWN: "o/r"}))
    assert row.status == "unsure"
    assert "gated" in row.reason
    hub.refusals[:], hub.asked[:] = [(429, {"Retry_After": 3600})] * 9, []
    file("b", **{OWN: "o/second"})
    _, files = scan(tmp_path / "files")
    assert [(one.status, "limits requests" in one.reason) for one in files] == [("unsure", True)] * 2
    assert len(hub.asked) == 1


def test_offline_sends_nothing_and_reads_the_user_s_cache(hub, file, scan, cli, monkeypatch):
    gguf = file("m", **{OWN: "o/r"})
    assert cli("check", "--gguf", gguf).code == 0
    hub.asked.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fill_all_but_ollama(hub.home, file("nameless"))
    assert (scan(gguf)[0], scan()[0], scan("hf://q")[0], hub.asked) == (0, 2, 2, [])


def test_a_model_from_the_catalogue_speaks_for_little_unless_it_agrees(
    hub, file, good, scan, cli, tmp_path, monkeypatch
):
    vocab = Vocab.read(good("gpt2"))
    rows = [catalogue.KnownVocabulary("R", ["o/r"], len(vocab.tokens), [vocab.get(keys.PRE)])]
    for module in (catalogue, candidates):
        monkeypatch.setattr(module, "catalogue", lambda: rows)
    by_name = file("a", **{"general.name": "r"})
    file("b", NO_BOS)
    file("c", {keys.MERGES: lambda merges: merges[::-1]})
    assert statuses(scan(tmp_path / "files")[1]) == {"a": "sound", "b": "unsure", "c": "faulty"}
    done = cli("check", "--gguf", by_name)
    assert (done.code, "o/r was only guessed" in done.err) == (2, True)


def test_a_runtime_s_faults_are_told_only_if_it_is_named_and_leave_the_status(hub, file, scan):
    code, (row,) = scan(file("m", **{OWN: "o/r"}), "--impl", "python:faulty:DropsTabs")
    assert (code, "python:faulty:DropsTabs differs in 1 way" in row.reason) == (0, True)


def test_a_link_to_ollama_s_file_is_listed_only_if_it_is_faulty_there_alone(hub, file, scan):
    (hub.home / ".lmstudio/models").mkdir(parents=True)
    for name, values in {"fine": {}, "unread": {keys.CHAT_TEMPLATE: "{% if %}"}}.items():
        blob = into_ollama(hub.home / ".ollama/models", f"{name}:8b", file(name, values))
        (hub.home / f".lmstudio/models/{name}.gguf").symlink_to(blob)
    assert statuses(scan()[1]) == {"unread.gguf": "faulty", "fine:8b": "unsure", "unread:8b": "unsure"}


def test_ctrl_c_lists_what_is_known_and_what_is_left(hub, file, cli, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(survey, "audit_file", interrupt)
    file("a", {keys.MERGES: lost_merges})
    file("b", **{OWN: "o/r"})
    done = cli("scan", tmp_path / "files")
    assert done.code == 130
    assert [line.split()[0] for line in done.out.splitlines()[:-2] if line[0] != " "] == ["faulty", "unsure"]


@pytest.mark.parametrize(("answer", "status"), [(404, "faulty"), (500, "unsure"), (429, "unsure")])
def test_a_shard_that_cannot_be_reached_is_no_fault(good, scan, tmp_path, monkeypatch, answer, status):
    first = with_tensor(good("gpt2"), tmp_path / "m", more={"split.count": Field(Kind.UINT16, 2)})
    with serving({"/m-00001": first.read_bytes(), "/m-00002": answer}) as server:
        use_hub(monkeypatch, server.url, tmp_path)
        assert [one.status for one in scan(f"{server.url}/m-00001-of-00002.gguf")[1]] == [status]


@pytest.fixture
def reports(hub, file, cli, tmp_path):
    file("<img src=x onerror=alert(1)>`|\x1b.gguf", NO_BOS, **{OWN: "o/r"})
    file("sound", **{OWN: "o/r"})
    file("unsure")
    paths = {suffix: tmp_path / f"r.{suffix}" for suffix in ("json", "xml", "md", "html")}
    done = cli("scan", tmp_path / "files", "no/such", *(word for path in paths.values() for word in ("--report", path)))
    assert "\x1b" not in done.out
    return paths


def test_each_format_has_every_file_and_a_saved_report_renders_alike(reports, cli, tmp_path):
    suite = ElementTree.parse(reports["xml"]).getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert [line.split()[1] for line in reports["md"].read_text().splitlines()[4:]] == [
        *("**faulty**", "**unsure**", "**sound**", "Not")
    ]
    assert list(json.loads(reports["json"].read_text())["files"][0]) == [
        *("path", "name", "store", "status", "model", "reason", "action", "commands", "rules")
    ]
    for suffix in ("json", "xml", "md", "html"):
        assert cli("report", reports["json"], "-o", tmp_path / f"again.{suffix}").code == 0
        assert (tmp_path / f"again.{suffix}").read_text() == reports[suffix].read_text()


def test_the_page_in_a_browser(reports):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import expect, sync_playwright

    address, seen = reports["html"].as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: seen.append(request.url))
        page.on("dialog", seen.append)
        page.goto(address)
        expect(page.locator(".status")).to_have_text(["faulty", "unsure", "sound"])
        expect(page.get_by_role("rowheader").first).to_contain_text("<img src=x")
        page.locator("code").first.click()
        assert page.evaluate("String(getSelection())").startswith("tokparity fix ")
        assert page.locator("img").count() == 0
    assert seen == [address]


def test_ollama_s_charsmap_in_base64_is_read(hub, good, scan, tmp_path):
    fields = dict(read_header(good("t5")).fields)
    letters = tuple(base64.b64encode(fields[keys.CHARSMAP].value).decode())
    write_copy(tmp_path / "m", fields | {keys.CHARSMAP: Field(Kind.ARRAY, letters, Kind.STRING)})
    into_ollama(hub.home / ".ollama/models", "embed:latest", tmp_path / "m")
    (row,) = scan()[1]
    assert row.reason.startswith("No fault found. Its text")


def test_a_language_model_that_has_lost_its_tokenizer_is_faulty(hub, good, scan, tmp_path):
    fields = read_header(tiny_llama(good("gpt2"), tmp_path / "whole")).fields
    write_copy(tmp_path / "m.gguf", {key: field for key, field in fields.items() if not key.startswith("tokenizer.")})
    assert [one.status for one in scan(tmp_path / "m.gguf")[1]] == ["faulty"]


def test_a_fault_of_ours_on_one_file_leaves_the_others_their_lines(hub, file, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "audit_file", lambda *_: 1 / 0)
    file("a", {keys.MERGES: lost_merges})
    file("b", **{OWN: "o/r"})
    assert statuses(scan(tmp_path / "files")[1]) == {"a": "faulty", "b": "unsure"}
