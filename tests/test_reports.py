import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import recipes
import tokparity
from support import ROOT
from tokparity import Report
from tokparity.core.notation import shell_command
from tokparity.decide.known_file import read_known, write_known

NASTY = "</script><img src=x onerror=alert(1)>`|```]]>\x1b[31m\0\u202eשלום"


@pytest.fixture(scope="module")
def saved(tmp_path_factory, small):
    """Two reports: a failing run whose smallest example is `NASTY`, and a passing one."""
    folder = tmp_path_factory.mktemp("reports")
    model = recipes.byte_level(folder / "<b>m", lambda tokenizer: tokenizer.add_tokens([NASTY]))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT / "tests")
        failing = tokparity.check(model, impl="python:faulty:DropsTabs", suite="none", texts=["a\tb"])
    finding = failing.runs[0].findings[0]
    finding.text, finding.cause, finding.token_texts["197"] = NASTY, NASTY, NASTY
    failing.runs[0].differences[0].text = NASTY
    (folder / "a.json").write_text(failing.to_json())
    (folder / "b.json").write_text(tokparity.check(small / "bert", checks="metadata").to_json())
    return folder


def rendered(cli, saved, name):
    assert cli("report", saved / "a.json", saved / "b.json", "-o", saved / name).code == 0
    return saved / name


def test_json_has_the_contracts_fields_and_reads_back_whole(saved):
    data = json.loads((saved / "a.json").read_text())
    (run,), (finding,) = data["runs"], data["runs"][0]["findings"]
    assert data["schema"] == 1
    assert "changes" not in data
    assert {"tokparity", "transformers", "tokenizers"} <= data["versions"].keys()
    assert {"model", "revision", "reference", "gguf", "vocab_hash", "impl", "impl_version", "error"} <= run.keys()
    assert run["checks"]["encode"] == {"status": "fail", "differences": 1, "reason": None}
    assert {"token_id", "key", "ids", "signal", "add_special", "parse_special", "signature", "known"} <= finding.keys()
    assert Report.read(saved / "a.json").to_json() == (saved / "a.json").read_text()


def test_files_of_each_released_format_version_still_open(tmp_path):
    formats = ROOT / "fixtures/formats"
    assert Report.read(formats / "report-1.json").runs[0].findings[0].text == "\t"
    for path in formats.glob("known-*.toml"):
        write_known(tmp_path / path.name, known := read_known(path))
        again = read_known(tmp_path / path.name)
        assert {owner: sorted(map(repr, its.entries)) for owner, its in again.items()} == {
            owner: sorted(map(repr, its.entries)) for owner, its in known.items()
        }
    assert (tmp_path / "known-2.toml").read_text("utf-8") == (formats / "known-2.toml").read_text("utf-8")
    assert tokparity.load_tokenizer(formats / "extensions-1.gguf").encode("AB <x> c") == [0, 1, 5, 6, 4]


@pytest.mark.parametrize("content", ["", "[]", '{"schema": 2}', '{"schema": 1, "runs": [{}]}'])
def test_a_bad_report_is_refused(cli, tmp_path, content):
    (tmp_path / "r.json").write_text(content)
    assert cli("report", tmp_path / "r.json", "-o", tmp_path / "r.md").code == 2


def test_junit_is_well_formed_whatever_the_texts_hold(cli, saved):
    root = ElementTree.parse(rendered(cli, saved, "r.xml")).getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["11", "1", "0"]
    assert root.find(".//testcase[@name='encode']/failure").text.startswith(f"ERROR  encode text={NASTY!r}")


def test_markdown_keeps_text_as_text(cli, saved):
    html = MarkdownIt("commonmark").enable("table").render(rendered(cli, saved, "r.md").read_text())
    allowed = {
        "h2",
        "h3",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "pre",
        "code",
        "strong",
        "details",
        "summary",
    }
    assert set(re.findall(r"<(\w+)", html)) <= allowed
    assert html.partition("</table>")[0].count("<tr>") == 3
    assert "Hugging Face: [700, 197]" in html


def test_a_command_reaches_the_shell_as_it_was_meant():
    words = ["a b", "$(x)'\"", "\x1b\n'\\é"]
    printed = subprocess.check_output(["bash", "-c", shell_command(["printf", "%s|", *words])])
    assert printed.decode().split("|")[:-1] == words


def test_the_page_in_a_browser(cli, saved):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium")
    from playwright.sync_api import expect, sync_playwright

    address, seen = rendered(cli, saved, "r.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: seen.append(request.url))
        page.on("dialog", seen.append)
        page.on("pageerror", seen.append)
        page.goto(address)
        expect(page.locator(".expected .differs .chip")).to_contain_text("</script><img␣src=x")
        assert page.locator("img, b").count() == 0
        page.get_by_role("button", name="Copy").first.click()
        assert "tokparity explain" in page.evaluate("String(getSelection())")
        page.get_by_label("implementation").uncheck()
        expect(page.locator(".finding")).to_be_hidden()
        page.get_by_role("link", name="parity").click()
        expect(page.locator("section:visible")).to_contain_text("No differences.")
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    assert seen == [address]
