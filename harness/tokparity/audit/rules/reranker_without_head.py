from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.notation import listing
from tokparity.vocab import keys


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if a reranker's GGUF lacks the tensors that compute its score (its head)."""
    if described.file is None or described.head is None or not described.is_reranker:
        return
    model = described.model
    if model and model.ranks and (lacking := sorted((model.head or frozenset()) - described.head)):
        yield Hit(f"it is a reranker, and lacks {listing(lacking)}, so its scores are not the model's", values=lacking)
    elif not any(name.startswith("cls.") for name in described.head) and not described.vocab.get(keys.RERANK_TEMPLATE):
        yield Hit("it is a reranker, and has no head to score with, so its scores mean nothing")


RULE = Rule(
    name="reranker-without-head",
    summary="a reranker has neither a head nor a rerank template",
    explanation=(
        "A converter that took it for a chat model or an embedder dropped the layer that gives the score. "
        "/rerank still answers, with numbers that mean nothing. Its pooling type, its tags, its name or its model say "
        "that it ranks."
    ),
    remedy="Convert it again as a reranker, with a newer llama.cpp, or download such a conversion.",
    find=find,
)
