"""The evidence for each form, gathered from many tests."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import TypeAlias

from capmatrix.model.version import PtxVersion
from capmatrix.results.order import by_number
from capmatrix.results.schema import STRENGTH, Evidence, EvidenceGroup

EvidenceByCell: TypeAlias = Mapping[str, Mapping[str, Evidence]]
"""By target and PTX version."""

_Row: TypeAlias = frozenset[tuple[str, Evidence]]
"""A form's evidence on one target, by PTX version."""


class _Record:
    """The evidence of all the forms that the same tests have seen in the same way."""

    __slots__ = ("rows",)

    def __init__(self, rows: dict[str, _Row]) -> None:
        self.rows = rows


_UNSEEN = _Record({})


class EvidenceBook:
    """A million cells fit and are added quickly, because forms share records, and records rows."""

    def __init__(self) -> None:
        self._records: dict[str, dict[str, _Record]] = {}
        """By toolkit and form."""
        self._rows: dict[_Row, _Row] = {}

    def add(self, toolkit: str, forms: Sequence[str], new: EvidenceByCell) -> None:
        records = self._records.setdefault(toolkit, {})
        rows = {target: self._shared(frozenset(row.items())) for target, row in new.items()}
        before = list(map(records.get, forms, repeat(_UNSEEN)))
        after = {record: self._extended(record, rows) for record in set(before)}
        records.update(zip(forms, map(after.__getitem__, before), strict=True))

    def add_group(self, group: EvidenceGroup) -> None:
        self.add(group.toolkit, group.forms, seen_in(group))

    def kinds(self, toolkit: str, form: str, target: str) -> list[Evidence]:
        """The evidence at each PTX version at which the form was seen on the target."""
        record = self._records.get(toolkit, {}).get(form, _UNSEEN)
        return [kind for _, kind in record.rows.get(target, ())]

    def groups(self) -> list[EvidenceGroup]:
        """The forms with equal evidence, in the order of their toolkits and first ids."""
        return [group for toolkit in sorted(self._records) for group in self._groups_of(toolkit)]

    def _groups_of(self, toolkit: str) -> Iterator[EvidenceGroup]:
        records = self._records[toolkit]
        distinct = set(records.values())
        targets = by_number({target for record in distinct for target in record.rows})
        by_rows: dict[tuple[_Row | None, ...], list[str]] = {}
        forms_of = {
            record: by_rows.setdefault(tuple(map(record.rows.get, targets)), [])
            for record in distinct
        }
        for form in sorted(records):
            forms_of[records[form]].append(form)
        written = {row: _by_evidence(dict(row)) for row in self._rows}
        for rows, forms in sorted(by_rows.items(), key=lambda pair: pair[1][0]):
            pairs = zip(targets, rows, strict=True)
            cells = {target: written[row] for target, row in pairs if row is not None}
            yield EvidenceGroup(toolkit, forms, cells)

    def _extended(self, record: _Record, rows: Mapping[str, _Row]) -> _Record:
        old = record.rows
        merged = {**old, **rows}
        for target in old.keys() & rows.keys():
            merged[target] = self._shared(_strongest(old[target], rows[target]))
        return _Record(merged)

    def _shared(self, row: _Row) -> _Row:
        return self._rows.setdefault(row, row)


def seen_in(group: EvidenceGroup) -> dict[str, dict[str, Evidence]]:
    return {
        target: {ptx: kind for kind, versions in row.items() for ptx in versions}
        for target, row in group.cells.items()
    }


def _strongest(row: _Row, other: _Row) -> _Row:
    merged = dict(row)
    for ptx, kind in other:
        both = merged.get(ptx, kind), kind
        # A full build can refuse what the checks accepted, and then the refusal counts.
        merged[ptx] = "refused" if "refused" in both else max(both, key=STRENGTH.index)
    return frozenset(merged.items())


def _by_evidence(row: Mapping[str, Evidence]) -> dict[Evidence, list[str]]:
    versions = sorted(row, key=PtxVersion.parse)
    return {
        kind: [v for v in versions if row[v] == kind] for kind in STRENGTH if kind in row.values()
    }
