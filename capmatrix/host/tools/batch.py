"""Give ptxas many forms at once, and still get an answer for each.

Whatever stops ptxas early is traced to one form, and the other forms are tried again.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import filterfalse, groupby
from operator import attrgetter, ior
from typing import Literal, NamedTuple

from capmatrix.generate.module import Module, check_module, empty_module, kernel_module
from capmatrix.generate.statement import RenderedStatement
from capmatrix.host.process.run import ToolError
from capmatrix.host.tools.ptxas import Assembly, Error, Ptxas
from capmatrix.host.tools.settle import settle
from capmatrix.model.version import PtxVersion

CHECK_BATCH = 5000
BUILD_BATCH = 100

_MODULE_KIND = attrgetter("has_sampler", "is_relocatable")
"""Statements can share a module only if this is the same for all."""


class AssembledKernel(NamedTuple):
    name: str
    cubin: bytes


class PtxasAnswer(NamedTuple):
    """What ptxas did with one form."""

    kind: Literal["accepted", "assembled", "refused", "crashed", "timed out"]
    words: tuple[str, ...] = ()
    """ptxas's errors or, for a form that was assembled, its warnings and advisories."""
    elsewhere: bool = False
    """Whether ptxas refused a line other than the form's, which says nothing about the form."""
    kernel: AssembledKernel | None = None

    @property
    def is_taken(self) -> bool:
        return self.kind in ("accepted", "assembled")


ACCEPTED = PtxasAnswer("accepted")
ASSEMBLED = PtxasAnswer("assembled")

PtxasAnswers = dict[RenderedStatement, PtxasAnswer]


@dataclass(frozen=True)
class Assembler:
    """A ptxas, for one target and PTX version."""

    ptxas: Ptxas
    target: str
    ptx: PtxVersion
    arch: str | None = None
    """The `-arch` to build for, if it differs from the target."""

    def check(self, statements: Sequence[RenderedStatement]) -> PtxasAnswers:
        """Whether ptxas's checks accept or refuse each statement."""
        return self._settle(statements, CHECK_BATCH, self._check_once)

    def build(
        self, statements: Sequence[RenderedStatement], size: int = BUILD_BATCH
    ) -> PtxasAnswers:
        """Whether each becomes a kernel in a cubin."""
        return self._settle(statements, size, self._build_once)

    @cached_property
    def empty(self) -> PtxasAnswer:
        """The answer for a kernel without any form."""
        module = empty_module(self.target, self.ptx)
        assembly = self.ptxas.assemble(module, self.arch or self.target)
        # ptxas 12.0 refuses a PTX version that is too new for it, and then crashes.
        if refusal := [error.text for error in assembly.errors if error.fatal and error.line == 1]:
            return PtxasAnswer("refused", tuple(refusal), elsewhere=True)
        if assembly.breakdown:
            raise self.broken(assembly.breakdown)
        return ASSEMBLED if _has_kernels(assembly, module) else failure(assembly)

    def _settle(
        self,
        statements: Sequence[RenderedStatement],
        size: int,
        attempt: Callable[[Sequence[RenderedStatement]], tuple[PtxasAnswers, Assembly]],
    ) -> PtxasAnswers:
        def once(batch: Sequence[RenderedStatement]) -> PtxasAnswers:
            settled, assembly = attempt(batch)
            if not settled and self.empty != ASSEMBLED:
                return dict.fromkeys(batch, self._no_fault_of_the_forms())
            return settled or ({batch[0]: failure(assembly)} if len(batch) == 1 else {})

        by_kind: dict[object, list[RenderedStatement]] = {}
        for kind, run in groupby(statements, _MODULE_KIND):
            by_kind.setdefault(kind, []).extend(run)
        return reduce(ior, [settle(alike, size, once) for alike in by_kind.values()] or [{}])

    def _no_fault_of_the_forms(self) -> PtxasAnswer:
        if self.empty.kind == "refused":
            return self.empty._replace(elsewhere=True)
        raise self.broken("; ".join(self.empty.words))

    def broken(self, how: str) -> ToolError:
        return ToolError(f"{self.ptxas.path} cannot build an empty kernel: {how}")

    def _check_once(self, batch: Sequence[RenderedStatement]) -> tuple[PtxasAnswers, Assembly]:
        module = check_module(batch, self.target, self.ptx)
        assembly = self.ptxas.assemble(module, self.arch or self.target)
        if assembly.status == 0 and not assembly.breakdown:
            return dict.fromkeys(batch, ACCEPTED), assembly
        if assembly.breakdown:
            return {}, assembly
        by_line, fatal, owners = assembly.errors_by_line(), assembly.fatal_lines(), module.owners
        other_lines = set(filterfalse(owners.__contains__, by_line))
        first, last = module.bad_lines
        if not all(line in module.declared or first <= line <= last for line in other_lines):
            return {}, assembly
        # A target can lack a register type, as those below sm_70 lack .b128, or a kind of symbol.
        lacking = {module.declared[line] for line in other_lines if line in module.declared}
        # Without an error for the last line, ptxas stopped early. Then we have all the errors only
        # of the form that stopped it.
        reached_end = last in other_lines
        answers: PtxasAnswers = {}
        if reached_end and not fatal:
            declared = batch
            if lacking:
                declared = [statement for statement in batch if not _needs_any(statement, lacking)]
            answers = dict.fromkeys(declared, ACCEPTED)
        in_frames: dict[RenderedStatement, dict[int, Sequence[str]]] = {}
        for line, texts in by_line.items():
            if (statement := owners.get(line)) is None:
                continue
            if statement.has_frame:
                in_frames.setdefault(statement, {})[line] = texts
            elif reached_end or line in fatal:
                answers[statement] = _refusal_with(texts)
        for statement, errors in in_frames.items():
            if reached_end or not fatal.isdisjoint(errors):
                lines = ((line, text) for line, texts in errors.items() for text in texts)
                answers[statement] = _refusal(statement, list(lines), module)
        return answers, assembly

    def _build_once(self, batch: Sequence[RenderedStatement]) -> tuple[PtxasAnswers, Assembly]:
        module = kernel_module(batch, self.target, self.ptx)
        assembly = self.ptxas.assemble(module, self.arch or self.target)
        if _has_kernels(assembly, module):
            remarks = _remarks_by_kernel(assembly, module)
            built = (
                PtxasAnswer(
                    "assembled", remarks[name], kernel=AssembledKernel(name, assembly.cubin)
                )
                for name in module.kernels
            )
            return dict(zip(batch, built, strict=True)), assembly
        blamed = {} if assembly.breakdown else errors_by_part(assembly, module)
        refusals = {}
        for index, errors in blamed.items():
            lines = [(error.line or 1, error.text) for error in errors]
            refusals[batch[index]] = _refusal(batch[index], lines, module)
        return refusals, assembly


def errors_by_part(assembly: Assembly, module: Module) -> dict[int, list[Error]]:
    """Group the errors by the index of the kernel or function that has their line."""
    owners = {line: index for index, part in enumerate(module.parts) for line in part}
    found: dict[int, list[Error]] = {}
    for error in assembly.errors:
        if (index := owners.get(error.line or 0)) is not None:
            found.setdefault(index, []).append(error)
    return found


def _needs_any(statement: RenderedStatement, declared: set[str]) -> bool:
    symbols = (symbol.name for symbol in statement.symbols)
    return not declared.isdisjoint([*statement.counts, *symbols])


def _refusal(
    statement: RenderedStatement, errors: Sequence[tuple[int, str]], module: Module
) -> PtxasAnswer:
    """Make a refusal from the lines and texts of the errors in a statement's kernel or frame."""
    instruction = statement.form.instruction
    about_form = [
        text
        for line, text in errors
        if module.lines[line - 1].strip() == statement.text
        # ptxas checks some directives for the target only at the start or end of their function.
        or (statement.has_frame and instruction.mnemonic.lstrip(".") in text)
    ]
    words = about_form or [text for _, text in errors]
    return PtxasAnswer("refused", tuple(dict.fromkeys(words)), elsewhere=not about_form)


@lru_cache(maxsize=8192)
def _refusal_with(words: tuple[str, ...]) -> PtxasAnswer:
    """The refusal of a statement that has one line. Thousands of them draw the same words."""
    return PtxasAnswer("refused", tuple(dict.fromkeys(words)))


def _remarks_by_kernel(assembly: Assembly, module: Module) -> dict[str, tuple[str, ...]]:
    """Each kernel's remarks, without its name or line, so that equal remarks can be grouped."""
    if not (remarks := assembly.remarks):
        return dict.fromkeys(module.kernels, ())
    return {
        name: tuple(
            dict.fromkeys(
                re.sub(r"(?: in around line \d+)|(?: (?:in|for) (?:the )?function '\w+')", "", text)
                for line, _, text in remarks
                if (line or 0) in part or f"'{name}'" in text
            )
        )
        for name, part in zip(module.kernels, module.parts, strict=True)
    }


def _has_kernels(assembly: Assembly, module: Module) -> bool:
    sections = (f".text.{name}\0".encode() for name in module.kernels)
    return assembly.status == 0 and all(section in assembly.cubin for section in sections)


def failure(assembly: Assembly) -> PtxasAnswer:
    """The answer for a module with one form, or none, that ptxas failed to build."""
    words = tuple(dict.fromkeys(error.text for error in assembly.errors))
    if assembly.breakdown:
        return PtxasAnswer(
            "timed out" if assembly.status is None else "crashed", (assembly.breakdown,)
        )
    if assembly.status == 0:
        return PtxasAnswer("crashed", ("exit status 0, but the kernel is in no cubin",))
    if any("internal" in text.lower() for text in words):
        return PtxasAnswer("crashed", words)
    # An error from a late phase has no line, but the module has only this form to refuse.
    return PtxasAnswer("refused", words, elsewhere=any(error.line for error in assembly.errors))
