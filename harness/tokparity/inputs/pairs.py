"""Everyday queries and documents for a reranker. They are model-written, and the same for every seed."""

from collections.abc import Iterator

from tokparity.core.pairs import Pair

_DOCUMENTS = (
    "Bring the water to a boil, lower the eggs in, and cook them for seven minutes if you want a soft yolk.",
    "The night train to Vienna leaves from platform 4 at 21:35 and arrives shortly before eight.",
    "To undo the last commit but keep your changes, run git reset --soft HEAD~1.",
    "Most tomato plants need six to eight hours of sun a day, and deep watering twice a week.",
)
_QUERIES = (
    "how long should I boil an egg",
    "When does the train to Vienna leave?",
    "undo a commit without losing work",
    "how much sun do tomatoes need",
)
SMALLEST = Pair("a", "b")


def everyday_pairs() -> Iterator[Pair]:
    """Yield each query with each document, of which one answers it."""
    return (Pair(query, document) for query in _QUERIES for document in _DOCUMENTS)
