"""cross.py ZIG BUILD INCLUDE JOBS TARGET...: compiles each file of a configured build for other machines.

It takes this machine's headers of the libraries, and links nothing.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def compiles(zig: str, entry: dict[str, str], include: str, target: str) -> bool:
    flags = [word for word in shlex.split(entry["command"]) if word.startswith(("-D", "-I", "-std="))]
    headers = ["-idirafter", include, "-idirafter", f"{include}/onnxruntime/core/session"]
    with tempfile.TemporaryDirectory() as folder:
        command = [zig, "c++", "-target", target, "-O0", "-g0", "-fno-sanitize=all", "-w", *flags, *headers]
        environment = {**os.environ, "ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
        done = subprocess.run([*command, "-c", entry["file"], "-o", f"{folder}/out.o"], env=environment, check=False)
    return done.returncode == 0


def main(zig: str, build: str, include: str, jobs: str, *targets: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_bytes())
    with ThreadPoolExecutor(int(jobs)) as pool:
        runs = {target: [pool.submit(compiles, zig, entry, include, target) for entry in entries] for target in targets}
    failed = [target for target in targets if not all(run.result() for run in runs[target])]
    for target in targets:
        print(f"{target}: {'FAILED' if target in failed else 'every source file compiles'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
