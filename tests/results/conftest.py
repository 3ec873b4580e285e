import pytest
from nights import Night


@pytest.fixture
def night():
    return Night
