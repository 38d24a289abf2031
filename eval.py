"""The same as `har eval`."""

from har.cli import program

if __name__ == "__main__":
    program("eval")
