"""The one function that says whether a cell is supported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

from capmatrix.model.requirement import Requirement
from capmatrix.model.target import Target
from capmatrix.model.toolkit import Quirk, Toolkit
from capmatrix.model.version import PtxVersion

GATING_WORDS = r"\.target|\.version|PTX ISA|architecture|sm_[0-9]"
"""Matches a diagnostic about the target or version. It must be valid in Python and FileCheck."""

_GATING = re.compile(GATING_WORDS)
_UNPUBLISHED = (PtxVersion(1, 5), PtxVersion(5, 1))
"""ptxas takes these versions, but the manual does not list them and LLVM cannot write them."""


@dataclass(frozen=True)
class Claim:
    """What the table says of a form or feature on all cells. Many forms share one claim."""

    requirement: Requirement
    illegal: str | None = None
    """Why the form is supported nowhere."""
    undefined: str | None = None
    """Why the manual gives the form no meaning, although ptxas accepts it."""
    quirks: tuple[Quirk, ...] = ()
    diagnostics: tuple[str, ...] = ()
    """Further messages of ptxas that, for this form, mean a wrong target or version."""
    unchecked: bool = False
    """Whether the claim rests on ptxas alone, and is not checked against the manual."""
    crashes: bool = False
    """Whether a rule or a quirk says that ptxas crashes where the form is unsupported."""

    def is_gating(self, diagnostic: str) -> bool:
        """Whether this message of ptxas is about the target or version."""
        return bool(_GATING.search(diagnostic)) or any(
            words in diagnostic for words in self.diagnostics
        )

    @classmethod
    def of_all(cls, claims: Sequence["Claim"]) -> "Claim":
        """The claim that all of these hold."""
        return cls(
            reduce(and_, (claim.requirement for claim in claims)),
            illegal=next((claim.illegal for claim in claims if claim.illegal), None),
            undefined=next((claim.undefined for claim in claims if claim.undefined), None),
            quirks=tuple(dict.fromkeys(quirk for claim in claims for quirk in claim.quirks)),
            unchecked=any(claim.unchecked for claim in claims),
        )

    @classmethod
    def of_any(cls, claims: Sequence["Claim"]) -> "Claim":
        """The claim that at least one of these holds. It has only the remarks that all share."""
        first = claims[0]
        return cls(
            reduce(or_, (claim.requirement for claim in claims)),
            illegal=first.illegal if all(claim.illegal for claim in claims) else None,
            undefined=first.undefined if all(claim.undefined for claim in claims) else None,
            quirks=tuple(q for q in first.quirks if all(q in claim.quirks for claim in claims)),
            unchecked=all(claim.unchecked for claim in claims),
        )


@dataclass(frozen=True, repr=False)
class Verdict:
    """What the table says of one cell. The verdict is true if the cell is supported."""

    supported: bool
    what: str
    target: Target
    ptx: PtxVersion
    toolkit: Toolkit | None
    claim: Claim

    def __bool__(self) -> bool:
        return self.supported

    @property
    def undefined(self) -> str | None:
        """Why the manual gives the form no meaning, although ptxas accepts it."""
        return self.claim.undefined

    @property
    def unchecked(self) -> bool:
        """Whether the verdict rests on ptxas alone, and is not checked against the manual."""
        return self.claim.unchecked

    @property
    def quirks(self) -> tuple[Quirk, ...]:
        """The toolkit's quirks that went into this verdict."""
        of_toolkit = self.toolkit.quirks if self.toolkit else ()
        on_cell = (quirk for quirk, cells in of_toolkit if cells.allows(self.target, self.ptx))
        return (*self.claim.quirks, *on_cell)

    @property
    def reason(self) -> str:
        quirks = "".join(f" (quirk of {quirk})" for quirk in self.quirks)
        return self._cause() + quirks

    def _cause(self) -> str:
        what, target, ptx, requirement = self.what, self.target, self.ptx, self.claim.requirement
        if self.supported:
            toolkit = f" with {self.toolkit}" if self.toolkit else ""
            caveat = f", but {self.undefined}" if self.undefined else ""
            return f"{what} is supported on {target} at PTX {ptx}{toolkit}{caveat}"
        if self.claim.illegal:
            return f"{what} is illegal: {self.claim.illegal}"
        built = _builds(self.claim, self.toolkit).versions(target)
        if ptx not in built:
            return self._not_built(built)
        allowed = requirement.versions(target)
        last = requirement.grid.existing.versions(target)[-1]
        if later := [version for version in allowed if ptx < version <= last]:
            return f"{what} needs PTX {first_published(later)} or later on {target}, not {ptx}"
        if allowed and allowed[-1] < ptx:
            elsewhere = f"; it needs {requirement}" if requirement.alternatives else ""
            return f"{what} is removed after PTX {allowed[-1]} on {target}{elsewhere}"
        return f"{what} needs {requirement}"

    def _not_built(self, built: list[PtxVersion]) -> str:
        target, ptx, toolkit = self.target, self.ptx, self.toolkit
        renamed = f"; later toolkits call it {target.renamed}" if target.renamed else ""
        if toolkit and not built:
            start = target.toolkits.start
            if start and toolkit.release < start:
                return f"{target} needs CUDA {start[0]}.{start[1]} or later, not {toolkit.release}"
            return f"{toolkit} no longer builds {target}{renamed}"
        if ptx < built[0]:
            return f"{target} needs PTX {first_published(built)} or later, not {ptx}"
        if toolkit:
            return f"{toolkit} reads PTX up to {toolkit.newest_ptx}, not {ptx}"
        return f"no toolkit builds {target} after PTX {built[-1]}{renamed}"

    def __str__(self) -> str:
        return f"{'yes' if self else 'no'}: {self.reason}"

    def __repr__(self) -> str:
        return f"<Verdict {self}>"


def first_published(versions: Sequence[PtxVersion]) -> PtxVersion:
    """The version to advise, among versions that work."""
    return next((version for version in versions if version not in _UNPUBLISHED), versions[0])


def _builds(claim: Claim, toolkit: Toolkit | None) -> Requirement:
    return toolkit.builds if toolkit else claim.requirement.grid.existing


def judge(
    what: str, claim: Claim, target: Target, ptx: PtxVersion, toolkit: Toolkit | None = None
) -> Verdict:
    """The verdict on a cell. `claim` already holds the quirks of `toolkit`."""
    buildable = _builds(claim, toolkit).allows(target, ptx)
    supported = buildable and claim.requirement.allows(target, ptx)
    return Verdict(supported, what, target, ptx, toolkit, claim)
