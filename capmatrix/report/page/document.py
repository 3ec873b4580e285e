"""Put the template, the styles, the scripts and the data into one file."""

import gzip
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

import jinja2
import msgspec

from capmatrix.report.page.data import RunData, TableData
from capmatrix.report.words import readable_time

_ASSETS = Path(__file__).with_name("assets")
_STYLES = ("base", "findings", "controls", "grid", "cells", "detail")
_SCRIPTS = (
    *("dom", "data", "cells", "wording", "rows"),
    *("gpus", "syntax", "opcodes", "paste", "readings", "errors"),
    *("places", "matches", "sections", "search", "filter", "tree"),
    *("heads", "building", "lines", "grid", "nights", "detail"),
    *("address", "controls", "main"),
)
"""The scripts share one scope, and each uses only the ones before it."""


def packed(data: TableData | RunData) -> str:
    return b64encode(gzip.compress(msgspec.json.encode(data), 6, mtime=0)).decode()


def document(table_data: str, run_data: RunData, **context: object) -> str:
    """`table_data` is already packed."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["readable_time"] = readable_time
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return environment.from_string(_asset("page.html")).render(
        table_data=table_data,
        run_data=packed(run_data),
        style=style,
        script=script,
        # Even if some text were not escaped, the browser would not run it or fetch anything.
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        **context,
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
