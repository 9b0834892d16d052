"""What wrong ids cost, in words that a verdict and every report share."""

from tokparity.core.differences import Harm, Impact
from tokparity.core.notation import counted


def in_brief(harm: Harm) -> str:
    """Give a table's cell, such as `0.58 (worst 0.35)` or `1.02 → 2.31`."""
    parts = []
    if harm.texts:
        moved = f"{harm.expected:.2f} → {harm.result:.2f} (worst {harm.worst_expected or 0:.2f} → {harm.worst:.2f})"
        parts.append(f"{harm.result:.3f} (worst {harm.worst:.3f})" if harm.measure == "cosine" else moved)
    parts += [f"another best document for {harm.best_changed} of {harm.queries}"] * bool(harm.queries)
    parts += [f"{harm.lost} lose text"] * bool(harm.lost) + [f"{harm.unmeasured} not measured"] * bool(harm.unmeasured)
    return ", ".join(parts)


def size_of(harm: Harm) -> float:
    """Give the harm as a share from 0 to 1, by which groups are ranked and drawn."""
    if harm.expected is None or harm.result is None:
        return float(bool(harm.lost))
    # Scores move both ways, so their means would hide the harm.
    right, given = (
        (harm.worst_expected or 0, harm.worst or 0) if harm.measure == "score" else (harm.expected, harm.result)
    )
    moved = min(abs(right - given) / (max(abs(right), abs(given)) or 1), 1)
    return (moved * harm.texts + (harm.lost or 0)) / (harm.texts + (harm.lost or 0))


def in_a_verdict(row: Impact, harm: Harm) -> str:
    whose = "your" if row.of == "corpus" else "the everyday"
    named = {"pair": f"{whose} pairs", "length": f"{whose} inputs {row.group}", "storage": f"texts with {row.group}"}
    inputs = named.get(row.by, f"{'your ' * (row.of == 'corpus')}{row.group} texts")
    inputs += " that differ" * (row.differing < row.texts)
    if (harm.lost or 0) > harm.texts:
        return f"{inputs} lose some of their text, so the model never sees it"
    if harm.measure == "cosine":
        return f"{inputs} keep a cosine of {harm.result:.2f} to their right embeddings"
    if harm.measure != "score":
        return f"{inputs} cost {harm.result:.2f} bits per byte instead of {harm.expected:.2f}"
    told = f"the worst of {inputs} scores {harm.worst:.2f} instead of {harm.worst_expected:.2f}"
    if not harm.queries:
        return told
    return (
        f"{told}, and the best document changes for {harm.best_changed} of {counted(harm.queries, 'query', 'queries')}"
    )
