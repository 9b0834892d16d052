"""Write harness/tokparity/tokenizer/builtin/unicode_properties.json: each code point's script, block and Unicode age.

The data is the Unicode Character Database's, read through `unicodedataplus`. It only names sets of
characters in findings, and known-difference files hold those names, so a value must never lose a member.
"""

import itertools
import json
from pathlib import Path

import unicodedataplus

PROPERTIES = Path(__file__).parents[1] / "harness/tokparity/tokenizer/builtin/unicode_properties.json"
NONE = ("Unknown", "No_Block", "Unassigned")


def spans(value_of):
    found = {}
    for value, run in itertools.groupby(range(0x110000), lambda point: value_of(chr(point))):
        points = list(run)
        if value not in NONE:
            span = f"{points[0]:X}" if len(points) == 1 else f"{points[0]:X}-{points[-1]:X}"
            found.setdefault(value, []).append(span)
    return {value: " ".join(parts) for value, parts in found.items()}


def generate():
    ages = sorted(spans(unicodedataplus.age).items(), key=lambda item: float(item[0]))
    return {"script": spans(unicodedataplus.script), "block": spans(unicodedataplus.block), "age": dict(ages)}


if __name__ == "__main__":
    PROPERTIES.write_text(json.dumps(generate(), indent=1) + "\n")
