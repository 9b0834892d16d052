"""`check A.gguf --gguf B.gguf`: A, as the built-in tokenizer reads it, stands in for a model that cannot be had."""

import base64
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from tokparity.core.answers import EncodeOptions, Failure, as_text
from tokparity.core.cache import cache_dir
from tokparity.core.chats import Chat, says
from tokparity.core.errors import RefusedError, TokparityError, UnsupportedError
from tokparity.core.id_lists import IdLists
from tokparity.reference import Decoded, Facts, Reference
from tokparity.reference.facts import Added, Component
from tokparity.reference.reading import Reading
from tokparity.sources.ggufs import GgufFile
from tokparity.sources.hub import ModelFiles
from tokparity.tokenizer.builtin import Tokenizer
from tokparity.tokenizer.builtin.added_tokens import AddedTokens
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.pre_tokenizer import build_split
from tokparity.tokenizer.builtin.stages import stages_of
from tokparity.tokenizer.builtin.stops import stated_stops
from tokparity.tokenizer.builtin.templates import Engine, prompt_of, token_variables
from tokparity.tokenizer.builtin.tokenizer import added_tokens_of, around_text, pieces_of
from tokparity.vocab import ADDED_TYPES, SPECIAL_TYPES, TokenType, Vocab, keys
from tokparity.vocab.pieces import padding
from tokparity.vocab.steps import BYTES
from tokparity.vocab.write import write_copy

_MODELS = {"bert": "WordPiece", "t5": "Unigram"}
_CHATS = ([says("user", "Hello")], [says("user", "Hi"), says("assistant", "Yes?"), says("user", " Why?\n")])


def files_of(gguf: GgufFile) -> ModelFiles:
    """Copy the file's tokenizer alone into the cache, which is small enough to hash and to send to a cluster."""
    path = cache_dir() / "vocabs" / gguf.vocab.hash[:12] / "reference.gguf"
    write_copy(path, gguf.vocab.fields)
    return ModelFiles(gguf.label, path)


def open_reference(files: ModelFiles, view: str, trust_remote_code: bool, reading: Reading = Reading()) -> Reference:
    if files.path.suffix != ".gguf" or files.path.is_dir():
        return Reference(files, view, trust_remote_code, reading)
    if view != "auto":
        raise TokparityError(f"{files.label} is a GGUF, which has no view {view}. Leave out --reference.")
    return GgufReference(files)


def _components(vocab: Vocab) -> dict[str, Component | None]:
    """Describe the stages as Hugging Face would, as far as the metadata check and the suites read that."""
    stages = stages_of(vocab)
    normalizers: list[Component] = [{"type": "NFC"}] if ("nfc",) in stages.normalizer else []
    if vocab.family == "bert":
        normalizers += [
            {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
            | {"lowercase": vocab.get(keys.LOWERCASE, True), "strip_accents": vocab.get(keys.STRIP_ACCENTS)}
        ]
    if charsmap := vocab.get(keys.CHARSMAP):
        normalizers += [{"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap).decode()}]
    split: list[Component] = [
        {"type": "Split", "pattern": {"Regex": step[1]}, "behavior": "Isolated", "invert": False}
        for step in stages.split
        if step[0] == "split"
    ]
    split += [{"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}] if BYTES in stages.split else []
    model = {"type": _MODELS.get(vocab.family, "BPE"), "byte_fallback": TokenType.BYTE in vocab.types}
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": split},
        "decoder": {"type": "WordPiece", "cleanup": True} if ("wordpiece", True) in stages.decoder else None,
        "model": model | ({"max_input_chars_per_word": stages.word_limit} if vocab.family == "bert" else {}),
    }


def _merges(vocab: Vocab) -> list[list[str]]:
    """List the merges. From scores, make one pair for each piece in order, and none for pieces of equal score."""
    if vocab.family != "llama":
        return [merge.split(" ", 1) for merge in dict.fromkeys(vocab.get(keys.MERGES, ()))]
    scored = zip(vocab.get(keys.SCORES, ()), vocab.tokens, vocab.types, strict=False)
    ordered = sorted((-score, piece) for score, piece, kind in scored if kind == TokenType.NORMAL and piece[1:])
    counts = Counter(score for score, _ in ordered)
    return [[piece[:1], piece[1:]] for score, piece in ordered if counts[score] == 1]


class GgufReference(Reference):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files)
        self.vocab, self._engine = Vocab.read(files.path), Engine()
        if self.vocab.family == "gpt2" and not self.vocab.get(keys.PRE):
            raise TokparityError(
                f"{files.label} cannot be the reference: it lacks {keys.PRE}, so its split is not known. "
                "Name the newer file first, and pass this one with --gguf."
            )
        try:
            self._tokenizer = Tokenizer(self.vocab)
        except (RefusedError, UnsupportedError) as error:
            raise TokparityError(
                f"{files.label} cannot be the reference: {error}. Name the model, or a file that loads."
            ) from error

    @property
    def view(self) -> Any:
        return self

    def under(self, view: str) -> Reference:
        if view != "auto":
            raise UnsupportedError(f"{self.files.label} is a GGUF, which has no view {view}")
        return self

    def read_as(self, reading: Reading) -> Reference:
        return self

    def other_views(self) -> list[Reference]:
        return []

    def remembered(self, question: tuple[Any, ...], compute: Any, holds: Any = None) -> Any:
        return compute()

    @cached_property
    def facts(self) -> Facts:
        vocab, (prefix, suffix) = self.vocab, around_text(self.vocab)
        typed = list(enumerate(zip(pieces_of(vocab), vocab.types, strict=False)))
        flagged = [set(vocab.get(key, ())) for key in (keys.X_LSTRIP, keys.X_RSTRIP, keys.X_SINGLE_WORD)]
        added = {
            i: Added(piece, kind in SPECIAL_TYPES, i in flagged[0], i in flagged[1], i in flagged[2], False, True)
            for i, (piece, kind) in typed
            if kind in ADDED_TYPES
        }
        templates = {
            key.removeprefix(keys.CHAT_TEMPLATE).removeprefix(".") or "default": vocab.get(key)
            for key in filter(keys.is_template, vocab.fields)
            if vocab.get(key)
        }
        roles = {role: i for role in keys.SPECIAL_IDS if (i := vocab.special_id(role)) is not None and i < len(typed)}
        stops = dict.fromkeys(sorted(i for i in stated_stops(vocab) if i < len(typed)), "the reference names as a stop")
        return Facts(
            pieces=[None if vocab.tokens[i] == padding(i) and i not in added else piece for i, (piece, _) in typed],
            added=added,
            special_ids=roles,
            prefix=prefix,
            suffix=suffix,
            clean_spaces=vocab.get(keys.CLEAN_SPACES, False),
            chat_templates=templates,
            chats=[text for messages in _CHATS if isinstance(text := self.render(Chat(messages)), str)],
            long_chats=[],
            chat_variables=token_variables(vocab),
            generates=vocab.family != "bert",
            turn_end=None,
            stops=stops,
            config_size=0,
            named_ids={"eos": dict.fromkeys(stops, self.files.label)},
            open_flags=[],
            disputed_flags={},
            stated_templates={},
            doubts_its_split=False,
            components=_components(vocab),
            merges=_merges(vocab),
            scores=list(vocab.get(keys.X_SCORES) or vocab.get(keys.SCORES, ())) if vocab.family == "t5" else [],
            unknown_id=None if vocab.family == "gpt2" else roles.get("unk"),
            garbled={},
            warnings=[
                f"{self.files.label} is only assumed to be right, as tokparity's own tokenizer reads it. "
                "A fault that both files have cannot show, and a difference may as well be that file's fault"
            ],
            expected_from=self.files.label,
            merges_are_derived=vocab.family == "llama",
            leaves_template_open=not templates,
            stated_types=list(vocab.types[: len(typed)]),
        )

    def encode_flat(self, texts: Sequence[str], options: EncodeOptions) -> IdLists:
        encode = partial(self._tokenizer.encode, **options._asdict())
        return IdLists.of(self.asked(lambda some: list(map(encode, some)), texts))

    def decode(self, batch: Sequence[Sequence[int]], cleaned: bool = True) -> Decoded:
        raws = [self._tokenizer.decode(ids) if cleaned else self._uncleaned.decode(ids) for ids in batch]
        broken = {at: raw for at, raw in enumerate(raws) if type(as_text(raw)) is bytes}
        return Decoded([raw.decode(errors="replace") for raw in raws], broken)

    @cached_property
    def _uncleaned(self) -> Tokenizer:
        cleans = self.vocab.get(keys.CLEAN_SPACES)
        return Tokenizer(self.vocab.with_values({keys.CLEAN_SPACES: None})) if cleans else self._tokenizer

    def render(self, chat: Chat) -> str | Failure:
        try:
            return prompt_of(chat.request(), self.vocab, self._engine)
        except RefusedError as error:
            return Failure("error", str(error))

    def cut_added_tokens(self, text: str, parse_special: bool) -> list[str | int]:
        return AddedTokens(added_tokens_of(self.vocab)[0]).cut(text, parse_special)

    def normalize(self, text: str) -> str:
        return build_normalizer(stages_of(self.vocab).normalizer, self.vocab.get(keys.CHARSMAP, b""))(text)

    def pre_tokenize(self, text: str) -> list[str]:
        return build_split(stages_of(self.vocab).split)(self.normalize(text), 1)
