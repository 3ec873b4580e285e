"""A plan, together with the ptxas that verifies it."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from capmatrix.generate.statement import RenderedStatement, write_statement
from capmatrix.host.tools.batch import Assembler, PtxasAnswer
from capmatrix.host.tools.discovery import find_nvdisasm
from capmatrix.host.tools.nvdisasm import Nvdisasm
from capmatrix.host.tools.ptxas import Ptxas
from capmatrix.model.form import Form, group_by_claim
from capmatrix.model.instruction import Instruction
from capmatrix.model.requirement import Requirement
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Toolkit
from capmatrix.model.verdict import Claim, Verdict, judge
from capmatrix.model.version import PtxVersion, Span
from capmatrix.results.schema import ToolkitInfo
from capmatrix.runner.plan import Plan
from capmatrix.table.table import Table

Cell = tuple[Target, PtxVersion]


def toolkit_of(ptxas: Ptxas, table: Table) -> Toolkit:
    return table.toolkit_like(ptxas.release, ptxas.targets, ptxas.newest_ptx)


def describe(ptxas: Ptxas, table: Table) -> ToolkitInfo:
    toolkit = toolkit_of(ptxas, table)
    notes = []
    if ptxas.release not in table.toolkits:
        notes.append(f"the table has no entry for CUDA {ptxas.release}, so no quirk applies")
    if unknown := [name for name in ptxas.targets if name not in table.targets]:
        notes.append(f"not in the table, so not checked: {', '.join(unknown)}")
    if ptxas.newest_ptx and ptxas.newest_ptx not in table.grid.versions:
        notes.append(f"not in the table, so not checked: PTX {ptxas.newest_ptx}")
    if notes:
        notes.append(f"measure what is new with `capmatrix probe --ptxas {ptxas.path}`")
    listed = [name for name in table.targets if name in ptxas.targets] + unknown
    return ToolkitInfo(
        version=ptxas.version,
        path=str(ptxas.path),
        origin=ptxas.origin,
        newest_ptx=str(ptxas.newest_ptx or toolkit.newest_ptx),
        targets=tuple(listed or (target.name for target in toolkit.builds.targets)),
        notes=tuple(notes),
    )


@dataclass(frozen=True)
class ClaimGroup:
    """Forms for which the table makes the same claim."""

    claim: Claim
    statements: list[RenderedStatement]
    control_cell: Cell | None
    """A cell of the toolkit in which the forms are supported. It is the control for refusals."""
    supporting_targets: list[Target]
    """The run's targets on which the forms are supported."""

    @cached_property
    def first_of_each_instruction(self) -> dict[Instruction, RenderedStatement]:
        firsts: dict[Instruction, RenderedStatement] = {}
        for statement in self.statements:
            firsts.setdefault(statement.form.instruction, statement)
        return firsts

    @cached_property
    def with_expectations(self) -> list[RenderedStatement]:
        """The statements of those instructions whose SASS the table describes."""
        return [it for it in self.statements if it.form.instruction.expectations]

    @cached_property
    def shares(self) -> dict[Target, list[RenderedStatement]]:
        """Give each statement to one supporting target, for checks that are not run on all."""
        targets = self.supporting_targets
        shares: dict[Target, list[RenderedStatement]] = {target: [] for target in targets}
        for statement in self.statements if targets else ():
            # The choice depends on the id alone, so adding a form moves no other to another target.
            index = zlib.crc32(statement.form.id.encode()) % len(targets)
            shares[targets[index]].append(statement)
        return shares


@dataclass(frozen=True)
class FamilyForms:
    """One family's forms, grouped by what the table claims of them for one toolkit."""

    claim_groups: list[ClaimGroup]
    untestable: dict[str, list[str]]
    """Form ids, by the reason why the toolkit cannot be asked about them."""


@dataclass(eq=False)
class PtxasSession:
    """Remembers what the tests of one worker would otherwise each work out again."""

    plan: Plan
    ptxas: Ptxas
    _families: dict[str, FamilyForms] = field(default_factory=dict)
    _assemblers: dict[Cell, Assembler] = field(default_factory=dict)
    _supports: dict[tuple[int, Target, PtxVersion], bool] = field(default_factory=dict)
    _controls: dict[RenderedStatement, PtxasAnswer] = field(default_factory=dict)

    @cached_property
    def toolkit(self) -> Toolkit:
        """The table's toolkit, without the targets that this binary lacks.

        That way a missing target is reported by one test, and not by every test.
        """
        toolkit, grid = toolkit_of(self.ptxas, self.plan.table), self.plan.table.grid
        listed = [target for target in grid.targets if target.name in self.info.targets]
        return replace(toolkit, builds=toolkit.builds & grid.exactly(dict.fromkeys(listed, Span())))

    @cached_property
    def info(self) -> ToolkitInfo:
        return describe(self.ptxas, self.plan.table)

    @cached_property
    def nvdisasm(self) -> Nvdisasm | None:
        return find_nvdisasm(self.ptxas)

    def assembler(self, target: Target, ptx: PtxVersion) -> Assembler:
        return self._assemblers.setdefault((target, ptx), Assembler(self.ptxas, target.name, ptx))

    def verdict(self, form: Form, claim: Claim, target: Target, ptx: PtxVersion) -> Verdict:
        return judge(form.id, claim, target, ptx, self.toolkit)

    def supports(self, claim: Claim, target: Target, ptx: PtxVersion) -> bool:
        """The verdict without its reasons. Thousands of claims share a few requirements."""
        key = claim.requirement.bits, target, ptx
        if (known := self._supports.get(key)) is None:
            known = self._supports[key] = bool(judge("", claim, target, ptx, self.toolkit))
        return known

    def supported(self, claim: Claim) -> Requirement:
        return claim.requirement & self.toolkit.builds

    def family(self, name: str) -> FamilyForms:
        if name not in self._families:
            self._families[name] = self._group_forms(name)
        return self._families[name]

    def controls(self, families: Iterable[str]) -> dict[RenderedStatement, PtxasAnswer]:
        """ptxas's answer for each form of these families, in the control cell of its group."""
        by_cell: dict[Cell, list[RenderedStatement]] = {}
        for group in (group for name in families for group in self.family(name).claim_groups):
            if group.control_cell and group.statements[0] not in self._controls:
                by_cell.setdefault(group.control_cell, []).extend(group.statements)
        for control_cell, statements in by_cell.items():
            self._controls.update(self.assembler(*control_cell).check(statements))
        return self._controls

    def _group_forms(self, name: str) -> FamilyForms:
        forms = [form for entry in self.plan.families[name] for form in self.plan.forms(entry)]
        family = FamilyForms([], {})
        for claim, group in group_by_claim(forms, self.toolkit.release).items():
            supported = self.supported(claim)
            statements = []
            for form in group:
                # A quirk that refuses a form everywhere is a claim too. It is tested if the table
                # would support the form without the quirk.
                if supported or (claim.illegal and self.supported(form.claim())):
                    statements.append(write_statement(form))
                else:
                    family.untestable.setdefault(self._why_untestable(form.claim()), []).append(
                        form.id
                    )
            if statements:
                supporting_targets = [
                    target for target in self.plan.targets if supported.versions(target)
                ]
                family.claim_groups.append(
                    ClaimGroup(claim, statements, _newest_cell(supported), supporting_targets)
                )
        return family

    def _why_untestable(self, claim: Claim) -> str:
        first = claim.requirement.first_ptx
        if first and first > self.toolkit.newest_ptx:
            return f"newer than {self.toolkit}: needs PTX {first}"
        return f"{self.toolkit} builds no cell that takes it, so a refusal would prove nothing"


def _newest_cell(cells: Requirement) -> Cell | None:
    newest = [(target, cells.versions(target)[-1]) for target in cells.targets]
    return max(newest, key=lambda cell: cell[1], default=None)
