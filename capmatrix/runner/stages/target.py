"""The toolkit builds a target from its first to its newest PTX version, and at no other."""

from collections.abc import Sequence

from capmatrix.generate.module import empty_module
from capmatrix.results.schema import TARGET_STAGE
from capmatrix.runner.assembly.check import AssemblyCheck
from capmatrix.runner.stages.base import Stage, StageRun
from capmatrix.runner.worker.ptxas_session import toolkit_of


def check_target(test: StageRun) -> None:
    test.cache.run(_check_edges, test.assembly_check())


def _check_edges(checks: Sequence[AssemblyCheck]) -> None:
    (check,) = checks
    session, target = check.session, check.target
    toolkit = toolkit_of(session.ptxas, session.plan.table)
    versions = session.plan.table.grid.versions
    built = toolkit.builds.versions(target)
    edges = [versions.index(built[0]), versions.index(built[-1])] if built else []
    near = {versions[i] for edge in edges for i in (edge - 1, edge, edge + 1) if i < len(versions)}
    for ptx in sorted(near) or [toolkit.newest_ptx]:
        answer, supported = session.assembler(target, ptx).empty, ptx in built
        if answer.kind != ("assembled" if supported else "refused"):
            verdict = f"yes: {toolkit} builds" if supported else f"no: {toolkit} does not build"
            claim = f"{verdict} {target} at PTX {ptx}"
            found = check.disagreement(".target", ptx, claim, supported, answer)
            check.add(found, empty_module(target.name, ptx))


STAGE = Stage(TARGET_STAGE, "test_table.py::test_target", check_target)
