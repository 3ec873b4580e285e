"""A form: one spelling of an instruction with one operand shape."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache, reduce
from operator import and_, getitem, or_, sub

from capmatrix.model.errors import either
from capmatrix.model.expectation import Expectation, Lowering
from capmatrix.model.instruction import Instruction
from capmatrix.model.intrinsic import Call, Intrinsic
from capmatrix.model.lazy import cached_property
from capmatrix.model.op import Op
from capmatrix.model.operand import Argument, Choice, OperandGroup, resolve
from capmatrix.model.requirement import Requirement
from capmatrix.model.rule import PRESENT, Amendment, FormSelector, Rule, holds
from capmatrix.model.target import Target
from capmatrix.model.verdict import Claim
from capmatrix.model.version import Release, Span

_NUMBER_TAG = re.compile(r"\+[\w-]+=-?\d+(?=\+|$)")


@dataclass(frozen=True, repr=False)
class Form:
    instruction: Instruction
    values: tuple[str | None, ...]
    """A value for each of the instruction's axes."""
    immediates: tuple[tuple[str, int], ...] = ()
    """The name and value of each operand to which a statement or a test gives a fixed number."""

    @cached_property
    def choice(self) -> Choice:
        return dict(zip(self.instruction.names, self.values, strict=True))

    @cached_property
    def opcode(self) -> str:
        return self.instruction.opcode(self.values)

    @cached_property
    def tags(self) -> tuple[str, ...]:
        return (*self._shape_tags(), *self._number_tags())

    def _shape_tags(self) -> Iterator[str]:
        shapes = self.values[len(self.instruction.modifiers) :]
        return filter(None, map(getitem, self.instruction.tags, shapes))

    def _number_tags(self) -> list[str]:
        return [f"+{name}={value}" for name, value in self.immediates]

    @cached_property
    def id(self) -> str:
        if self.immediates:
            return self.plain.id + "".join(self._number_tags())
        return self.opcode + "".join(self._shape_tags())

    @cached_property
    def arguments(self) -> OperandGroup[Argument]:
        return self.instruction.arguments(self.values)

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """The instruction's rules that match this form."""
        return self.instruction.rules_for(self.values)

    @cached_property
    def amendments(self) -> tuple[Amendment, ...]:
        """What the quirks of all toolkits change in this form."""
        return self.instruction.amendments_for(self.values)

    @cached_property
    def is_legal(self) -> bool:
        """Whether the rules allow this combination of axis values. Immediates are ignored."""
        return not self.instruction.bans.holding(self.values)

    @cached_property
    def is_undefined(self) -> bool:
        return any(self._undefined(self.rules))

    def is_selected(self, selectors: Sequence[FormSelector]) -> bool:
        """The last selector that matches the form decides. Immediates are ignored."""
        for selector in reversed(selectors):
            if (not selector.ids or selector.ids.match(self.plain.id)) and (
                not selector.when or holds(selector.when, self.choice)
            ):
                return not selector.takes_away
        return False

    @property
    def plain(self) -> "Form":
        """The same form without its immediates."""
        return self._plain if self.immediates else self

    @cached_property
    def _plain(self) -> "Form":
        return Form(self.instruction, self.values)

    def with_immediate(self, name: str, value: int) -> "Form":
        form = Form(self.instruction, self.values, ((name, value),))
        # None of these depends on immediates, and a run makes a hundred thousand such forms.
        vars(form).update(
            choice=self.choice,
            opcode=self.opcode,
            arguments=self.arguments,
            rules=self.rules,
            amendments=self.amendments,
            is_legal=self.is_legal,
            _plain=self.plain,
        )
        return form

    def claim(self, release: Release | None = None) -> Claim:
        """What the table says of this form, with one release's quirks or with none."""
        if release and (amendments := self.amendments_in(release)):
            return self._claim(amendments)
        return self._usual_claim

    def amendments_in(self, release: Release) -> Sequence[Amendment]:
        return self.amendments and _in_release(self.amendments, release)

    @cached_property
    def _usual_claim(self) -> Claim:
        return self._claim([])

    def _claim(self, amendments: Sequence[Amendment]) -> Claim:
        if amendments and all(value in argument.imm for argument, value in self._numbers()):
            # Beside `imm`, a quirk's requirement says only where its further numbers are taken.
            amendments = [it for it in amendments if not (it.imm and it.rule.requirement)]
        rules, claim = _of_rules(self.rules, *amendments)
        is_suspect = amendments or self.immediates or not self.is_legal
        if is_suspect and (illegal := next(self._faults(rules, amendments), None)):
            return _as_illegal(claim, illegal)
        if self.instruction.departures:
            claim = replace(claim, requirement=self._with_departures(claim.requirement))
        undefined = next(self._undefined(rules), None)
        return replace(claim, undefined=undefined) if undefined else claim

    def _with_departures(self, requirement: Requirement) -> Requirement:
        departures = [
            departure
            for departure in self.instruction.departures
            if self.is_selected(departure.selectors)
        ]
        gained = reduce(
            or_, (departure.cells for departure in departures if departure.gains), requirement
        )
        return reduce(
            sub, (departure.cells for departure in departures if not departure.gains), gained
        )

    def expectations(self, target: Target, release: Release | None = None) -> list[Expectation]:
        # A target that is `like` another accepts the same PTX, but its machine code may differ.
        expectations = () if target.like else self.instruction.expectations
        return [
            expectation
            for expectation in expectations
            if expectation.applies(self.choice, target, release)
        ]

    def lowering(self, target: Target, release: Release | None = None) -> Lowering | None:
        """What the form becomes on a target that supports it, if the table says."""
        expectations = self.expectations(target, release)
        main = next((expectation for expectation in expectations if expectation.kind), None)
        if main is None or main.kind is None or self.is_undefined:
            return None
        checks = resolve(main.checks, self.choice)
        advisory = next(
            (expectation.advisory for expectation in expectations if expectation.advisory), None
        )
        return Lowering(main.kind, resolve(main.becomes, self.choice), checks, advisory)

    def entries(self, section: str) -> list[Intrinsic | Op]:
        """The entries under a compiler's section that say how it asks for this form."""
        return [
            entry
            for entry in self.instruction.intrinsics
            if entry.syntax.section == section and holds(entry.when, self.choice)
        ]

    def calls(self, section: str = "intrinsics") -> list[Call]:
        """The calls that a compiler must turn into this form, by the entries under `section`."""
        entries = self.entries(section)
        return [] if not entries or self.is_undefined else list(map(self.call, entries))

    def call(self, entry: Intrinsic | Op) -> Call:
        return entry.call(self.choice, list(self.arguments.leaves()), self.numbers)

    @property
    def numbers(self) -> dict[str, int]:
        """A number for each operand that must be one: the form's own, or else a usual one."""
        given = dict(self.immediates)
        return {
            argument.name: given.get(argument.name, usual(argument, self.amendments))
            for argument in self.arguments.leaves()
            if argument.is_immediate
        }

    def _faults(self, rules: Sequence[Rule], amendments: Sequence[Amendment]) -> Iterator[str]:
        # Where no quirk applies, a legal form breaks no rule.
        for rule in rules if amendments or not self.is_legal else ():
            if rule.restricts and not rule.undefined and (axes := rule.broken_by(self.choice)):
                yield self._combination(axes)
        for amendment in amendments:
            if amendment.refused:
                verb = "crashes on" if amendment.rule.crashes else "refuses"
                yield f"CUDA {amendment.quirk.releases} {verb} it on every target"
        amended = {name: imm for amendment in amendments for name, imm in amendment.imm.items()}
        for argument, value in self._numbers():
            if value not in (taken := amended.get(argument.name, argument.imm)):
                yield f"{argument.name} must be {taken}, not {value}"

    def _undefined(self, rules: Sequence[Rule]) -> Iterator[str]:
        for rule in rules:
            if rule.undefined and (not rule.restricts or rule.broken_by(self.choice)):
                yield rule.undefined
        for argument, value in self._numbers():
            if value not in argument.defined:
                yield f"the manual defines {argument.name} only for {argument.defined}"

    def _numbers(self) -> list[tuple[Argument, int]]:
        if not self.immediates:
            return []
        arguments = _by_name(self.arguments)
        return [(arguments[name], value) for name, value in self.immediates]

    def _combination(self, axes: Sequence[str]) -> str:
        axes = list(dict.fromkeys(axes))
        given = [self._word(axis) for axis in axes if self.choice[axis]]
        absent = [axis for axis in axes if not self.choice[axis]]
        if absent:
            return f"{either(given or ['it'], 'with')} needs {either(absent, 'and')}"
        if len(given) == 1:
            return f"it does not take {given[0]}"
        return f"{given[-1]} does not go with {either(given[:-1], 'and')}"

    def _word(self, axis: str) -> str:
        value = self.choice[axis]
        if value == PRESENT:
            return axis
        if self.values.count(value) > 1 or axis in (a.name for a in self.instruction.operand_axes):
            return f"{axis} = {value}"
        return f".{value}"

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out the properties, which hold parts of the instruction."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"<Form {self.id}>"


@dataclass(frozen=True, repr=False)
class NativeOnlyForm(Form):
    """A form whose operands are written in a way that ptxas's emulation of it cannot handle."""

    written: str = ""
    """That way, in words."""

    @cached_property
    def id(self) -> str:
        return f"{self.opcode}{''.join(self.tags)} with {self.written}"

    @cached_property
    def _plain(self) -> Form:
        return replace(self, immediates=())

    def _claim(self, amendments: Sequence[Amendment]) -> Claim:
        claim = super()._claim(amendments)
        grid = claim.requirement.grid
        emulating = {
            target: Span()
            for target in grid.targets
            if any(it.kind == "emulated" for it in self.expectations(target.like or target))
        }
        return replace(claim, requirement=claim.requirement - grid.exactly(emulating))


@lru_cache(maxsize=4096)
def _of_rules(matching: tuple[Rule, ...], *amendments: Amendment) -> tuple[list[Rule], Claim]:
    """The rules that hold under the quirks, and what they claim of every form that they match."""
    waived = {name for amendment in amendments for name in amendment.waives}
    rules = [rule for rule in matching if rule.name not in waived]
    rules += [amendment.rule for amendment in amendments]
    return rules, Claim(
        reduce(and_, (rule.requirement for rule in rules if rule.requirement is not None)),
        quirks=tuple(amendment.quirk for amendment in amendments),
        diagnostics=tuple(rule.diagnostic for rule in rules if rule.diagnostic),
        unchecked=any(rule.unchecked for rule in rules),
        crashes=any(rule.crashes for rule in rules),
    )


@lru_cache(maxsize=4096)
def _in_release(amendments: tuple[Amendment, ...], release: Release) -> Sequence[Amendment]:
    return [amendment for amendment in amendments if release in amendment.quirk.toolkits]


@lru_cache(maxsize=4096)
def _as_illegal(claim: Claim, reason: str) -> Claim:
    return replace(claim, requirement=claim.requirement.grid.nowhere, illegal=reason)


@lru_cache(maxsize=4096)
def _by_name(arguments: OperandGroup[Argument]) -> dict[str, Argument]:
    return {argument.name: argument for argument in arguments.leaves()}


@lru_cache(maxsize=4096)
def usual(argument: Argument, amendments: tuple[Amendment, ...]) -> int:
    """A value for an immediate: if possible, one that the manual defines and all toolkits take."""
    amended = (
        amendment.imm[argument.name] for amendment in amendments if argument.name in amendment.imm
    )
    ranges = [argument.imm, argument.defined, *amended]
    ends = [end for allowed in ranges for end in allowed.ends]
    return max(ends, key=lambda end: [end in allowed for allowed in ranges], default=0)


def without_numbers(form_id: str) -> str:
    """A form's id without the tags, such as `+f=2`, that a test of an immediate adds."""
    return _NUMBER_TAG.sub("", form_id) if "=" in form_id else form_id


def group_by_claim(forms: Iterable[Form], release: Release | None) -> dict[Claim, list[Form]]:
    groups: dict[Claim, list[Form]] = {}
    for form in forms:
        groups.setdefault(form.claim(release), []).append(form)
    return groups
