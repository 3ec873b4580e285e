"""Skip a stage's batch if nothing that it depends on has changed since it passed.

A key covers everything that the tools' input is made from, rather than that input itself. Writing a
million statements only to look them up would take much of a run's time.
"""

from collections.abc import Callable, Sequence

import msgspec

from capmatrix.model.fingerprint import Fingerprints
from capmatrix.model.instruction import Instruction
from capmatrix.results.findings import Findings
from capmatrix.runner.assembly.check import AssemblyCheck
from capmatrix.runner.cache import KeyParts, binary_digest
from capmatrix.runner.worker.ptxas_session import PtxasSession, toolkit_of
from capmatrix.table.table import Table

BatchFunction = Callable[[Sequence[AssemblyCheck]], None]
"""Runs a stage. It gets one check for each family, all on the same target."""


class BatchCache:
    """One worker's keys for the batches of one run."""

    def __init__(self) -> None:
        self._fingerprints = Fingerprints()
        self._inputs: dict[tuple[str, str], str] = {}

    def run(
        self,
        function: BatchFunction,
        check: AssemblyCheck,
        families: Sequence[str] = (),
        disassembles: bool = False,
    ) -> None:
        """Run the families' batches that are not cached. A stage without forms names no family."""
        session, cache = check.session, check.session.plan.cache
        fresh: dict[AssemblyCheck, KeyParts] = {}
        for name in families or [""]:
            batch = AssemblyCheck(session, check.target, check.stage, name)
            key = self._key(batch, disassembles) if cache.is_on else []
            if findings := cache.get(key, Findings):
                check.include(msgspec.structs.replace(findings, cached=[name or check.stage]))
            else:
                fresh[batch] = key
        try:
            if fresh:
                function(list(fresh))
        finally:
            found = {batch: batch.findings() for batch in fresh}
            for findings in found.values():
                check.include(findings)
        for batch, key in fresh.items():
            if batch.is_repeatable:
                cache.put(key, found[batch])

    def _key(self, batch: AssemblyCheck, disassembles: bool) -> KeyParts:
        tool = batch.session.nvdisasm if disassembles else None
        inputs = self._input_fingerprint(batch.session, batch.family)
        parts = [batch.stage, batch.target.name, inputs]
        return parts + ([tool.version, binary_digest(tool.path)] if tool else [])

    def _input_fingerprint(self, session: PtxasSession, family: str) -> str:
        plan, name = session.plan, (str(session.ptxas.path), family)
        if name not in self._inputs:
            instructions = plan.families.get(family, [])
            chosen = plan.chosen and [
                form.id for entry in instructions for form in plan.forms(entry)
            ]
            self._inputs[name] = self._fingerprints.of(
                [
                    *(binary_digest(session.ptxas.path), repr(session.info)),
                    *(session.toolkit, toolkit_of(session.ptxas, plan.table)),
                    *(plan.options.full, plan.targets, instructions, chosen),
                    *(_with_related_mnemonics(instructions, plan.table), plan.table.index.ordered),
                ]
            )
        return self._inputs[name]


def _with_related_mnemonics(family: Sequence[Instruction], table: Table) -> list[Instruction]:
    """The entries that a near miss from this family could spell, which would make it legal after
    all."""
    names = {f"{instruction.mnemonic}." for instruction in family}
    return [
        other
        for mnemonic, instructions in table.index.by_mnemonic.items()
        if any(name.startswith(f"{mnemonic}.") or mnemonic.startswith(name) for name in names)
        for other in instructions
    ]
