"""The table of blame, row by row."""

import pytest

from tokparity.diagnose.blame import Evidence, Gives, blame

RIGHT, SAME, OTHER, NOTHING = Gives
KEY = ("tokenizer.ggml.pre",)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (Evidence(SAME, RIGHT, repeats=False, view="tokenizers", curing_keys=KEY), "implementation"),
        (Evidence(RIGHT, RIGHT, in_the_file=True), "file"),
        (Evidence(RIGHT, RIGHT, view="sentencepiece"), "reference"),
        (Evidence(SAME, RIGHT, view="sentencepiece", curing_keys=KEY), "reference"),
        (Evidence(RIGHT, RIGHT), "implementation"),
        (Evidence(RIGHT, RIGHT, runtime_is_cured=True), "implementation"),
        (Evidence(SAME, RIGHT, curing_keys=KEY, runtime_is_cured=True), "file"),
        (Evidence(SAME, RIGHT, curing_keys=KEY, runtime_is_cured=None), "file"),
        (Evidence(SAME, RIGHT, curing_keys=KEY, runtime_is_cured=False), "implementation"),
        (Evidence(SAME, SAME, extensions_cure=True), "format"),
        (Evidence(OTHER, OTHER, extensions_cure=True), "implementation"),
        (Evidence(OTHER, RIGHT, curing_keys=KEY), "implementation"),
        (Evidence(OTHER, OTHER), "implementation"),
        (Evidence(NOTHING, RIGHT, runtime_is_cured=True), "file"),
        (Evidence(NOTHING, RIGHT, runtime_is_cured=False), "implementation"),
        (Evidence(NOTHING, RIGHT, runtime_is_cured=None), "unknown"),
        (Evidence(SAME, SAME), "unknown"),
        (Evidence(SAME, NOTHING), "unknown"),
        (Evidence(NOTHING, NOTHING), "unknown"),
    ],
)
def test_the_first_row_that_holds_decides(evidence, expected):
    assert blame(evidence) == expected
