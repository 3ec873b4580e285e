import re
from pathlib import Path

import pytest

from ..gpu.conftest import in_machine, stand_in, stand_in_folder  # noqa: F401


@pytest.fixture(scope="session")
def example():
    """The code blocks of one language in a page of the docs."""

    def blocks(page, language):
        text = (Path(__file__).parents[2] / "docs" / page).read_text()
        return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)

    return blocks
