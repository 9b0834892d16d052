"""Decoded text is cleaned by other rules, such as that no space stands before a full stop."""

from dataclasses import dataclass, replace

from tokparity.builtin.decoder import Rules
from tokparity.report.notation import show
from tokparity.twin.design import Design
from tokparity.twin.deviation import Deviation


@dataclass(frozen=True)
class Cleaning(Deviation):
    kind = "cleaning"

    rules: Rules
    """All that it has."""

    def edit(self, design: Design) -> Design:
        return replace(design, cleaning=self.rules)

    def sentence(self) -> str:
        if not self.rules:
            return "decoded text keeps the spaces before punctuation, which the model's tokenizer takes out"
        if all(old.replace(" ", "") == new for old, new in self.rules):
            places = ", ".join(show(old) for old, _ in self.rules)
            return f"decoding takes the spaces out of exactly these: {places}"
        return "decoding replaces " + ", ".join(f"{show(old)} with {show(new)}" for old, new in self.rules)
