"""Runtimes with faults, for `--impl python:faulty:NAME`. Each is the built-in tokenizer but for its fault."""

import os
import re
import signal
import tempfile
import time
import unicodedata
from pathlib import Path

import tokparity
from support import edited
from tokparity.core.answers import EncodeOptions
from tokparity.core.errors import UnaskedError, UnsupportedError
from tokparity.runtimes.builtin import Builtin
from tokparity.vocab import Vocab, keys


class Right:
    version = "1.2.3"

    def __init__(self, gguf):
        self.tokenizer = tokparity.load_tokenizer(gguf)

    def spoil(self, text):
        return text

    def encode(self, texts, options):
        return [self.tokenizer.encode(self.spoil(text), **options._asdict()) for text in texts]

    def decode(self, batch):
        return [self.tokenizer.decode(ids) for ids in batch]


def spoiling(function):
    return type("Spoiled", (Right,), {"spoil": lambda self, text: function(text)})


def die(text):
    os.kill(os.getpid(), signal.SIGSEGV)


def hoard(text):
    held = []
    while len(held) < 60:
        held.append(b"x" * 20_000_000)
        time.sleep(0.02)
    return text


def refuse(text):
    raise ValueError("no tabs")


DropsTabs = spoiling(lambda text: text.replace("\t", ""))
TabsAsSpaces = spoiling(lambda text: text.replace("\t", " "))
DropsTabsAndZ = spoiling(lambda text: text.replace("\t", "").replace("z", ""))
DropsE = spoiling(lambda text: text.replace("é", ""))
DropsEAndU = spoiling(lambda text: text.replace("é", "").replace("ü", ""))
CrashesOnM = spoiling(lambda text: die(text) if "m" * 100 in text else text)
CrashesOnMAnd7 = spoiling(lambda text: die(text) if "m" * 100 in text or "7" * 40 in text else text)
Reverses = spoiling(lambda text: text[::-1] + "x")
CrashesOnLong = spoiling(lambda text: die(text) if "m" * 30_000 in text else text)
CrashesOnNul = spoiling(lambda text: die(text) if "\0" in text else text)
Hangs = spoiling(lambda text: time.sleep(600) if "hang" in text else text)
Hoards = spoiling(lambda text: hoard(text) if "hoard" in text else text)
Raises = spoiling(lambda text: refuse(text) if "\t" in text else text)


class EncodesOnly(Right):
    decode = None


class NeverAddsSpecial(DropsE):
    @property
    def fixed(self):
        return {"add_special": False}


def only_unparsed(faulty):
    def encode(self, texts, options):
        return Right.encode(self, texts if options.parse_special else [faulty.spoil(self, t) for t in texts], options)

    return type("Unparsed", (Right,), {"encode": encode})


DropsEUnparsed, DropsEAndUUnparsed = only_unparsed(DropsE), only_unparsed(DropsEAndU)


class HangsInBatches(Right):
    def encode(self, texts, options):
        return time.sleep(600) if len(texts) > 2 else super().encode(texts, options)


class GivesFloats(Right):
    def encode(self, texts, options):
        return [list(map(float, ids)) for ids in super().encode(texts, options)]


class AddsASpace(Right):
    def decode(self, batch):
        return [b" " + raw for raw in super().decode(batch)]


class CrashesInBatches(Right):
    def encode(self, texts, options):
        return die(texts) if len(texts) > 2 else super().encode(texts, options)


class Garbles(Right):
    """Decodes as Hugging Face does where an added token holds `ø`."""

    def decode(self, batch):
        return [raw.replace("ñø".encode(), "\ufffd\ufffd".encode()) for raw in super().decode(batch)]


class Chatters(Right):
    def spoil(self, text):
        print("not a reply")
        return text


def Refuses(gguf):
    raise ValueError("not today")


def RefusesAddedBos(gguf):
    runtime = Right(gguf)
    return Refuses(gguf) if runtime.tokenizer.encode("") else runtime


def DropsTabsWithBos(gguf):
    return (DropsTabs if Right(gguf).tokenizer.encode("") else Right)(gguf)


class DropsTabsWhenBare(Right):
    def encode(self, texts, options):
        return super().encode(texts if options.add_special else [text.replace("\t", "") for text in texts], options)


class AlwaysParses(Right):
    @property
    def fixed(self):
        return {"parse_special": True}


CutsVariedTextsAndDropsTabs = spoiling(lambda text: (text[:3000] if len(set(text)) > 20 else text).replace("\t", ""))
CutsAt1000 = spoiling(lambda text: text[:1000])
DropsThai = spoiling(lambda text: re.sub("[\u0e01-\u0e3a\u0e40-\u0e5b]", "", text))
DropsOneNewEmoji = spoiling(lambda text: text.replace("🫠", ""))
DropsEAndN = spoiling(lambda text: text.replace("é", "").replace("ñ", ""))
EAsQuestionMark = spoiling(lambda text: text.replace("é", "?"))
DropsEAndARareLetter = spoiling(lambda text: text.replace("é", "").replace("ꭕ", ""))
GarblesX = spoiling(lambda text: text[::-1] if " <x>" in text else text)
ScramblesLongTexts = spoiling(lambda text: text[1:] + "#" if len(text) > 500 else text)


def scrambled(text, letters, mark="#"):
    """In a way that no deviation has."""
    return f"{text[::-1]}{mark}{len(text)}" if any(letter in text for letter in letters) else text


ScramblesQ = spoiling(lambda text: scrambled(text, "q"))
ScramblesQAndJ = spoiling(lambda text: scrambled(text, "qj"))
ScramblesQOtherwise = spoiling(lambda text: scrambled(text, "q", "%"))
ScramblesQAndDropsTabs = spoiling(lambda text: scrambled(text, "q").replace("\t", ""))
Varies = spoiling(lambda text: text + str(time.monotonic_ns()))


def DropsTabsUnderMpt(gguf):
    return (DropsTabs if Vocab.read(Path(gguf)).get(keys.PRE) == "mpt" else Right)(gguf)


class CachesLowercase(Right):
    def __init__(self, gguf):
        super().__init__(gguf)
        self.first = {}

    def spoil(self, text):
        return self.first.setdefault(text.lower(), text)


class StripsAsciiOnly(Right):
    def __init__(self, gguf):
        from tokparity.diagnose.twin import Twins
        from tokparity.diagnose.twin.kinds.named import Matching

        self.tokenizer = Twins(Vocab.read(Path(gguf))).twin([Matching("ASCII space")])

    def encode(self, texts, options):
        return [self.tokenizer.encode(text, options) for text in texts]


DropsBells = spoiling(lambda text: text.replace("\a", ""))
MapsBellsAndDropsThai = spoiling(lambda text: DropsThai.spoil(None, text).replace("\a", "!"))
EAsSnowman = spoiling(lambda text: text.replace("é", "☃"))


class OnlyBytes(Right):
    def __init__(self, gguf):
        if Vocab.read(Path(gguf)).family != "gpt2":
            raise UnsupportedError("it has only byte-level BPE")
        super().__init__(gguf)


class TakesNoEmptyText(Right):
    def encode(self, texts, options):
        return [
            ids if text else UnaskedError("no") for text, ids in zip(texts, super().encode(texts, options), strict=True)
        ]


class DropsTabsUnparsed(Right):
    def encode(self, texts, options):
        return super().encode(texts if options.parse_special else [text.replace("\t", "") for text in texts], options)


class CrashesOnManyIds(Right):
    most = 500

    def decode(self, batch):
        return die(batch) if any(ids.count(89) > self.most for ids in batch) else super().decode(batch)


class CrashesOnFewIds(CrashesOnManyIds):
    most = 30


class NotForked:
    """Each answer is the number of texts that this worker has had, and its process id. Each load is noted in LOADS."""

    def __init__(self, gguf):
        self.asked = 0
        with Path(os.environ["LOADS"]).open("a") as loads:
            print(os.getpid(), file=loads)

    def answer(self, text):
        self.asked += 1
        if text == "die":
            os.write(2, b"last words")
            die(text)
        time.sleep(600 * (text == "hang"))
        return [self.asked, os.getpid()]

    def encode(self, texts, options):
        return list(map(self.answer, texts))


class Forked(NotForked):
    can_be_forked = True


DropsWhatItIsTold = spoiling(lambda text: text.translate(dict.fromkeys(map(ord, os.environ["DROPPED"]))))


class Serves(Right):
    """It cuts at 16 tokens, and joins a pair as BERT does."""

    def encode_pairs(self, pairs):
        halves = (self.encode([pair["query"], pair["document"]], EncodeOptions()) for pair in pairs)
        return [{"ids": a + b[1:], "types": self.segments(len(a), len(b) - 1)} for a, b in halves]

    def segments(self, first, second):
        return [0] * first + [1] * second

    def count_tokens(self, inputs):
        return [self.taken(len(self.tokenizer.encode(" ".join(one.values())))) for one in inputs]

    def taken(self, count):
        return min(count, 16)


OneSegment = type("OneSegment", (Serves,), {"segments": lambda self, first, second: [0] * (first + second)})
LateSegment = type("LateSegment", (Serves,), {"segments": lambda self, a, b: [0] * (a + 1) + [1] * (b - 1)})
HidesSegments = type("HidesSegments", (Serves,), {"segments": lambda *_: None})
ServesWithoutDays = type("ServesWithoutDays", (Serves,), {"spoil": lambda self, text: text.replace("day", "")})
NeverCuts = type("NeverCuts", (Serves,), {"taken": lambda self, count: count})
CutsEarly = type("CutsEarly", (Serves,), {"taken": lambda self, count: min(count, 6)})
RefusesLong = type("RefusesLong", (Serves,), {"taken": lambda self, count: ValueError("long") if count > 16 else count})


class MisreadsAndMiswrites(spoiling(lambda text: text.replace("\0", " a "))):
    def decode(self, batch):
        return [b" " + text for text in super().decode(batch)]


class KeepsAccents(Right):
    def __init__(self, gguf):
        self.tokenizer = tokparity.Tokenizer(Vocab.read(Path(gguf)).with_values({keys.STRIP_ACCENTS: False}))


Composes = spoiling(lambda text: unicodedata.normalize("NFC", text))
DropsReturns = spoiling(lambda text: text.replace("\r", ""))
SplitsTabAndQuote = spoiling(lambda text: text.replace("\t'd", "\t' d"))


def IgnoresPre(gguf):
    """It splits as GPT-4o does, whatever the file says."""
    return Builtin(edited(gguf, Path(tempfile.mkdtemp()) / "m.gguf", {keys.PRE: "gpt-4o"}))


GarblesQua = spoiling(lambda text: scrambled(text, ["qua"]))
AlsoErasesQuarterly = spoiling(lambda text: "" if "quarterly" in text else scrambled(text, ["qua"]))


class CutsLongWords(GarblesQua):
    """A word also ends after five small letters, which no deviation has."""

    def encode(self, texts, options):
        plain = options._replace(add_special=False)
        answers = []
        for text in texts:
            first, *rest = re.sub("([a-z]{5})(?=[a-z])", "\\1\uffff", self.spoil(text)).split("\uffff")
            ids = self.tokenizer.encode(first, **options._asdict())
            answers.append(ids + [i for part in rest for i in self.tokenizer.encode(part, **plain._asdict())])
        return answers
