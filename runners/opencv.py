"""`run.py opencv`, with a time limit of its own for each case."""

import sys

from tensoropt_runners.cli import main

if __name__ == "__main__":
    sys.exit(main("opencv", timeout=30))
