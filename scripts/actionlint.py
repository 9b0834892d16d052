"""Lint the GitHub workflows with conda-forge's actionlint, which is installed into the environment on first use."""

import asyncio
import subprocess
import sys
from pathlib import Path

import rattler

PREFIX = Path(sys.prefix, "actionlint")


async def install() -> None:
    records = await rattler.solve(["conda-forge"], ["actionlint"], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, PREFIX, show_progress=False)


if __name__ == "__main__":
    if not (PREFIX / "bin/actionlint").exists():
        asyncio.run(install())
    workflows = sorted(Path(__file__).parents[1].glob(".github/workflows/*.yml"))
    sys.exit(subprocess.run([PREFIX / "bin/actionlint", *workflows], check=False).returncode)
