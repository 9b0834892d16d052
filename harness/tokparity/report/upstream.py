"""What a runtime's maintainers need, ready to paste. It repeats the fault without tokparity."""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath

from tokparity.checks.registry import ASKING, case_of, check_of
from tokparity.core.chats import Chat
from tokparity.core.notation import code_points, printable, shell_command, show
from tokparity.report.commands import command_on, reproduce_command
from tokparity.report.markup import block, code, prose
from tokparity.report.results import Finding, Run
from tokparity.sources.address import parse_id


def bug_report(finding: Finding, run: Run, versions: Mapping[str, str]) -> list[str]:
    given: dict[str, object] = {
        "text": finding.text,
        "texts": finding.texts,
        "ids": finding.ids,
        "id": finding.token_id,
    }
    given |= {"token": finding.token, "messages": finding.messages, **(finding.settings or {})}
    given |= {"prefix": finding.prefix, "suffix": finding.suffix}
    given |= {} if finding.show_special else {"special tokens shown": False}
    facts = [f"{name}: {show(value)}" for name, value in given.items() if value is not None]
    facts += [f"code points: {points}"] if (points := code_points(finding.text)) else []
    if finding.text is not None:
        facts.append(", ".join(f"{flag}: {on}" for flag, on in finding.options._asdict().items()))
    if finding.is_death or finding.is_refusal:
        facts.append(f"{finding.check}: {' '.join(filter(None, (finding.signal, finding.result)))}")
    else:
        facts += [f"{printable(run.expected_from)}: {show(finding.expected)}", f"{run.impl}: {show(finding.result)}"]
        facts += [
            f"{side} prompt: {show(text)}" for side, text in zip(("right", "given"), finding.prompts, strict=False)
        ]
    files = [run.gguf] if run.gguf else []
    faults = [other for other in run.findings if other.blame == "file"]
    model = "@".join(filter(None, (run.model, run.revision)))
    return [
        f"**Tokenizer differs from {prose(run.expected_from)}: {prose(finding.cause)}**",
        "",
        f"- Model: {code(model)}",
        f"- Runtime: {code(run.impl)}, version {code(run.impl_version or 'unknown')}",
        f"- Compared with: {code(', '.join(f'{name} {version}' for name, version in versions.items()))}",
        *(f"- File, to be attached: {code(PurePosixPath(gguf).name)}. Only its metadata matters." for gguf in files),
        *(f"- The file has a fault too, without which this may not show: {prose(fault.cause)}" for fault in faults),
        "",
        *block(facts),
        *_without_tokparity(finding, run),
        "With tokparity:",
        "",
        *block([reproduce_command(finding, run)], "sh"),
    ]


def _without_tokparity(finding: Finding, run: Run) -> list[str]:
    llama = run.impl.startswith(("llama.cpp", "server:"))
    # `llama-tokenize` adds special tokens only where the file asks for BOS.
    special = finding.add_special and not (llama and run.adds_bos is False)
    lines = []
    if finding.text is not None and special != finding.add_special:
        lines += ["`llama-tokenize` adds no special tokens with this file, so neither side does below.", ""]
    check = check_of(finding)
    # transformers alone renders a conversation, and neither library has one call that streams ids.
    is_one_call = finding.expected_by == "transformers" if finding.messages is not None else not check.is_optional
    if finding.expected_by and is_one_call:
        lines += ["Hugging Face's side:", "", *block(_python(finding, run, special), "python")]
    if llama and finding.text is not None:
        lines += ["llama.cpp's side:", "", *block([_llama_tokenize(finding, run, special)], "sh")]
    elif llama and finding.messages is not None:
        lines += ["llama.cpp's side, from a llama-server that has the model:", "", *block([_curl(finding)], "sh")]
    elif llama and check.in_llama_cpp and (case_of(finding) or check.name not in ASKING):
        lines += [f"llama.cpp's side is {check.in_llama_cpp}.", ""]
    return lines


def _curl(finding: Finding) -> str:
    body = {"messages": finding.messages, **(finding.settings or {})}
    body = {{"variables": "chat_template_kwargs"}.get(name, name): value for name, value in body.items()}
    return shell_command(["curl", "http://localhost:8080/apply-template", "--data-raw", json.dumps(body)])


def _python(finding: Finding, run: Run, special: bool) -> list[str]:
    hub = parse_id(run.model) if run.revision else None
    source = f"{hub.repo!a}, revision={run.revision!a}" if hub else ascii(run.model)
    source += f", subfolder={hub.path!a}" if hub and hub.path else ""
    ids = [finding.token_id] if finding.ids is None else finding.ids
    text = show(finding.text, limit=None).encode("ascii", "backslashreplace").decode()
    if finding.expected_by == "transformers":
        source += ", trust_remote_code=True" if "--trust-remote-code" in run.command else ""
        lines = ["from transformers import AutoTokenizer", f"tokenizer = AutoTokenizer.from_pretrained({source})"]
        if run.model.endswith(".json") and not run.revision:
            lines = [
                "from transformers import PreTrainedTokenizerFast",
                f"tokenizer = PreTrainedTokenizerFast(tokenizer_file={run.model!a})",
            ]
        call = f"encode({text}, add_special_tokens={special}, split_special_tokens={not finding.parse_special})"
    else:
        file = run.model if run.model.endswith(".json") else f"{run.model}/tokenizer.json"
        loaded = f"from_pretrained({source})" if run.revision else f"from_file({file!a})"
        lines = ["from tokenizers import Tokenizer", f"tokenizer = Tokenizer.{loaded}"]
        if hub and hub.path:  # Tokenizer.from_pretrained knows no subfolders.
            loaded = f"from_file(hf_hub_download({source}, filename='tokenizer.json'))"
            lines[1:] = ["from huggingface_hub import hf_hub_download", f"tokenizer = Tokenizer.{loaded}"]
        lines += ["tokenizer.no_padding()", "tokenizer.no_truncation()"]
        lines += [] if finding.parse_special else ["tokenizer.encode_special_tokens = True"]
        call = f"encode({text}, add_special_tokens={special}).ids"
    if finding.messages is not None:
        chat = Chat(finding.messages, **finding.settings or {})
        named: dict[str, object] = {"add_generation_prompt": chat.add_generation_prompt, "chat_template": chat.template}
        named |= chat.template_variables | {"tools": chat.tools}
        more = "".join(f", {name}={value!a}" for name, value in named.items() if value is not None)
        return [*lines, f"print(tokenizer.apply_chat_template({finding.messages!a}{more}, return_dict=False))"]
    if finding.text is None:
        return [*lines, f"print(repr(tokenizer.decode({show(ids, limit=None)}, skip_special_tokens=False)))"]
    return [*lines, f"print(tokenizer.{call})"]


def _llama_tokenize(finding: Finding, run: Run, special: bool) -> str:
    text, gguf = finding.text or "", run.gguf or "model.gguf"
    words = ["llama-tokenize", "-m", PurePosixPath(gguf).name if "://" in gguf else gguf]
    words += ["--ids", "--log-disable", "--no-escape"]
    words += ([] if special else ["--no-bos"]) + ([] if finding.parse_special else ["--no-parse-special"])
    return command_on(text, [*words, "-p", text], [*words, "--stdin"])
