import pytest

from har.io.read import read_file


@pytest.fixture
def save(tmp_path):
    """Write text or bytes exactly as given, and return the path."""

    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def read(save):
    return lambda content, name="data.csv", **options: read_file(save(content, name), **options)


@pytest.fixture
def stream(read):
    """The only stream of a file."""

    def only(content, name="data.csv", **options):
        (found,) = read(content, name, **options).streams.values()
        return found

    return only
