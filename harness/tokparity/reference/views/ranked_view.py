"""The views `mistral` and `tiktoken`, and `auto` for a model that has only their files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.chats import Chat
from tokparity.core.errors import TokparityError
from tokparity.reference.load import sentencepiece_model, tokenizer_json
from tokparity.reference.ranked.files import rank_file, tekken_file
from tokparity.reference.ranked.rank_file import read_rank_file
from tokparity.reference.ranked.ranks import Ranks, as_transformers, extra
from tokparity.reference.ranked.tekken import read_tekken
from tokparity.reference.reading import Reading
from tokparity.reference.rendering import rendered
from tokparity.reference.views.sentencepiece_view import SentencePieceView
from tokparity.reference.views.transformers_view import TransformersView
from tokparity.reference.views.view import View
from tokparity.sources.hub import ModelFiles


def has_only_ranks(files: ModelFiles) -> bool:
    others = [path for path in files.files() if path.name in ("vocab.json", "vocab.txt")]
    has_another = others or tokenizer_json(files) or sentencepiece_model(files)
    return not has_another and bool(tekken_file(files) or rank_file(files))


class RankedView:
    """A view whose ids and text come from tiktoken or mistral-common, and whose facts come from `auto`."""

    def __init__(self, ranks: Ranks, auto: TransformersView) -> None:
        self.facts, self.backend = replace(auto.facts, expected_from=ranks.library, clean_spaces=False), auto.backend
        self._ranks, self._added = ranks, {parse: self._finder(parse) for parse in (True, False)}

    def _finder(self, parse_special: bool) -> tuple[re.Pattern[str], dict[str, int]]:
        """Return a pattern that finds added tokens, the longest first, and their ids."""
        ids = {token.content: i for i, token in self.facts.added.items() if parse_special or not token.special}
        spellings = "|".join(map(re.escape, sorted(ids, key=len, reverse=True))) or "(?!)"
        return re.compile(f"({spellings})"), ids

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        prefix, suffix = (self.facts.prefix, self.facts.suffix) if options.add_special else ([], [])
        finder, added = self._added[options.parse_special]

        def ids_of(text: str) -> Ids:
            parts = enumerate(finder.split(text))
            return [i for at, part in parts for i in ([added[part]] if at % 2 else self._ranks.encode(part))]

        return [prefix + ids_of(text) + suffix for text in texts]

    def decode(self, batch: Sequence[Ids], cleaned: bool = True) -> list[str]:
        return list(map(self._ranks.decode, batch))

    def clean(self, text: str) -> str:
        return text


class RankedAuto(TransformersView):
    """The view `auto` of a model with only ranks. transformers describes it, but gives no expected id."""

    def __init__(self, files: ModelFiles, trust_remote_code: bool, reading: Reading) -> None:
        tekken, ranked = tekken_file(files), rank_file(files)
        self.ranks = (
            read_tekken(tekken, files) if tekken else read_rank_file(ranked or files.path, files, trust_remote_code)
        )
        cut = "mistral-common reads a special token in a text as plain text, so tokparity cuts those out beforehand"
        super().__init__(files, "auto", reading, as_transformers(self.ranks), [cut] if tekken else [])
        library = "the model's own code" if self.ranks.own_class is not None else self.ranks.library
        is_open = not self.facts.chat_templates
        self.facts = replace(self.facts, expected_from=library, merges_are_derived=True, leaves_template_open=is_open)
        self._library = RankedView(self.ranks, self)

    def _by_its_class(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        flags = {"add_special_tokens": options.add_special, "split_special_tokens": not options.parse_special}
        with self._alone:
            return list(self.ranks.own_class(list(texts), verbose=False, **flags)["input_ids"])

    @cached_property
    def _always_parses(self) -> bool:
        """Whether the model's own class ignores `split_special_tokens`, as many do."""
        special = [(i, token.content) for i, token in self.facts.added.items() if token.special][:1]
        return any(i in self._by_its_class([text], EncodeOptions(False, False))[0] for i, text in special)

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        if self.ranks.own_class is not None and (options.parse_special or not self._always_parses):
            return self._by_its_class(texts, options)
        normalizer = self.backend.normalizer
        return self._library.encode(list(map(normalizer.normalize_str, texts)) if normalizer else texts, options)

    def encode_chat(self, chat: Chat) -> Ids:
        return self.encode([str(rendered(self.tokenizer, chat))], EncodeOptions(add_special=False))[0]

    def decode(self, batch: Sequence[Ids], cleaned: bool = True) -> list[str]:
        return self._library.decode(batch)


def mistral_view(files: ModelFiles, load_auto: Callable[[], TransformersView]) -> View:
    if tekken := tekken_file(files):
        ranks = auto.ranks if isinstance(auto := load_auto(), RankedAuto) else read_tekken(tekken, files)
        view = RankedView(ranks, auto)
        view.facts = replace(view.facts, warnings=[] if isinstance(auto, RankedAuto) else view.facts.warnings)
        return view
    if not (path := sentencepiece_model(files)):
        raise TokparityError(f"{files.label} has no tekken.json or SentencePiece model. Choose another --reference.")
    module = extra("mistral_common.tokens.tokenizers.sentencepiece", "mistral", "--reference mistral")
    plain = SentencePieceView(files, load_auto())
    try:
        tokenizer = module.SentencePieceTokenizer(path, module.TokenizerVersion("v1"))
    except Exception as error:
        raise TokparityError(f"mistral-common cannot read {path} ({error}). Choose another --reference.") from error
    plain.cut = lambda texts: [tokenizer.encode(text, bos=False, eos=False) for text in texts]
    plain.facts = replace(plain.facts, expected_from="mistral-common")
    return plain


def tiktoken_view(files: ModelFiles, trust_remote_code: bool, load_auto: Callable[[], TransformersView]) -> View:
    if not (path := rank_file(files)):
        raise TokparityError(f"{files.label} has no tiktoken rank file. Choose another --reference.")
    auto = load_auto()
    if isinstance(auto, RankedAuto) and not tekken_file(files):
        return RankedView(auto.ranks, auto)
    return RankedView(read_rank_file(path, files, trust_remote_code), auto)
