"""Whole PTX modules, with a record of which lines belong to which statement or kernel."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, count, filterfalse
from operator import attrgetter

from capmatrix.generate.kernel import write_frame, write_kernel
from capmatrix.generate.statement import RenderedStatement, declarations
from capmatrix.model.operand import Symbol
from capmatrix.model.version import PtxVersion

RELOCATABLE = ("--compile-only",)

_NOT_IN_NAME = re.compile(r"\W+")
_BAD_LINE = "not_an_instruction;"
_HEADER_LINES = 4
_HAS_FRAME, _HAS_SAMPLER = attrgetter("has_frame"), attrgetter("has_sampler")


@dataclass(frozen=True)
class Module:
    text: str
    parts: Sequence[range]
    """The line numbers of each kernel or function."""
    bad_lines: tuple[int, ...] = ()
    """Lines that ptxas is meant to refuse. The last of them comes after all the parts."""
    kernels: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    """The flags that ptxas needs to build the module."""

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


@dataclass(frozen=True)
class CheckModule(Module):
    """A module with many statements, which ptxas only checks and does not build."""

    owners: Mapping[int, RenderedStatement] = field(default_factory=dict)
    """The statement that each line belongs to."""
    declared: Mapping[int, str] = field(default_factory=dict)
    """The register type or symbol that each line of declarations is for."""


def header(target: str, ptx: PtxVersion, statements: Sequence[RenderedStatement] = ()) -> list[str]:
    return _header(target, ptx, any(map(_HAS_SAMPLER, statements)))


def _header(target: str, ptx: PtxVersion, has_sampler: bool) -> list[str]:
    mode = ", texmode_independent" if has_sampler else ""
    return [f".version {ptx}", f".target {target}{mode}", ".address_size 64", ""]


def check_module(
    statements: Sequence[RenderedStatement], target: str, ptx: PtxVersion
) -> CheckModule:
    body, has_sampler = _check_body(tuple(statements))
    return replace(body, text="\n".join(_header(target, ptx, has_sampler)) + body.text)


# Most statements are tried on every target at its newest PTX version, in the same batches.
@lru_cache(maxsize=32)
def _check_body(statements: Sequence[RenderedStatement]) -> tuple[CheckModule, bool]:
    """The module without its header's text, and whether it has a sampler."""
    lines = [""] * _HEADER_LINES
    declared: dict[int, str] = {}
    symbols = _symbols(statements)

    def declare(named: Iterable[tuple[str, Sequence[str]]]) -> None:
        for name, declaration in named:
            declared.update(
                dict.fromkeys(range(len(lines) + 1, len(lines) + 1 + len(declaration)), name)
            )
            lines.extend(declaration)

    declare((symbol.name, symbol.module) for symbol in symbols)
    lines += [".entry checks()", "{"]
    declare((reg, declarations({reg: most})) for reg, most in _registers(statements).items())
    declare((symbol.name, symbol.before + symbol.after) for symbol in symbols)
    # Start with a bad line: after an error ptxas only checks the rest, which is ten times as fast.
    lines.append(_BAD_LINE)
    first = len(lines)
    plain = list(filterfalse(_HAS_FRAME, statements))
    owners = dict(zip(count(first + 1), plain))
    lines += [statement.text for statement in plain]
    if len(plain) < len(statements):
        lines.append("}")
        for index, statement in enumerate(filter(_HAS_FRAME, statements)):
            frame = write_frame(statement, f"frame_{index}")
            owners.update(
                dict.fromkeys(range(len(lines) + 1, len(lines) + 1 + len(frame)), statement)
            )
            lines += frame
        lines += [".entry last()", "{"]
    # ptxas stops reading at a syntax error, so silence proves nothing until it has refused
    # this line.
    lines.append(_BAD_LINE)
    text = "\n".join([*lines[_HEADER_LINES - 1 :], "}", ""])
    body = CheckModule(text, [], (first, len(lines)), owners=owners, declared=declared)
    return body, any(map(_HAS_SAMPLER, statements))


def empty_module(target: str, ptx: PtxVersion) -> Module:
    """It has an empty kernel, or ptxas would not check that the PTX version has the target."""
    lines = [*header(target, ptx), ".visible .entry empty_()", "{", "    ret;", "}", ""]
    return Module("\n".join(lines), [range(1, len(lines))], kernels=("empty_",))


def kernel_module(statements: Sequence[RenderedStatement], target: str, ptx: PtxVersion) -> Module:
    """A module with a kernel for each form, since some forms cannot share a kernel."""
    lines = header(target, ptx, statements)
    lines += (line for symbol in _symbols(statements) for line in symbol.module)
    names = tuple(
        _NOT_IN_NAME.sub("_", f"{statement.form.opcode.lstrip('.')}_{index}")
        for index, statement in enumerate(statements)
    )
    parts = []
    for statement, name in zip(statements, names, strict=True):
        kernel = write_kernel(statement, name)
        parts.append(range(len(lines) + 1, len(lines) + 1 + len(kernel)))
        lines += [*kernel, ""]
    relocatable = any(statement.is_relocatable for statement in statements)
    return Module("\n".join(lines), parts, kernels=names, flags=RELOCATABLE if relocatable else ())


def _registers(statements: Sequence[RenderedStatement]) -> dict[str, int]:
    counts = [statement.counts for statement in statements]
    distinct = dict(zip(map(id, counts), counts, strict=True))
    pairs = set(chain.from_iterable([own.items() for own in distinct.values()]))
    # After sorting, the largest count of each type comes last, so it is the one that dict keeps.
    return dict(sorted(pairs))


def _symbols(statements: Sequence[RenderedStatement]) -> list[Symbol]:
    return list(dict.fromkeys(chain.from_iterable(map(attrgetter("symbols"), statements))))
