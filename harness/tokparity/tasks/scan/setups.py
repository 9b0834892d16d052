"""What a scan says of the prompts that Ollama writes for a model of its store."""

from contextlib import suppress

from tokparity.audit.served import ServedPrompts
from tokparity.core.errors import TokparityError, UnaskedError
from tokparity.decide.scan import Problem
from tokparity.repair.modelfile import right_modelfile
from tokparity.runtimes.ollama_prompts import prompts_under
from tokparity.runtimes.ollama_server import OllamaServer
from tokparity.sources.ollama_setup import Setup
from tokparity.vocab import Vocab

_BY_HAND = "Correct the TEMPLATE of its Modelfile, or pull a newer version of the model."


def setup_problems(server: OllamaServer, right: Vocab, file: Vocab, setup: Setup) -> list[Problem] | None:
    """Compare Ollama's prompts for `file` with those of the template in `right`. Return one problem if they differ, an
    empty list if they agree, and None if Ollama does not show its prompts.
    """
    prompts = ServedPrompts(right, file, setup, prompts_under(server, file, setup))
    try:
        wrong = prompts.wrong_everyday_prompts()
    except UnaskedError:
        return None
    if not wrong:
        return []
    # The words of a renderer are Ollama's own, and the same for all who run this model.
    breaks_use = prompts.breaks_use(wrong) and not setup.renderer
    is_repairable = False
    with suppress(TokparityError):
        is_repairable = breaks_use and bool(right_modelfile(server, right, file, setup))
    return [
        Problem(
            prompts.in_words(wrong), breaks_use, remedy=_BY_HAND, fix_repairs_it=is_repairable, is_of_the_setup=True
        )
    ]
