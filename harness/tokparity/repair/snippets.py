"""Python that carries out a remedy, for a user to paste."""

from tokparity.checks.coverage import Pairing
from tokparity.runtimes.spec import kind_of, parse_spec
from tokparity.sources.address import parse_id

_USUAL_SERVER = "http://localhost:8080"


def loading(pairing: Pairing, view: str) -> list[str]:
    """Give the lines that load the model's `tokenizer` in transformers. The view `tokenizers` takes its file alone."""
    hub = parse_id(pairing.model) if pairing.revision else None
    source = ascii(hub.repo if hub else pairing.model) + (f", subfolder={hub.path!a}" if hub and hub.path else "")
    source += ", trust_remote_code=True" * ("--trust-remote-code" in pairing.command)
    name = "AutoTokenizer" if view == "transformers" else "PreTrainedTokenizerFast"
    loaded = f"{name}.from_pretrained({source})"
    if not hub and pairing.model.endswith(".json"):
        name, loaded = "PreTrainedTokenizerFast", f"PreTrainedTokenizerFast(tokenizer_file={pairing.model!a})"
    return [f"from transformers import {name}", f"tokenizer = {loaded}"]


def sending_ids(pairing: Pairing, view: str, is_chat: bool, has_variables: bool = False) -> str:
    usage = pairing.usage
    url = parse_spec(pairing.impl)[1].partition("?")[0] if kind_of(pairing.impl) == "server" else _USUAL_SERVER
    url = url.rstrip("/").removesuffix("/v1")
    text = f"{usage.prompt!a} + text" if usage.prompt else "text"
    cut = f", truncation=True, max_length={usage.limit}" if usage.limit else ""
    ids = f"tokenizer.encode({text}{cut})"
    if is_chat:
        settings = "add_generation_prompt=True, return_dict=False" + ", **chat_template_kwargs" * has_variables
        ids = f"tokenizer.apply_chat_template(messages, tools=tools, {settings})"
    path, field = ("/completion", "prompt") if pairing.decodes else ("/v1/embeddings", "input")
    request = f"reply = requests.post({url + path!a}, json={{{field!r}: ids}}).json()"
    return "\n".join(["import requests", *loading(pairing, view), f"ids = {ids}", request])


def cutting(pairing: Pairing, view: str, room: int) -> str:
    offsets = "spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True).offset_mapping"
    cut = f"text = text[: spans[{room}][0]] if len(spans) > {room} else text"
    return "\n".join([*loading(pairing, view), offsets, cut])
