"""The manual's links lead somewhere, its commands parse, and its generated list of them is current."""

import re
import runpy
import shlex

import pytest

from support import ROOT
from tokparity.cli.parser import build_parser

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def commands(page):
    """The arguments of each command in a block, in a `sh -c`, or in backticks. A bare name is no command."""
    text = page.read_text("utf-8")
    blocks = "".join(re.findall(r"(?ms)^```(?:sh|console)\n(.*?)^```", text))
    return [
        *re.findall(r"(?m)^(?:\$ )?tokparity (.*)", blocks),
        *re.findall(r"(?m); tokparity (.*)'$", blocks),
        *re.findall(r"`tokparity ([a-z]+ [^`]+)`", prose(page)),
    ]


@each_page
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_every_page_that_the_code_names_exists():
    sources = [path for folder in ("harness", "scripts", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_command_parses():
    found = [command for page in PAGES for command in commands(page)]
    assert found
    for command in found:
        try:
            build_parser().parse_args(shlex.split(command, comments=True))
        except SystemExit:
            pytest.fail(f"tokparity {command}")


def test_the_page_of_commands_is_current():
    page = runpy.run_path(ROOT / "scripts/generate_commands_page.py")["page"]()
    assert (ROOT / "docs/commands.md").read_text("utf-8") == page, "run `make tables`"
