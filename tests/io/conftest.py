import contextlib

import pytest

from gpjax_mm.errors import InputError


@pytest.fixture(scope="session")
def refused():
    """Checks that a block raises one line that names the file, then the cause."""

    @contextlib.contextmanager
    def check(path, cause):
        with pytest.raises(InputError) as caught:
            yield
        name, _, message = str(caught.value).partition(": ")
        assert name == str(path)
        assert cause in message
        assert "\n" not in message

    return check


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes under a name and returns the path."""

    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A folder that the examples of a property test may share."""
    return tmp_path_factory.mktemp("scratch")
