"""Which libraries a program loads, and how to make a copy load those beside it, on Linux and on macOS."""

import platform
import re
import subprocess
import sys
from pathlib import Path

IS_MACOS = platform.system() == "Darwin"
# Loaded on first need, so nothing lists it.
RUNTIME = "libonnxruntime.1.dylib" if IS_MACOS else "libonnxruntime.so.1"
# manylinux promises older versions of these, so under their own names the newer ones would count as the system's.
SYSTEM_NAMES = ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1")
# So would the versions of their symbols. The loader only compares these, so any name of the same length serves.
SYMBOL_VERSIONS = {b"GLIBCXX": b"OWNGCXX", b"CXXABI": b"OWNABI"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def needed_libraries(binary: Path, environment: Path) -> dict[str, Path]:
    """Those of the environment, directly or through another, by the name that each is loaded by."""
    if IS_MACOS:
        found: dict[str, Path] = {}
        pending = [binary]
        while pending:
            for name in set(re.findall(r"@rpath/(\S+)", output_of("otool", "-L", pending.pop()))) - found.keys():
                found[name] = (environment / "lib" / name).resolve()
                pending.append(found[name])
        return found
    listing = output_of("ldd", binary)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"bundle: {binary} needs {', '.join(missing)}; delete .env and build again")
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (.+) \(0x", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(environment)}


def rename_symbol_versions(binary: Path) -> None:
    version = re.compile(rb"(?<=\0)(%b)(?=_[\d.]+\0)" % b"|".join(SYMBOL_VERSIONS))
    binary.write_bytes(version.sub(lambda match: SYMBOL_VERSIONS[match[1]], binary.read_bytes()))


def relocate(program: Path, libraries: Path) -> None:
    """The libraries already look beside themselves."""
    if IS_MACOS:
        for path in re.findall(r"LC_RPATH\n.*\n +path (.*) \(offset", output_of("otool", "-l", program)):
            output_of("install_name_tool", "-delete_rpath", path, program)
        output_of("install_name_tool", "-add_rpath", "@loader_path/../lib", program)
        output_of("codesign", "--force", "--sign", "-", program)
        return
    # RPATH, unlike RUNPATH, wins over an LD_LIBRARY_PATH that has another protobuf or ONNX.
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", program)
    private = {name: name.replace(".so", "-tensoropt.so") for name in SYSTEM_NAMES if (libraries / name).exists()}
    for name, own in private.items():
        output_of("patchelf", "--set-soname", own, (libraries / name).rename(libraries / own))
    replacements = [word for name, own in private.items() for word in ("--replace-needed", name, own)]
    for binary in (program, *libraries.iterdir()):
        output_of("patchelf", *replacements, binary)
        rename_symbol_versions(binary)
