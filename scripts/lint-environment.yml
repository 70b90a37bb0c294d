# What ./dev lint installs into .cache/lint.
name: tensoropt-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  - python=3.12
  - ruff
  - mypy
