"""In llama.cpp, `general.name` decides whether added tokens strip spaces, so another name can cure a difference."""

import re
from contextlib import suppress

from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import case_of, differences_in, is_right
from tokparity.core.added_texts import added_token_texts
from tokparity.core.differences import Difference
from tokparity.core.errors import TokparityError
from tokparity.core.notation import shell_command
from tokparity.reference import Reference
from tokparity.runtimes.spec import is_real, takes_files

_TRIGGER_WORDS = ("modern-bert", "phi-3")
"""The words in `general.name` that llama.cpp reacts to."""
_TRIGGER_IN_NAME = re.compile(r"(?i)(modern(?=-bert)|phi(?=-?3))-?")


def workaround(example: Difference, reference: Reference, runtimes: Runtimes) -> str:
    """Return advice to change `general.name`, or "" if no name helps.

    A name helps if the runtime then gets the example right, and no text around an added token becomes wrong.
    """
    case = case_of(example)
    if not (case and case.operation == "encode" and is_real(runtimes.spec) and takes_files(runtimes.spec)):
        return ""
    added = [token.content for token in reference.facts.added.values()]
    if not (re.search(r"\s", case.given) and any(token in case.given for token in added)):
        return ""
    others = [case._replace(given=text) for text in added_token_texts(added, thorough=False)]
    neutral = _TRIGGER_IN_NAME.sub(r"\1_", runtimes.name)
    for name in (neutral, *(f"{neutral} {word}".strip() for word in _TRIGGER_WORDS)):
        # Under some names llama.cpp refuses a file that lacks certain tokens.
        with suppress(TokparityError), runtimes.renamed(name) as renamed:
            if name == runtimes.name or not is_right(reference, case, renamed.ask([case])[0]):
                continue
            wrong = list(differences_in(reference, zip(others, renamed.ask(others), strict=True)))
            if len(differences_in(reference, zip(wrong, runtimes.ask(wrong), strict=True))) == len(wrong):
                command = shell_command(["gguf-new-metadata", "FILE.gguf", "renamed.gguf", f"--general-name={name}"])
                return f"This runtime acts on general.name, and got this example right in a renamed copy: `{command}`."
    return ""
