"""Bring what earlier releases stored up to today's form, as it is read. No other module knows of those releases."""

import re
from typing import Any

_COMMAND = re.compile(r"`([^`]+)`|(tokparity fix .+?)(?= ; |$)")


def upgraded_signature(signature: dict[str, Any], message: object) -> dict[str, Any]:
    """Name the rule of a fault of the whole file, of which there were two before rules had names."""
    if signature.get("check") != "file" or "rule" in signature:
        return signature
    is_misfit = re.fullmatch(r"[\d,]+ tokens, and [\d,]+ rows in \S+", str(message))
    return signature | {"rule": "embedding-rows" if is_misfit else "truncated-file"}


def upgrade_report(report: dict[str, Any]) -> None:
    """Add the fields that renderers now read, where earlier ones took them out of sentences and names."""
    for run in report["runs"]:
        verdict, action = run.get("verdict") or "", run.get("action") or ""
        run.setdefault("state", verdict.removesuffix(action).strip())
        run.setdefault("headline", run["state"])
        run.setdefault("commands", re.findall(r"tokparity fix .+", action))
        run.setdefault("stuck", [word for name in run.get("checks", ()) for word in name.split() if "=" in word])
        for finding in (*run.get("findings", ()), *run.get("fixed", ())):
            finding["signature"] = upgraded_signature(finding.get("signature", {}), finding.get("result"))
            finding.setdefault("rule", finding["signature"].get("rule"))
            for one in (finding, *(finding.get("includes") or ())):
                if "advisory" not in one:
                    one["looked_up"] = False
    for file in report.get("files") or ():
        file.setdefault("commands", ["".join(found) for found in _COMMAND.findall(file["action"] or "")])
