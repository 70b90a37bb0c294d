"""Installs conda-forge packages on a machine that has no conda: install_packages.py FOLDER SPEC..."""

import asyncio
import os
import sys

from rattler import MatchSpec, VirtualPackage, install, solve


async def create(folder: str, specs: list[str]) -> None:
    # Only lenient parsing takes conda's name=version=build.
    parsed = [MatchSpec(spec, strict=False) for spec in specs]
    records = await solve(["conda-forge"], parsed, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    # Rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
