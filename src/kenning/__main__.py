"""The command's entry point, and the one place where an error becomes a sentence."""

import io
import sys

from kenning.errors import KenningError


def main() -> None:
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] not in (["--help"], ["-h"]):
        from kenning.hook import command

        command.main(sys.argv[2:])  # Before click, which is slow to import and exits with 2 on a usage error.
    from kenning.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="kenning")
    except KenningError as error:
        sys.exit(f"kenning: {error}")
    except OSError as error:
        sys.exit(f"kenning: {error.strerror or error}" + (f": {error.filename}." if error.filename else "."))


if __name__ == "__main__":
    main()
