import pytest


@pytest.fixture(scope="package")
def served():
    """A server of the coffee grammar."""
    from serving import serving  # which skips without the server extra

    with serving() as served:
        yield served
