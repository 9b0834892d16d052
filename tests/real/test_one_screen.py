"""The report on a real file in a real llama.cpp fits one screen."""

import pytest

from support import only_run
from terminals import in_a_terminal, rows_taken


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["qwen3", "gptoss"])
def test_a_failing_check_fits_45_rows_of_120_columns(model, data, tmp_path, name):
    gguf = data / f"upstream-conversions/ggml-vocab-{name}.gguf"
    flags = ("--gguf", gguf, "--impl", "llama.cpp@9222", "--report", tmp_path / "r.json")
    code, lines = in_a_terminal("check", model(name), *flags)
    findings = only_run(tmp_path / "r.json")["findings"]
    examples = [line for line in lines if line.lstrip().startswith("ERROR  ")]
    assert code == 1
    assert rows_taken(lines) <= 45, "\n".join(lines)
    assert lines[-1].startswith("FAIL: ")
    assert len(examples) == sum(finding["severity"] != "low" for finding in findings)
    assert len(findings[0]["everyday"]["text"]) >= 4
    assert repr(findings[0]["everyday"]["text"]) in examples[0]
