"""A digest of what the model's values mean, wherever and however they were written."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass

from capmatrix.model.requirement import Grid

_ORIGIN_FIELDS = ("where", "is_built_in")


class Fingerprints:
    """A value's fingerprint is the same in every process, unlike its `hash` or its pickle."""

    def __init__(self) -> None:
        # Each value is kept beside its digest, so that no other object can reuse its id.
        self._known: dict[int, tuple[object, str]] = {}

    def of(self, value: object) -> str:
        if value is None or isinstance(value, str | int):
            return repr(value)
        if id(value) not in self._known:
            # An entry of the cached table has its own type only once its parts have been read.
            parts = ",".join(self._parts(value))
            text = f"{type(value).__name__}({parts})"
            self._known[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: object) -> Iterable[str]:
        if is_dataclass(value):
            names = (field.name for field in fields(value) if field.name not in _ORIGIN_FIELDS)
            return (self.of(getattr(value, name)) for name in names)
        if isinstance(value, tuple | list):
            return map(self.of, value)
        if isinstance(value, set | frozenset):
            return sorted(map(self.of, value))
        if isinstance(value, Mapping):
            return (self.of(part) for item in value.items() for part in item)
        if isinstance(value, Grid):
            return map(self.of, (value.versions, value.targets, value.existing.bits))
        if isinstance(value, re.Pattern):
            return [repr(value.pattern)]
        raise TypeError(f"a {type(value).__name__} has no fingerprint")
