"""Merge the results of shards, machines and toolkits. It needs no table."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from datetime import datetime

from msgspec.structs import replace

from capmatrix.model.errors import CapmatrixError
from capmatrix.results.merge.builder import ResultsBuilder, RunHeading
from capmatrix.results.merge.conflicts import conflicts_among
from capmatrix.results.merge.shards import whole_runs
from capmatrix.results.order import by_number
from capmatrix.results.schema import (
    STRENGTH,
    Conflict,
    Evidence,
    MadeWith,
    Matrix,
    MatrixCell,
    Results,
    Selection,
    Skip,
)

_RANKS = {name: rank for rank, name in enumerate(("claimed", *STRENGTH, "contradicted"))}


def merge(parts: Sequence[Results]) -> Results:
    """The order of the parts does not matter, and a part that is given twice counts once."""
    parts = sorted(parts, key=lambda part: (part.started, part.seconds, str(part.machines)))
    parts = [part for index, part in enumerate(parts) if part not in parts[:index]]
    runs = [_joined(shards) if shards[0].shard else shards[0] for shards in whole_runs(parts)]
    if len(runs) == 1:
        return runs[0]
    _check_tables(runs)
    if len({machine.name for run in runs for machine in run.machines}) > 1:
        runs = list(map(_with_machine_named, runs))
    merged = _joined(runs, conflicts_among(runs))
    merged.skips = [left for skip in merged.skips if (left := _unmet(skip, merged))]
    return merged


def _check_tables(runs: Sequence[Results]) -> None:
    """A toolkit's matrix can show only one table's verdicts."""
    first_digests: dict[str | None, list[str]] = {}
    for run in runs:
        digests = run.made_with.table_digest
        for matrix in run.matrices:
            earlier = first_digests.setdefault(matrix.toolkit, digests)
            if set(earlier).isdisjoint(digests):
                raise CapmatrixError(
                    f"ptxas {matrix.toolkit} was run with two tables, {earlier[0][:12]} and "
                    f"{digests[0][:12]}; compare such results with --against"
                )


def _with_machine_named(run: Results) -> Results:
    """Failures and errors are plain text, so put the machine's name in front of each."""
    if len(run.machines) != 1:
        return run
    name = run.machines[0].name
    return replace(
        run,
        failures=[f"{name}: {text}" for text in run.failures],
        errors=[f"{name}: {text}" for text in run.errors],
    )


def _joined(parts: Sequence[Results], conflicts: Sequence[Conflict] = ()) -> Results:
    builder = ResultsBuilder()
    for part in parts:
        builder.absorb(part)
    builder.conflicts += conflicts
    features = {name: core for part in parts for name, core in part.features.items()}
    by_toolkit: dict[str, list[Matrix]] = {}
    for matrix in (matrix for part in parts for matrix in part.matrices):
        by_toolkit.setdefault(matrix.toolkit or "", []).append(matrix)
    matrices = [_matrix(by_toolkit[version], features, builder) for version in sorted(by_toolkit)]
    starts = [datetime.fromisoformat(part.started).timestamp() for part in parts]
    end = max(start + part.seconds for start, part in zip(starts, parts, strict=True))
    complete = all(part.complete for part in parts)
    results = builder.results(_heading(parts), end - min(starts), complete, matrices)
    results.features = dict(sorted(features.items()))
    return results


def _heading(parts: Sequence[Results]) -> RunHeading:
    selections = [part.selection for part in parts]
    return RunHeading(
        started=min(part.started for part in parts),
        made_with=MadeWith(
            capmatrix=_union(part.made_with.capmatrix for part in parts),
            python=_union(part.made_with.python for part in parts),
            platform=_union(part.made_with.platform for part in parts),
            table_digest=_union(part.made_with.table_digest for part in parts),
        ),
        selection=Selection(
            only=_widest([chosen.only for chosen in selections]),
            targets=_widest([chosen.targets for chosen in selections]),
            tables=list(dict.fromkeys(name for chosen in selections for name in chosen.tables)),
            full=all(chosen.full for chosen in selections),
            require=list(dict.fromkeys(name for chosen in selections for name in chosen.require)),
        ),
        required=list(dict.fromkeys(wanted for part in parts for wanted in part.required_launches)),
    )


def _union(lists: Iterable[list[str]]) -> list[str]:
    return sorted({value for values in lists for value in values})


def _widest(choices: Sequence[list[str]]) -> list[str]:
    """An empty choice means everything, so it is wider than any other."""
    return (
        list(dict.fromkeys(name for choice in choices for name in choice)) if all(choices) else []
    )


def _matrix(
    parts: Sequence[Matrix], features: Mapping[str, list[str]], builder: ResultsBuilder
) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    toolkit = parts[0].toolkit or ""
    targets = by_number({target for part in parts for target in part.targets})
    matrix = Matrix(toolkit, targets, {})
    parts = sorted(parts, key=lambda part: -len(part.rows))
    for name in dict.fromkeys(name for part in parts for name in part.rows):
        rows = [part.rows[name] for part in parts if name in part.rows]
        core = features.get(name, [name])
        matrix.rows[name] = {
            target: _cell(cells, [builder.evidence.kinds(toolkit, form, target) for form in core])
            for target in targets
            if (cells := [row[target] for row in rows if target in row])
        }
    return matrix


def _cell(cells: Sequence[MatrixCell], core: Sequence[Iterable[Evidence]]) -> MatrixCell:
    """Each part may have seen only some core forms, so the merged evidence can be stronger."""
    cell = copy(max(cells, key=lambda candidate: _RANKS[candidate.evidence]))
    if core and all(core):
        weakest = min((max(seen, key=STRENGTH.index) for seen in core), key=STRENGTH.index)
        if _RANKS[weakest] > _RANKS[cell.evidence]:
            cell.evidence = weakest
    return cell


def _unmet(skip: Skip, merged: Results) -> Skip | None:
    """Take out of a skip what another machine executed or loaded. None if nothing is left."""
    if skip.stage == "loading":
        elsewhere = (load for load in merged.loads if load.machine not in skip.machines)
        done = {load.target for load in elsewhere if load.hardware}
        undone = [target for target in skip.targets if target not in done]
        return replace(skip, targets=undone) if undone else None
    if skip.stage != "execution":
        return skip
    executions = merged.executions
    own = [ran for ran in executions if ran.machine in skip.machines]
    others = [ran for ran in executions if ran.hardware and ran.machine not in skip.machines]
    targets = {ran.target for ran in others} - {ran.target for ran in own}
    forms = {f for ran in others for f in ran.forms} - {f for ran in own for f in ran.forms}
    left = replace(
        skip,
        targets=[target for target in skip.targets if target not in targets],
        forms=[form for form in skip.forms if form not in forms],
    )
    return left if left.targets or left.forms else None
