"""A typical machine: files of llama.cpp's own converter, edited as publishers edit them, in LM Studio's layout."""

from pathlib import Path

from copies import copy_of
from tokparity.sources.hub import find_model
from tokparity.vocab import keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import read_header
from tokparity.vocab.write import write_copy

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODELS = {
    "qwen3": "Qwen/Qwen3-0.6B",
    "gptoss": "openai/gpt-oss-20b",
    "llama3_1": "meta-llama/Llama-3.1-8B-Instruct",
    "gpt2": "openai-community/gpt2",
    "t5": "google-t5/t5-small",
    "bert-base-uncased": "google-bert/bert-base-uncased",
}
ON_THE_REAL_HUB = (SMOLLM2, MODELS["gpt2"], MODELS["t5"], MODELS["bert-base-uncased"])
WITHOUT_A_CARD = ("qwen3-library", "smollm2")
PARENT = "general.base_model.0.repo_url"


def text(value):
    return Field(Kind.STRING, value)


IN_OLLAMAS_LIBRARY = {
    **dict.fromkeys(("general.name", "general.basename", "general.size_label")),
    PARENT: text("https://huggingface.co/Qwen/Qwen3-8B-Base"),
    "general.license.link": text("https://huggingface.co/Qwen/Qwen3-8B/blob/main/LICENSE"),
}
FILES = {
    "qwen3": ("qwen3", {}),
    "gpt-oss": ("gptoss", {}),
    "qwen3-older": ("qwen3", {keys.NFC: None, keys.CLEAN_SPACES: None}),
    "qwen3-unsloth": ("qwen3", {keys.SPECIAL_IDS["pad"]: Field(Kind.UINT32, 151654)}),
    "qwen3-comment": ("qwen3", {keys.CHAT_TEMPLATE: lambda old: text("{#- An edit. #}" + old.value)}),
    "qwen3-library": ("qwen3", IN_OLLAMAS_LIBRARY),
    "smollm2": ("smollm2", {PARENT: text("https://huggingface.co/HuggingFaceTB/SmolLM2-135M")}),
    "llama": ("llama3_1", {}),
    "llama-broken": ("llama3_1", {keys.PRE: text("gpt-2")}),
    "gpt2": ("gpt2", {}),
    "t5": ("t5", {}),
    "bert": ("bert-base-uncased", {}),
}
"""Each file's name, its conversion, and the keys that are edited. None removes a key."""


def edited_conversion(data, name, edits, target):
    fields = dict(read_header(Path(data, "upstream-conversions", f"ggml-vocab-{name}.gguf")).fields)
    for key, edit in edits.items():
        fields[key] = edit(fields[key]) if callable(edit) else edit
    target.parent.mkdir(parents=True, exist_ok=True)
    write_copy(target, {key: field for key, field in fields.items() if field is not None})
    return target


def fill_lm_studio(home, data):
    store = home / ".lmstudio/models/lmstudio-community"
    for name, (conversion, edits) in FILES.items():
        edited_conversion(data, conversion, edits, store / f"{name}-GGUF/{name}.gguf")
    (store / "flux-GGUF").mkdir()
    write_copy(store / "flux-GGUF/flux.gguf", {"general.architecture": text("flux")})


def models():
    """The folder of each model that the mock hub serves. This downloads them, so call it before the hub is mocked."""
    folders = {repo: find_model(repo).path for repo in ON_THE_REAL_HUB}
    folders |= dict.fromkeys(("Qwen/Qwen3-0.6B", "Qwen/Qwen3-8B"), Path(copy_of("qwen3")))
    return folders | {"openai/gpt-oss-20b": Path(copy_of("gptoss"))}


def publish(server, folders):
    for repo, folder in folders.items():
        files = {path.name: path for path in folder.iterdir() if path.is_file() and path.name != "complete"}
        server.others[repo] = server.push(files, ref=repo)
    server.others |= dict.fromkeys(("meta-llama/Llama-3.1-8B-Instruct", "meta-llama/Meta-Llama-3-8B"))
    for name, (conversion, _) in FILES.items():
        if name not in WITHOUT_A_CARD:
            card = {"base_model": MODELS[conversion], "base_model_relation": "quantized"}
            server.cards[f"lmstudio-community/{name}-GGUF"] = card
