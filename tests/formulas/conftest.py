import pytest

from .inputs import fit


@pytest.fixture(scope="session")
def plain():
    return fit()
