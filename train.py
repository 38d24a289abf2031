"""The same as `har train`."""

from har.cli import program

if __name__ == "__main__":
    program("train")
