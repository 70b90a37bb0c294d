"""Makes a folder that runs from anywhere: -m scripts.bundle PROGRAM ENVIRONMENT FOLDER

It has bin/tensoropt, the libraries that it takes from the conda environment in lib/, their licences, and the runners.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

from scripts.linking import RUNTIME, needed_libraries, relocate

ROOT = Path(__file__).parent.parent
# Their headers are compiled into the program.
HEADER_PACKAGES = {"cli11", "nlohmann_json", "tomlplusplus"}


def copy_licences(package: dict[str, Any], environment: Path, folder: Path) -> None:
    shipped = Path(package["extracted_package_dir"], "info/licenses")
    files = {path.relative_to(shipped): path for path in shipped.rglob("*") if path.is_file()}
    files |= {Path(Path(name).name): environment / name for name in package["files"] if "share/licenses/" in name}
    if not files:
        sys.exit(f"bundle: the licence of {package['name']} is no longer in {shipped}; delete .env and build again")
    for name, source in files.items():
        destination = folder / package["name"] / name
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)


def bundle_licences(libraries: list[Path], environment: Path, folder: Path) -> None:
    bundled = {str(path.relative_to(environment)) for path in libraries}
    packages = [json.loads(path.read_bytes()) for path in sorted(environment.glob("conda-meta/*.json"))]
    index = ""
    for package in packages:
        if package["name"] in HEADER_PACKAGES or bundled.intersection(package["files"]):
            copy_licences(package, environment, folder)
            index += f"{package['name']} {package['version']}: {package['license']}\n"
    (folder / "INDEX").write_text(index, encoding="utf-8")
    # GCC's libraries come with the text of their exception alone; the linker has the licence that it amends.
    for package in packages:
        if package["name"].startswith("ld_impl_"):
            for text in Path(package["extracted_package_dir"], "info/licenses").rglob("COPYING3"):
                shutil.copyfile(text, folder / "GPL-3.0")


def bundle(program: Path, environment: Path, folder: Path) -> None:
    runtime = (environment / "lib" / RUNTIME).resolve()
    libraries = {RUNTIME: runtime} | needed_libraries(runtime, environment) | needed_libraries(program, environment)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "bin").mkdir(parents=True)
    (folder / "lib").mkdir()
    # A wheel holds no links, so each is copied under the name that it is loaded by.
    for name, path in libraries.items():
        shutil.copy(path, folder / "lib" / name)
    relocate(Path(shutil.copy(program, folder / "bin/tensoropt")), folder / "lib")
    bundle_licences(list(libraries.values()), environment, folder / "licenses")
    shutil.copyfile(ROOT / "LICENSE", folder / "LICENSE")
    litter = shutil.ignore_patterns("node_modules", "__pycache__")
    shutil.copytree(ROOT / "runners", folder / "share/tensoropt/runners", ignore=litter)


if __name__ == "__main__":
    bundle(*(Path(argument).resolve() for argument in sys.argv[1:]))
