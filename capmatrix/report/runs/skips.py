"""What a run could not check, in plain words."""

from collections.abc import Sequence

from capmatrix.report.runs.sentences import first_and_count, targets_text
from capmatrix.report.runs.toolkits import newest_matrix
from capmatrix.report.words import counted
from capmatrix.results.schema import Results, Skip

_TARGETS_NAMED = 15


def listed_skips(results: Results) -> list[Skip]:
    """All skips, except where an older toolkit skipped assembly.

    Such a toolkit may have a dozen reasons, and the counts for each toolkit sum them up.
    """
    shown = newest_matrix(results)
    older = {matrix.toolkit for matrix in results.matrices if shown and matrix is not shown}
    return [skip for skip in results.skips if skip.stage != "assembly" or skip.toolkit not in older]


def skip_line(skip: Skip, is_brief: bool = False) -> str:
    if not (skip.forms or skip.targets):
        return f"left out {skip.reason}"
    if skip.stage == "calls":
        calls = counted(len(skip.forms), "call")
        return f"not covered: {calls} ({first_and_count(skip.forms)}): {skip.reason}"
    if len(skip.targets) > _TARGETS_NAMED:
        targets = counted(len(skip.targets), "target")
    else:
        targets = targets_text(skip.targets) if is_brief else ", ".join(skip.targets)
    what = f"of {counted(len(skip.forms), 'form')}" if skip.forms else f"for {targets}"
    return f"skipped {skip.stage} {what}: {skip.reason}"


def skips_summed_up(skips: Sequence[Skip]) -> str:
    """Each kind of check with how much of it was skipped, and without the reasons."""
    parts = []
    for stage in dict.fromkeys(skip.stage for skip in skips):
        own = [skip for skip in skips if skip.stage == stage]
        forms = set[str]().union(*(skip.forms for skip in own))
        targets = set[str]().union(*(skip.targets for skip in own))
        amounts = [f"of {counted(len(forms), 'form')}"] if forms else []
        if targets:
            amounts.append(f"for {counted(len(targets), 'target')}")
        if amounts:
            parts.append(f"{stage} {' and '.join(amounts)}")
    if left_out := sum(not (skip.forms or skip.targets) for skip in skips):
        parts.append(f"{left_out:,} left out of the test files")
    return "; ".join(parts)
