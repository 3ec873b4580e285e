"""Keep long texts off the page."""

MAX_CHARACTERS = 2_000
"""A longer text is clipped on the page. results.json has all of it."""


def clipped(text: str, limit: int = MAX_CHARACTERS) -> str:
    return (
        text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"
    )
