from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.notation import listing, show
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.vocab import keys


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if a GGUF's embedding rows do not match its tokens, or a model's prompts use a token with no row."""
    if described.file:
        if misfit := described.file.misfit:
            yield Hit(f"it has {misfit}, so it will not load", values=misfit)
    elif described.rows and (rowless := _used_without_a_row(described, described.rows)):
        names = listing([show(described.vocab.tokens[token_id]) for token_id in rowless[:3]])
        more = f" and {len(rowless) - 3:,} more" if len(rowless) > 3 else ""
        yield Hit(f"its prompts use {names}{more}, past the {described.rows:,} rows of its embeddings", values=rowless)


def _used_without_a_row(model: Description, rows: int) -> list[int]:
    """List the ids past the last row that the template writes, or that are BOS, EOS or the padding token."""
    vocab = model.vocab
    roles = [role for role in keys.SPECIAL_IDS if f"{role}_token" in model.template]
    roles += ["bos", "eos", "pad"] if adds_bos(vocab) else ["eos", "pad"]
    special = {vocab.get(keys.SPECIAL_IDS[role], 0) for role in roles}
    written = {token_id for piece, token_id in model.added.items() if piece.strip() and piece in model.template}
    return sorted(token_id for token_id in special | written if rows <= token_id < len(vocab.tokens))


RULE = Rule(
    name="embedding-rows",
    summary="a token has no row in the table of embeddings",
    explanation=(
        "llama.cpp loads no file that has other rows than tokens. In a model's folder, tokens were added and the "
        "embeddings were not resized, so a prompt that uses one cannot be run. The rows are read from the safetensors "
        "headers, else from vocab_size. Spare tokens that no prompt uses are no fault."
    ),
    remedy="Convert the model again.",
    model_remedy="Call model.resize_token_embeddings(len(tokenizer)), train the new rows, and save the model again.",
    find=find,
)
