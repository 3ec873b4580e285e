"""Where capmatrix keeps what it can fetch or work out again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_dir() -> Path:
    """It may not exist yet."""
    chosen = os.environ.get("CAPMATRIX_CACHE") or user_cache_path("capmatrix", appauthor=False)
    return Path(os.path.expanduser(chosen)).absolute()
