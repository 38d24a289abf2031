"""The same as `har eval`."""

import sys

from har.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
