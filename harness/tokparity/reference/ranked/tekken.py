"""A `tekken.json`, through mistral-common."""

from importlib import metadata
from pathlib import Path

from tokparity.core.errors import UnsupportedError
from tokparity.reference.ranked.ranks import Ranks, extra, template_in
from tokparity.sources.hub import ModelFiles

_ROLES = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}


def read_tekken(path: Path, files: ModelFiles) -> Ranks:
    tekken = extra("mistral_common.tokens.tokenizers.tekken", "mistral", f"reading {path.name}")
    try:
        tokenizer = tekken.Tekkenizer.from_file(path)
    except Exception as error:  # It checks a file with assertions, and with whatever they meet.
        raise UnsupportedError(
            f"mistral-common cannot read {path} ({type(error).__name__}: {str(error)[:200]}). "
            "Download it again, or upgrade mistral-common."
        ) from error
    special, keep = tokenizer.num_special_tokens, tekken.SpecialTokenPolicy.KEEP
    template = template_in(files.path) if files.path.is_dir() else None
    return Ranks(
        library=f"mistral-common {metadata.version('mistral-common')}",
        ids={tokenizer.id_to_byte_piece(i): i for i in range(special, tokenizer.n_words)},
        pattern=tokenizer._model._pat_str,
        added={i: (tokenizer.id_to_piece(i), True) for i in range(special)},
        encode=lambda text: tokenizer.encode(text, bos=False, eos=False),
        decode=lambda ids: tokenizer.decode(ids, special_token_policy=keep),
        settings={**_ROLES, "add_bos_token": True, "chat_template": template},
    )
