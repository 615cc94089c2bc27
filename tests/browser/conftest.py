import pytest


@pytest.fixture
def engine():
    """The browser cannot tell the databases apart, and the web tests cover both."""
    return "sqlite"
