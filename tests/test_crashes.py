"""Which inputs that kill a runtime count as one fault."""

from types import SimpleNamespace

import pytest

from tokparity.core.answers import EncodeOptions, Failure
from tokparity.core.cases import Case, Seen
from tokparity.diagnose.crashes import Crashes


@pytest.mark.parametrize(
    ("kind", "later", "shrunk"),
    [
        ("timeout", "b" * 300, ["a" * 100, "b" * 100]),
        ("timeout", "b" * 300 + "!", ["a" * 100, "!"]),
        ("timeout", "1" * 300, ["a" * 100, "1" * 100]),
        ("timeout", "b" * 50 + "!", ["a" * 100, "!"]),
        ("crash", "b" * 300, ["a" * 100, "b" * 100]),
    ],
)
def test_an_input_that_holds_no_earlier_one_is_shrunk_by_itself(kind, later, shrunk):
    def ask(cases):
        return [Failure(kind) if len(case.given) >= 100 or "!" in case.given else [1] for case in cases]

    crashes = Crashes(SimpleNamespace(spec="llama.cpp@9222", ask=ask), ours_runs=True)
    for text in ("a" * 300, later):
        crashes.tag_of(Seen(Case("encode", text, EncodeOptions()), Failure(kind)))
    assert [core.case.given for core, _ in crashes.cores] == shrunk
