"""Hatchling's hook: builds the program with ./dev, and puts it into the wheel."""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# As the sysroot in environment.yml and the deployment target in CMakeLists.txt have it.
TAGS = {"Linux": "manylinux_2_28", "Darwin": "macosx_14_0"}


class ProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if platform.system() not in TAGS:
            raise SystemExit(f"tensoropt builds only on Linux and macOS, and this is {platform.system()}")
        root = Path(self.root)
        # pip isolates a build through PYTHONPATH, which would break the venv that ./dev may make.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        if subprocess.run(["bash", root / "dev", "build-for-package"], env=environment, check=False).returncode != 0:
            raise SystemExit("tensoropt could not be built; the cause is above")
        paths = ["-m", "scripts.bundle", "build-package/tensoropt", ".env", "python/tensoropt/bundle"]
        subprocess.run([sys.executable, *paths], cwd=root, check=True)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{TAGS[platform.system()]}_{platform.machine()}"
