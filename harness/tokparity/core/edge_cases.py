"""Short texts, each aimed at a place where tokenizers part. The plainest come first."""

_PLAIN = (
    "a",
    "",
    " a",
    "a ",
    "A",
    "Paris",
    "a b",
    "Hello world",
    "The quick brown fox, it seems, isn't here!",
    "camelCase PascalCase HTTPServer snake_case SHOUTING",
)
_SPACES = (
    *(" ", "  ", "   ", "a  b", "a   b", "  a", "a  ", "  9", " \t a"),
    *("\t", "\n", "\r", "\r\n", "\n\n", "\n\n\n", "a\nb", "a\n\nb", "a\r\nb", "a \nb", "a\n b", "\n a", "a \n"),
    *(" \n \n", "\t\tif x:\n\t\t\ty", ".\n", ".\n\n", "!\r\n", ";\n/", "a\n\n  \n\nb"),
    *(f"a{space}b" for space in "\x0b\x0c\x1c\x1f\x85\xa0\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u3000\ufeff"),
    *("\xa0", " \xa0 ", "\xa0\xa0a", "\u3000\u3000a", "\ufeffa", "\x85\x85a"),
    *("▁", "▁a", "a▁", "a▁b", "▁▁", "▁ a", " ▁a", "Ġa", "Ċ"),
)
_DIGITS = (
    *("0", "12", "123", "1234", "12345", "1234567", "1000000000000", " 2024", "a1", "1a", "a 12 b", "x86_64"),
    *("3.14159", "1,000,000", "-1e-10", "2024-02-29T23:59", "$19.99", "1st 22nd"),
    *("½", "x²", "Ⅻ", "①②", "٣٤٥٦", "१२३४", "１２３４", "〇一二"),
)
_PUNCTUATION = (
    *("a .", "a . b", "a , b ! c ? d", "a ' b", "do not", "do n't", "I 'm", "it 's", "we 've", "you 're", "I 'll"),
    *("it's", "IT'S", "It'S", "we'll", "WE'LL", "I'd've", "'tis", "''s", "a'sb", "a'Sb", "it’s", "'ſ", "l'été"),
    *("...", "....", "…", "?!", "--", "—", "(a)", "[a]", '"a"', "«a»", "¿a?", "a/b", "a\\b", "`a`", "a+b=c", "$a^b|c~"),
    *("#a", "##", "##a", "a##b", "<0x41>", "<0x0A>", "[PAD0]"),
    *("[UNK]", "<unk>", "<s>", "</s>", "＜/s＞", "<|endoftext|>"),
    "https://example.com/a?b=c&d=%20#e",
    "if (a != b) { return x[0]->y; } // done",
    '{"a": [1, 2.0, null]}\n',
)
_MARKS = (
    *("é", "e\u0301", "\u0301", " \u0301", "\u0301a", "É", "E\u0301", "é\u0301", "naïve café", "Å", "\u212b", "\u2126"),
    *("a\u0323\u0302", "a\u0302\u0323", "q\u0307\u0323", "\u0344", "\u0958", "\u09cb", "\u09c7\u09be", "a\u20dd"),
    *("ª\u0301", "Ａ\u0301", "\xa0\u0301", "\t\u0301", "\u0600a", "\u0600ª"),
    *("ｶﾞ", "か\u3099", " Việt", "Vie\u0323\u0302t"),
    *("İ", "ı", "ß", "ẞ", "ΟΔΟΣ", "ǅ", "ﬁ", "™", "㍿", "\ufdfa", "Ｆｕｌｌ", "𝐛𝐨𝐥𝐝", "\u212a"),
)
_SCRIPTS = (
    *("한", "한국어", "\u1112\u1161\u11ab", "\u1112\u1161\u0301", "ㄱㅏ"),
    *("中", "a中b", "中文，测试。", "𠮷", "\uf900", "日本で一番高い山は何ですか？", "カタカナ"),
    *("Привет, мир", "Γειά σου", "שָׁלוֹם", "مَرْحَبًا بك", "नमस्ते दुनिया", "क्षि", "ภาษาไทย", "ខ្មែរ", "தமிழ்", "ᏣᎳᎩ"),
)
_EMOJI = (
    *("🙂", "a🙂b", " 🙂🙂", "👍🏽", "🇯🇵🇫", "❤\ufe0f", "1\ufe0f\u20e3", "‼", "‼\ufe0f", "©\ufe0f"),
    *("👩\u200d👩\u200d👧", "\u200d", "a\u200db", "a\u200cb", "🙂\u200d™\u0301"),
)
_CONTROLS = (
    *("\0", "a\0", "\0a", "a\0b", "\0\0", "\x01", "a\x08b", "\x1b[0m", "\x7f", "a\x80b", "a\xadb", "a\u202eb"),
    *("\ufffd", "a\ufffdb", "\uffff", "\ue000", "a\ue000b", "\u0378", "a\u0378b", "\U000e0041", "\U0010ffff"),
)
_LENGTHS = ("a" * 100, "a" * 101, "a" * 101 + " b", "é" * 100, "ab" * 101)

EDGE_CASES = (*_PLAIN, *_SPACES, *_DIGITS, *_PUNCTUATION, *_MARKS, *_SCRIPTS, *_EMOJI, *_CONTROLS, *_LENGTHS)
