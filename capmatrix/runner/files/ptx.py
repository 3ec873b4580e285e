"""Run one case of a .ptx test file on one target."""

from collections.abc import Iterator
from typing import NoReturn

from capmatrix.generate.module import Module
from capmatrix.host.tools.discovery import HOW_TO_GET_NVDISASM, HOW_TO_GET_ONE
from capmatrix.host.tools.nvdisasm import UnreadableCubin
from capmatrix.host.tools.ptxas import Assembly
from capmatrix.model.target import Target
from capmatrix.model.verdict import Claim, judge
from capmatrix.results.findings import Findings
from capmatrix.results.schema import Skip, SkippedCheck
from capmatrix.runner.files.cases import ExpectedDiagnostic, FileCase
from capmatrix.runner.outcomes import CheckFailed, CheckSkipped
from capmatrix.runner.worker.cached_tools import CachedTools
from capmatrix.runner.worker.ptxas_session import PtxasSession


class CaseRun:
    def __init__(self, case: FileCase, target: Target, session: PtxasSession | None) -> None:
        self._case = case
        self._target = target
        self._session = session
        self._findings = Findings(target=target.name, builder=session.info if session else None)
        self.checked_sass: str | None = None

    def findings(self) -> Findings:
        return self._findings

    def check(self) -> None:
        case, target = self._case, self._target
        assembly = self.assemble()
        if diagnostics := case.checks("DIAG", target):
            self._expect(diagnostics.match(assembly.output, "ptxas"))
        if checks := case.checks("CHECK", target):
            self.checked_sass = self.sass(assembly)
            self._expect(checks.match(self.checked_sass, "SASS"))

    def assemble(self) -> Assembly:
        """Assemble the case, and fail unless the diagnostics are the expected ones."""
        case, target, session = self._case, self._target, self._working_session()
        built = session.toolkit.builds.versions(target)
        needed = case.needs.requirement(session.toolkit.release)
        usable = [ptx for ptx in built if needed.allows(target, ptx)]
        ptx = case.ptx or (usable or built or [session.toolkit.newest_ptx])[-1]
        what = str(case.needs) or case.path.name
        if not (verdict := judge(what, Claim(needed), target, ptx, session.toolkit)):
            self._skip(verdict.reason, "assembly")
        module = Module(case.module(target, ptx), [], flags=case.flags)
        assembly = self._tools().assemble(session.ptxas, module, target.name)
        if faults := list(self._diagnostic_faults(assembly)):
            cell = f"on {target} at PTX {ptx}, ptxas {session.ptxas.version}"
            raise CheckFailed("\n".join([cell, *faults]))
        return assembly

    def sass(self, assembly: Assembly) -> str:
        if (nvdisasm := self._working_session().nvdisasm) is None:
            self._skip(HOW_TO_GET_NVDISASM, "disassembly")
        try:
            return self._tools().disassemble(nvdisasm, assembly.cubin)
        except UnreadableCubin as error:
            self._skip(str(error), "disassembly")

    def _diagnostic_faults(self, assembly: Assembly) -> Iterator[str]:
        path, expected = self._case.path, self._case.expected
        if assembly.breakdown:
            yield f"{path}: ptxas: {assembly.breakdown}"
            return
        printed = {
            "error": [(error.line, error.text) for error in assembly.errors],
            "warning": [(remark.line, remark.text) for remark in assembly.remarks],
        }
        for diagnostic in expected:
            on_its_line = [
                text for line, text in printed[diagnostic.severity] if line == diagnostic.line
            ]
            if not any(_matches(text, diagnostic) for text in on_its_line):
                instead = (
                    f"ptxas said: {'; '.join(on_its_line)}" if on_its_line else "there was none"
                )
                wanted = diagnostic.severity + " {{" + diagnostic.words + "}}"
                yield f"{path}:{diagnostic.line}: expected {wanted}, but {instead}"
        # ptxas often prints several errors for one wrong line.
        excused = {diagnostic.line for diagnostic in expected if diagnostic.severity == "error"}
        for line, text in printed["error"]:
            if line not in excused:
                yield f"{path}:{line or self._case.first_line}: unexpected error: {text}"
        if assembly.status == 0 and not assembly.cubin:
            yield f"{path}: ptxas wrote no cubin"

    def _expect(self, mismatch: object | None) -> None:
        if mismatch:
            raise CheckFailed(f"on {self._target}\n{mismatch}")

    def _tools(self) -> CachedTools:
        return CachedTools(self._working_session().plan.cache, self._findings.cached)

    def _working_session(self) -> PtxasSession:
        if self._session is None:
            self._skip(HOW_TO_GET_ONE, "assembly")
        return self._session

    def _skip(self, reason: str, stage: SkippedCheck) -> NoReturn:
        self._findings.skips.append(Skip(None, reason, targets=[self._target.name], stage=stage))
        raise CheckSkipped(reason)


def _matches(text: str, expected: ExpectedDiagnostic) -> bool:
    return expected.checks is None or expected.checks.match(text) is None
