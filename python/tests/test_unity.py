"""A unity build joins files, and a private name in one could then silently overload that of another."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRIVATE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.M | re.S)
TYPE = r"(?:struct|class|enum class) (\w+)"
OTHER = r"(?!using|enum|template|namespace|__extension__)\w[^(={\n]*[ &*](\w+)(?:\(| =|\{|;)"
DECLARATION = re.compile(f"^(?:{TYPE}|{OTHER})", re.M)


def private_names(text):
    return {"".join(name) for block in PRIVATE.findall(text) for name in DECLARATION.findall(block)}


def test_private_names_are_found():
    text = "namespace {\nstruct A {\n  int b;\n};\nint kC = 1;\nconst A* d(int e) {}\n}  // namespace\nint f();\n"
    assert private_names(text) == {"A", "kC", "d"}


def test_no_two_files_of_a_group_share_one():
    groups = re.findall(r'set\(group_\w+ "(.*)"\)', (ROOT / "cmake/unity.cmake").read_text())
    owners = defaultdict(list)
    for folder in ("support", "ir", "passes", "backends", "cmd"):
        for file in ROOT.glob(f"{folder}/**/*.cpp"):
            path = file.relative_to(ROOT).as_posix()
            group = next(group for group in groups if re.match(group, path))
            for name in private_names(file.read_text()) if file.stem != "generate_schemas" else ():
                owners[group, name].append(path)
    assert len(owners) > 1000
    assert {name: files for (_, name), files in owners.items() if len(files) > 1} == {}
