"""The tensoropt command, which becomes the program itself."""

import os
import sys

from ._program import program_path


def main() -> None:
    program = program_path()
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        print(f"tensoropt: error: cannot run {program}: {error.strerror}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
