"""The same as `har train`."""

import sys

from har.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
