"""A check that is added in one file and one row is run, weighed, accepted and reported with no other edit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tokparity
from support import ROOT

CHECK = """
from tokparity.checks.check import RuntimeCheck, answered
from tokparity.checks.visit import Stored
from tokparity.core.answers import EncodeOptions
from tokparity.core.cases import Origin, Shard
from tokparity.core.differences import Difference


class Indent(RuntimeCheck):
    name, operation = "indent", "encode"
    is_optional = is_high = True
    harm = "indented code gets wrong ids"

    def shards(self, reference, suite, seed):
        yield Shard("indented code", 0.2, only=self.name, inputs=["\\tpass", "  pass"], origin=Origin(sample=True))

    def observe(self, visit):
        texts = visit.shard.inputs
        answers = visit.client.encode(texts, EncodeOptions())
        visit.count(self.name, answers)
        for text, expected, answer in zip(texts, visit.reference.encode(texts), answers):
            if answer != expected:
                line = answered(Difference(check=self.name, text=text, expected=expected), answer)
                visit.stored.append(Stored(line, None, visit.shard.origin))
"""
SESSION = """
import json, sys
from tokparity.cli import main
print(json.dumps([main(arguments) for arguments in json.loads(sys.argv[1])]), file=sys.stderr)
"""


def test_a_new_check_needs_one_file_and_one_row(small, tmp_path):
    checks = shutil.copytree(Path(tokparity.__file__).parent, tmp_path / "source/tokparity") / "checks"
    (checks / "indent.py").write_text(CHECK)
    rows = (checks / "registry.py").read_text().replace("Stream(),", "Stream(), Indent(),")
    (checks / "registry.py").write_text(rows.replace("\n_ALL:", "from tokparity.checks.indent import Indent\n_ALL:"))

    def check(fault, *more):
        return ["check", str(small / "gpt2"), "--impl", f"python:faulty:{fault}", "--checks", "indent", *more]

    reports = {kind: tmp_path / f"r.{kind}" for kind in ("json", "xml", "md", "html")}
    known = ("--known", str(tmp_path / "known.toml"))
    commands = [
        check("DropsTabs", "--severity", "high", *(f"--report={path}" for path in reports.values())),
        ["accept", str(reports["json"]), *known],
        *(check(fault, *known) for fault in ("DropsTabs", "TabsAsSpaces", "Right")),
    ]
    env = os.environ | {"PYTHONPATH": str(tmp_path / "source")}
    session = [sys.executable, "-c", SESSION, json.dumps(commands)]
    done = subprocess.run(session, env=env, cwd=ROOT / "tests", capture_output=True, text=True, check=True)

    assert json.loads(done.stderr.splitlines()[-1]) == [1, 0, 0, 1, 1]
    (run,) = json.loads(reports["json"].read_text())["runs"]
    assert [(found["check"], found["severity"]) for found in run["findings"]] == [("indent", "high")]
    assert "Indented code gets wrong ids" in run["verdict"]
    assert "FIXED  indent text='\\tpass'" in done.stdout
    for text in (done.stdout, reports["xml"].read_text(), reports["md"].read_text()):
        assert "ERROR  indent text='\\tpass'" in text
    assert "The runtime fails the indent check" in reports["html"].read_text()
