"""Runs ONNX models on a named backend: `run.py NAME --serve`, `run.py NAME MODEL INPUTS OUTPUTS`, or `--version`."""

import sys

from tensoropt_runners.cli import main

if __name__ == "__main__":
    sys.exit(main())
