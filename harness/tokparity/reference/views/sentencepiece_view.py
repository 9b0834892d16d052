"""The view `sentencepiece` cuts text with the SentencePiece model, and takes all else from `auto`."""

from collections.abc import Callable, Sequence

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.errors import TokparityError, UnsupportedError
from tokparity.reference.load import sentencepiece_model
from tokparity.reference.views.transformers_view import TransformersView
from tokparity.sources.hub import ModelFiles


class SentencePieceView:
    def __init__(self, files: ModelFiles, auto: TransformersView) -> None:
        from sentencepiece import SentencePieceProcessor

        path = sentencepiece_model(files)
        if path is None:
            raise TokparityError(f"{files.label} has no SentencePiece model. Choose another --reference.")
        try:
            self._processor = SentencePieceProcessor(model_proto=path.read_bytes())
        except (RuntimeError, ValueError) as error:
            raise UnsupportedError(f"{path} is not a SentencePiece model. Download it again.") from error
        self._auto = auto
        self.cut: Callable[[list[str]], list[Ids]] = self._processor.encode
        self.facts, self.backend, self.decode, self.clean = auto.facts, auto.backend, auto.decode, auto.clean
        # Models such as XLM-R number the same pieces otherwise, so ids are matched by spelling.
        ids = {piece: token_id for token_id, piece in enumerate(self.facts.pieces)}
        own = self._processor.id_to_piece(list(range(len(self._processor))))
        self._ids = [ids.get(piece, token_id) for token_id, piece in enumerate(own)]

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        prefix, suffix = (self.facts.prefix, self.facts.suffix) if options.add_special else ([], [])
        answers = [[*prefix, *map(self._ids.__getitem__, ids), *suffix] for ids in self.cut(list(texts))]
        # Only a runtime that always parses special tokens has this asked.
        added = [token.content for token in self.facts.added.values()] if options.parse_special else []
        for at, text in enumerate(texts):
            if any(token in text for token in added):
                (answers[at],) = self._auto.encode([text], options)
        return answers
