"""A run's evidence for the page's cells, and the notes that a click on a cell shows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from capmatrix.model.form import without_numbers
from capmatrix.report.page.data import (
    CellEvidence,
    CellNote,
    Observations,
    PageMachine,
    Pool,
    PoolIndices,
    RunLengths,
    Topic,
    encode_runs,
)
from capmatrix.report.page.overview import machines_of
from capmatrix.report.page.wording import clipped
from capmatrix.report.runs.reproduce import portable_script, rerun_script
from capmatrix.report.runs.sentences import disagreement_sentence, on_machine, side_text
from capmatrix.report.words import at_ptx
from capmatrix.results.schema import Disagreement, EvidenceGroup, Execution, Results

MAX_DIAGNOSTIC_CHARACTERS = 600_000
"""The limit for all notes together, because a broken tool can disagree on a million cells."""

_LEFT_OUT = "Its diagnostic is in results.json; there are too many for this page."

_NoteKey = tuple[Topic, str | None, str | None, str, tuple[str, ...]]
"""The fields of a `CellNote` other than its forms. Notes with the same key are merged."""


def observations(
    results: Results, indices: Mapping[str, int], targets: Sequence[str]
) -> Observations:
    seen: Pool[CellEvidence] = Pool(())
    rows: Pool[PoolIndices] = Pool((0,) * len(targets))
    of_forms: dict[str, list[int]] = {}
    for group in results.evidence:
        if forms := [indices[name] for name in group.forms if name in indices]:
            row = rows.add(tuple(seen.add(_cell_evidence(group, target)) for target in targets))
            if group.toolkit not in of_forms:
                of_forms[group.toolkit] = [0] * len(indices)
            for form in forms:
                of_forms[group.toolkit][form] = row
    sets: Pool[RunLengths] = Pool()
    notes = [*_notes(results, indices, sets), *_skip_notes(results, indices, sets)]
    machines = [
        PageMachine(machine.name or machine.platform, machine.toolkits)
        for machine in machines_of(results)
    ]
    return Observations(seen.values(), rows.values(), of_forms, sets.values(), notes, machines)


def _cell_evidence(group: EvidenceGroup, target: str) -> CellEvidence:
    return tuple((kind, tuple(versions)) for kind, versions in group.cells.get(target, {}).items())


def _notes(
    results: Results, indices: Mapping[str, int], sets: Pool[RunLengths]
) -> Iterator[CellNote]:
    merged: dict[_NoteKey, list[int]] = {}
    for key, names in [*_disagreement_notes(results), *_other_notes(results)]:
        merged.setdefault(key, []).extend(indices[name] for name in names if name in indices)
    for (topic, toolkit, target, title, lines), forms in merged.items():
        if forms:
            yield CellNote(topic, toolkit, target, sets.add(encode_runs(forms)), title, list(lines))


def _skip_notes(
    results: Results, indices: Mapping[str, int], sets: Pool[RunLengths]
) -> Iterator[CellNote]:
    for skip in results.skips:
        # A skipped assembly without a toolkit is about a whole kernel, so it belongs to no form.
        if skip.stage == "execution" or (skip.stage == "assembly" and skip.toolkit):
            topic: Topic = "not executed" if skip.stage == "execution" else "not assembled"
            title = clipped(f"Skipped {skip.stage}{on_machine(*skip.machines)}: {skip.reason}")
            if forms := [indices[name] for name in skip.forms if name in indices]:
                yield CellNote(topic, skip.toolkit, None, sets.add(encode_runs(forms)), title, [])
            for target in skip.targets:
                yield CellNote(topic, skip.toolkit, target, None, title, [])


def _disagreement_notes(results: Results) -> Iterator[tuple[_NoteKey, Iterable[str]]]:
    """Once the page is full, a cell's note is only its sentence and a command that others share."""
    characters_left, shown, tables = MAX_DIAGNOSTIC_CHARACTERS, set(), results.selection.tables
    for topic, prefix, cell in _disagreements(results):
        form, place = cell.subject, (topic, cell.toolkit or None, cell.target)
        title = clipped(f"{prefix}It {disagreement_sentence([cell], at_ptx(cell.ptx))}")
        if characters_left > 0:
            numbers = f" ({cell.form.removeprefix(form)})" if form != cell.form else ""
            words = clipped("\n".join(cell.words)).splitlines()
            key = *place, title + numbers, _paragraphs(words, portable_script(cell, tables))
            if key not in shown:
                characters_left -= len(title) + sum(map(len, key[-1]))
                shown.add(key)
        else:
            script = rerun_script(cell, tables, is_broad=True)
            key = *place, title, _paragraphs([_LEFT_OUT], script)
        yield key, [form]


def _paragraphs(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    return (*first, "", *second) if first and second else (*first, *second)


def _disagreements(results: Results) -> Iterator[tuple[Topic, str, Disagreement]]:
    """Each disagreement, with its note's topic and the prefix of its note's title."""

    def topic(cell: Disagreement) -> Topic:
        # A replay has no toolkit and contradicts no cell: it compares a reference with a recording.
        return "contradicted" if cell.contradicts and cell.toolkit else "warning"

    for cell in results.disagreements:
        yield topic(cell), "", cell
    for issue in results.known_issues:
        for cell in issue.disagreements:
            yield topic(cell), f"Known issue {issue.name}. ", cell
    for cell in results.flaky:
        yield "warning", "Flaky, as a second try passed. ", cell


def _other_notes(results: Results) -> Iterator[tuple[_NoteKey, Iterable[str]]]:
    for conflict in results.conflicts:
        title = f"Conflicting evidence at PTX {conflict.ptx}"
        sides = tuple(clipped(side_text(side)) for side in conflict.witnesses)
        key: _NoteKey = "warning", conflict.toolkit, conflict.target, title, sides
        yield key, map(without_numbers, conflict.forms)
    for execution in results.executions:
        topic: Topic = "executed" if execution.hardware else "observed"
        title = clipped(_execution_title(execution))
        yield (topic, execution.toolkit, execution.target, title, ()), execution.forms
    for lowering in results.lowerings:
        title = clipped(f"SASS as expected: {lowering.quality}, as {lowering.becomes}")
        yield ("observed", lowering.toolkit, lowering.target, title, ()), lowering.forms
    for remark in results.remarks:
        lines = (clipped(remark.text),)
        yield ("observed", remark.toolkit, remark.target, "ptxas remarks", lines), remark.forms
    for audit in results.audits:
        parts = (("made code", audit.selected), ("refused it", audit.refused))
        what = "; ".join(
            f"{verb} at PTX {', '.join(versions)}" for verb, versions in parts if versions
        )
        title = clipped(f"{audit.compiler} {audit.version} {what}")
        yield ("observed", audit.toolkit, audit.target, title, ()), audit.forms


def _execution_title(execution: Execution) -> str:
    where = execution.gpu.name + on_machine(execution.machine)
    if not execution.hardware:
        return f"Not executed: a stand-in for the driver answered in place of {where}"
    if execution.built_for == execution.target:
        return f"Right values from {where}"
    return f"Right values from {where}, but built for {execution.built_for}, not for this target"
