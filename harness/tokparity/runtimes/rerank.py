"""Find the ids that llama-server's `/rerank` gives its model. It shows only a score, so guesses are scored too."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.pairs import Pair, framed, prompted
from tokparity.runtimes.server_api import Api
from tokparity.tokenizer.builtin.pairs import frame_of, marks_of
from tokparity.vocab import Vocab, keys


def _guesses(api: Api, pair: Pair, vocab: Vocab) -> Iterator[Ids]:
    """Yield what the file's keys ask for, and then every other way to put its marks around the two texts."""
    if template := vocab.get(keys.RERANK_TEMPLATE):
        in_turn = template.replace("{query}", pair.query).replace("{document}", pair.document)
        for prompt, add in itertools.product(dict.fromkeys([prompted(template, pair), in_turn]), (False, True)):
            yield api.tokenize(prompt, EncodeOptions(add_special=add))
    marks = [[], *([mark] for mark in dict.fromkeys(marks_of(vocab)) if mark is not None)]
    for parse in (False, True):
        query, document = (api.tokenize(text, EncodeOptions(False, parse)) for text in pair)
        yield framed(frame_of(vocab.standard()), query, document).ids
        for first, second, third, last in itertools.product(marks, repeat=4):
            yield [*first, *query, *second, *third, *document, *last]


def reranked_ids(api: Api, pair: Pair, vocab: Vocab) -> Ids | int | Exception:
    """Give the ids, or only their number if no guess gets the same score."""
    try:
        score, count = api.rerank(pair)
    except LookupError as error:
        return NotImplementedError(f"this llama-server is too old: {error}")
    except (ValueError, NotImplementedError) as error:
        return NotImplementedError("the pair is longer than the server takes") if is_too_long(error) else error
    with suppress(ValueError, LookupError, TypeError, NotImplementedError):
        for ids in _guesses(api, pair, vocab):
            if len(ids) == count and math.isclose(api.embedding(ids)[0], score, rel_tol=1e-7):
                return ids
    return count


def is_too_long(error: Exception) -> bool:
    return any(words in str(error) for words in ("too large to process", "context size"))
