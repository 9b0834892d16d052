"""The CPU seconds that one library alone takes to load, encode and decode, with nothing compared.

python floor.py WORK hugging_face FOLDER
python floor.py WORK libllama GGUF LIBRARY

WORK is a pickle of `(batches, ids)`. A batch is `(texts, add_special, parse_special)`, and its ids are decoded if both
flags are on. Each of `ids` is decoded alone.
"""

import ctypes
import gc
import pickle
import sys
import time
from pathlib import Path

from tokparity.runtimes.libllama import LibLlama

_BATCH = 1000
_ROOM = 2**22


Batches = list[tuple[list[str], bool, bool]]


def hugging_face(batches: Batches, alone: list[int], folder: str) -> None:
    from transformers import AutoTokenizer

    backend = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    for texts, add_special, parse_special in batches:
        backend.encode_special_tokens = not parse_special
        for at in range(0, len(texts), _BATCH):
            encodings = backend.encode_batch_fast(texts[at : at + _BATCH], add_special_tokens=add_special)
            ids = [encoding.ids for encoding in encodings]
            if add_special and parse_special:
                backend.decode_batch(ids, skip_special_tokens=False)
    backend.decode_batch([[token_id] for token_id in alone], skip_special_tokens=False)


def libllama(batches: Batches, alone: list[int], gguf: str, library: str) -> None:
    """Our binding only loads the file."""
    loaded = LibLlama(gguf, library)
    tokenize, detokenize, vocab = loaded._tokenize, loaded._detokenize, loaded._vocab
    ids, chars = (ctypes.c_int32 * _ROOM)(), ctypes.create_string_buffer(_ROOM)
    for texts, add_special, parse_special in batches:
        for raw in map(str.encode, texts):
            count = tokenize(vocab, raw, len(raw), ids, _ROOM, add_special, parse_special)
            assert count >= 0
            if add_special and parse_special:
                assert detokenize(vocab, ids, count, chars, _ROOM, False, True) >= 0
    for ids[0] in alone:
        assert detokenize(vocab, ids, 1, chars, _ROOM, False, True) >= 0


if __name__ == "__main__":
    work, name, *arguments = sys.argv[1:]
    gc.disable()
    given = pickle.loads(Path(work).read_bytes())
    start = time.process_time()
    {"hugging_face": hugging_face, "libllama": libllama}[name](*given, *arguments)
    print(time.process_time() - start)
