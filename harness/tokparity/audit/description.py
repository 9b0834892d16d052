"""The plain description that rules test. It is read from a GGUF or from a model's folder."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

from tokparity.core.chats import Chat
from tokparity.core.errors import RefusedError
from tokparity.sources.catalogue import KnownVocabulary, known_vocabularies
from tokparity.sources.ggufs import GgufFile
from tokparity.tokenizer.builtin.stops import stops_of
from tokparity.tokenizer.builtin.templates import Engine, prompt_of
from tokparity.vocab import ADDED_TYPES, Vocab, keys
from tokparity.vocab.pieces import ordinary_tokens

_NAME_KEYS = ("general.name", "general.basename", "general.finetune")
_RANK_POOLING = 4
"""llama.cpp's pooling type for a reranker. Types 1 to 3 (mean, CLS, last) are those of embedders."""
_CHAT_WORDS = {"chat", "instruct", "it", "conversational"}


@dataclass(frozen=True, kw_only=True)
class Description:
    """What the rules need to know of one GGUF or one model folder."""

    vocab: Vocab
    """Tokens, types, merges, split, templates, special ids and add flags. A model's are those of our conversion."""
    labels: Sequence[str] = ()
    """Its names and tags."""
    rows: int | None = None
    """The rows of its table of embeddings, if that is known."""
    stops: frozenset[int] | None = None
    """The ids at which generation ends, or None if nothing here says."""
    embeds: bool = False
    """Its settings, and not only its labels, say that it is an embedding model."""
    ranks: bool = False
    """Its settings, and not only its labels, say that it scores pairs."""
    head: frozenset[str] | None = None
    """The tensors after its last layer, or None if it has no weights."""
    file: GgufFile | None = None
    """The GGUF that is described, or None for a model."""
    model: "Description | None" = None
    """The file's own model, if that is at hand."""
    serves_its_template: bool = True
    """This is false where a server has a template and stop words of its own for the file, as Ollama does."""
    unused_templates: Mapping[str, str] = field(default_factory=dict)
    """The chat templates in a model's files that transformers does not use, each with its file's name."""
    disputed_flags: Mapping[str, str] = field(default_factory=dict)
    """For `bos` and `eos`: how a model's files disagree on whether that is added to a text, if they do."""
    template_is_optional: bool = False
    """A model in a format that holds no chat template, such as tekken.json."""
    may_be_base_model: bool = False
    """A published model that does not call itself a chat model. Those often ship a template that they never use."""

    @property
    def beside_the_tokenizer(self) -> tuple[object, ...]:
        """Return what rules read of a file apart from its tokenizer keys, for use in cache keys."""
        damage = (self.file.damage, self.file.misfit) if self.file else None
        use = (self.is_chat_model, self.is_embedder, self.is_reranker)
        return damage, use, None if self.head is None else tuple(sorted(self.head)), self.serves_its_template

    @cached_property
    def ordinary(self) -> tuple[str, ...]:
        """The tokens of the base vocabulary, without added and special tokens."""
        return ordinary_tokens(self.vocab)

    @cached_property
    def added(self) -> dict[str, int]:
        """Map the control and user-defined tokens to their ids."""
        tokens = self.vocab.tokens
        ids = compress(range(len(tokens)), map(ADDED_TYPES.__contains__, self.vocab.types))
        return {tokens[token_id]: token_id for token_id in ids}

    @cached_property
    def known(self) -> list[KnownVocabulary]:
        """List the vocabularies of our catalogue that have the same ordinary tokens."""
        return known_vocabularies(self.ordinary)

    @property
    def template(self) -> str:
        """Give the chat template that a server would use, or an empty text."""
        return str(self.vocab.get(keys.CHAT_TEMPLATE, "")) if self.serves_its_template else ""

    @cached_property
    def _engine(self) -> Engine:
        return Engine()

    def prompt(self, chat: Chat) -> str | RefusedError:
        """Render a conversation with the template, or give the reason why that fails."""
        try:
            return prompt_of(chat.request(), self.vocab, self._engine)
        except RefusedError as error:
            return error

    @cached_property
    def _words(self) -> set[str]:
        """The lower-case words in its names and tags."""
        return set(re.findall("[a-z]+", " ".join(self.labels).lower()))

    @property
    def is_chat_model(self) -> bool:
        """Tell whether its names or its tags say that it is a chat model."""
        return not self._words.isdisjoint(_CHAT_WORDS)

    @property
    def is_reranker(self) -> bool:
        by_label = any(word.startswith("rerank") for word in self._words) or "text-ranking" in self.labels
        return self.ranks or by_label or bool(self.model and self.model.is_reranker)

    @property
    def is_embedder(self) -> bool:
        by_label = any("embed" in word for word in self._words)
        by_task = not {"feature-extraction", "sentence-similarity", "sentence-transformers"}.isdisjoint(self.labels)
        return self.embeds or by_label or by_task or bool(self.model and self.model.is_embedder)

    @property
    def generates_chats(self) -> bool:
        """Tell whether it has a chat template in use, and is neither an embedder nor a reranker."""
        return bool(self.template) and not (self.is_embedder or self.is_reranker)


def labels_of(names: Sequence[object], tags: object) -> list[str]:
    """Return a model's names and its tags of over three letters.

    Shorter tags are mostly codes of languages: as a tag, `it` is Italian and not instruction-tuned.
    """
    listed = tags if isinstance(tags, list | tuple) else []
    long_tags = [tag for tag in listed if isinstance(tag, str) and len(tag) > 3]
    return [*(name for name in names if isinstance(name, str)), *long_tags]


def describe_file(gguf: GgufFile, model: Description | None = None, serves_its_template: bool = True) -> Description:
    """Describe a GGUF for the rules. `model` describes the model that it was converted from, if that is known."""
    header = gguf.header
    vocab = gguf.vocab
    pooling = header.get(f"{header.get('general.architecture')}.pooling_type")
    return Description(
        vocab=vocab,
        labels=labels_of([header.get(key) for key in _NAME_KEYS], header.get("general.tags")),
        rows=gguf.rows,
        stops=frozenset(stops_of(vocab.standard())),
        embeds=isinstance(pooling, int) and 0 < pooling < _RANK_POOLING,
        ranks=pooling == _RANK_POOLING,
        head=gguf.head,
        file=gguf,
        model=model,
        serves_its_template=serves_its_template,
    )
