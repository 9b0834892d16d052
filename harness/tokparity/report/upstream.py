"""The facts for a bug report that the user writes. They repeat the fault without tokparity, and hold no local path."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PureWindowsPath

from tokparity.checks.registry import ASKING, case_of, check_of
from tokparity.core.answers import is_failure
from tokparity.core.chats import Chat
from tokparity.core.notation import code_points, printable, shell_command, show
from tokparity.report.commands import command_on, reproduce_command
from tokparity.report.markup import block, code, prose
from tokparity.report.results import Finding, Run
from tokparity.runtimes.spec import parse_spec
from tokparity.sources.address import parse_id

FACTS = "Facts for a bug report"
IN_YOUR_OWN_WORDS = (
    "Search for an existing report first, and write yours in your own words. "
    "Some projects, such as llama.cpp, take no generated reports."
)
_MODEL_FOLDER = "MODEL_FOLDER"
_IN_THE_HUB_CACHE = re.compile(r"models--([\w.-]+?)--([\w.-]+)[/\\]snapshots[/\\]([0-9a-f]{40})[/\\]?$")
_FOLDERS = re.compile(r"""(?<![^\s'"(=\[])(?:~|\.\.?|[A-Za-z]:)?(?:[/\\][^\s/\\'"]+)+[/\\]""")
"""The folders of a path in a message, up to the name of its file."""


def _file_name(path: str) -> str:
    """Give the last part of a path or a URL, whichever system wrote it."""
    return PureWindowsPath(path.partition("?")[0]).name


def _made_public(run: Run) -> Run:
    """Return the run with no path or address of the user's: a hub id or a placeholder stands for each."""
    model, revision = run.model, run.revision
    if not revision:
        if cached := _IN_THE_HUB_CACHE.search(model):
            model, revision = f"{cached[1]}/{cached[2]}", cached[3]
        elif model.endswith((".json", ".gguf")):
            model = _file_name(model)
        else:
            model = _MODEL_FOLDER
    gguf = run.gguf if not run.gguf or run.gguf.startswith("hf://") else _file_name(run.gguf)
    row, _ = parse_spec(run.impl)
    impl = row.form if ":" in run.impl and row.real else run.impl
    public = {run.gguf: gguf, run.impl: impl}
    command = ["@".join(filter(None, (model, revision))), *(public.get(word) or word for word in run.command[1:])]
    expected_from = _file_name(run.expected_from) if run.assumed else run.expected_from
    return replace(
        run, model=model, revision=revision, gguf=gguf, impl=impl, command=command, expected_from=expected_from
    )


def _without_paths(message: str, run: Run) -> str:
    """Cut the paths in a runtime's message to their file names."""
    # These two are replaced whole, since a folder's name may hold a space.
    for path, name in ((run.gguf, _file_name(run.gguf or "")), (run.model, _MODEL_FOLDER)):
        if path and path != _file_name(path) and not (path == run.model and run.revision):
            message = message.replace(path, name)
    return _FOLDERS.sub("", message)


def _model_fact(run: Run) -> str:
    """Name the model of a run that was made public, by a hub id if one is known."""
    if run.revision:
        return code(f"{run.model}@{run.revision}")
    if run.stated_model:
        return f"{code(run.stated_model)}, by the file's metadata. A local copy was compared, here {code(run.model)}"
    return f"a local one, here {code(run.model)}. Add its hub id, or that of a public model with this tokenizer"


def bug_report(finding: Finding, run: Run, versions: Mapping[str, str]) -> list[str]:
    """List, as Markdown, what was compared, the smallest input with both answers, and commands that repeat it."""
    if finding.is_death or finding.is_refusal:
        finding = replace(finding, result=finding.result and _without_paths(finding.result, run))
    elif is_failure(finding.result):
        finding = replace(finding, result={"error": _without_paths(str(finding.result["error"]), run)})
    version = _without_paths(run.impl_version or "unknown", run)
    run = _made_public(run)
    lines = [
        f"- Model: {_model_fact(run)}",
        f"- Runtime: {code(run.impl)}, version {code(version)}",
        f"- Compared with: {code(', '.join(f'{name} {version}' for name, version in versions.items()))}",
    ]
    if run.gguf:
        origin = "" if "--gguf" in run.command else ", as `tokparity convert` writes it"
        lines.append(f"- File: {code(run.gguf)}{origin}. Only its metadata matters")
    if finding.advisory:
        lines.append(f"- Known as: {code(finding.advisory.name)} {prose(finding.advisory.link or '')}".rstrip())
    if finding.stage:
        lines.append(f"- Stage: {prose(finding.stage)} ({'proven' if finding.proven else 'placed'})")
    for fault in (other for other in run.findings if other.blame == "file"):
        what = ", ".join(fault.keys) or fault.rule or fault.check
        lines.append(f"- The file has a fault too, without which this may not show: {code(what)}")
    return [
        *lines,
        "",
        *block(_example_facts(finding, run)),
        *_without_tokparity(finding, run),
        "With tokparity:",
        "",
        *block([reproduce_command(finding, run)], "sh"),
    ]


def _example_facts(finding: Finding, run: Run) -> list[str]:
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
    if word := finding.everyday:
        facts += ["", f"an everyday word: {show(word.text)}"]
        facts += [f"{printable(run.expected_from)}: {show(word.expected)}", f"{run.impl}: {show(word.result)}"]
    return facts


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
    words = ["llama-tokenize", "-m", _file_name(gguf)]
    words += ["--ids", "--log-disable", "--no-escape"]
    words += ([] if special else ["--no-bos"]) + ([] if finding.parse_special else ["--no-parse-special"])
    return command_on(text, [*words, "-p", text], [*words, "--stdin"])
