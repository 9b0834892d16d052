"""The CPU seconds that one library alone takes to encode and decode a corpus, with nothing compared.

python floor.py TEXTS.jsonl hugging_face FOLDER
python floor.py TEXTS.jsonl libllama GGUF LIBRARY
"""

import ctypes
import gc
import json
import sys
import time
from pathlib import Path

from tokparity.runtimes.libllama import LibLlama

_BATCH = 1000
_ROOM = 2**20


def hugging_face(texts: list[str], folder: str) -> None:
    from transformers import AutoTokenizer

    backend = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    for at in range(0, len(texts), _BATCH):
        ids = [encoding.ids for encoding in backend.encode_batch_fast(texts[at : at + _BATCH])]
        backend.decode_batch(ids, skip_special_tokens=False)


def libllama(texts: list[str], gguf: str, library: str) -> None:
    """Our binding only loads the file."""
    loaded = LibLlama(gguf, library)
    tokenize, detokenize, vocab = loaded._tokenize, loaded._detokenize, loaded._vocab
    ids, chars = (ctypes.c_int32 * _ROOM)(), ctypes.create_string_buffer(_ROOM)
    for raw in map(str.encode, texts):
        count = tokenize(vocab, raw, len(raw), ids, _ROOM, True, True)
        assert count >= 0 and detokenize(vocab, ids, count, chars, _ROOM, False, True) >= 0


if __name__ == "__main__":
    corpus, name, *arguments = sys.argv[1:]
    gc.disable()
    given = list(map(json.loads, Path(corpus).read_bytes().splitlines()))
    start = time.process_time()
    {"hugging_face": hugging_face, "libllama": libllama}[name](given, *arguments)
    print(time.process_time() - start)
