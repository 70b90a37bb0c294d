# What ./dev lint installs into .cache/lint.
name: tensoropt-lint
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0  # has the compiler's own headers, which clang-tidy needs
  - python=3.12
  - ruff=0.16.9
  - mypy=1.20.0
