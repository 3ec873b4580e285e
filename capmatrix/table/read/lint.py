"""The checks that need an instruction's forms. Each finds a mistake that ptxas cannot reveal."""

from collections.abc import Iterable, Iterator, Sequence

from capmatrix.model.errors import either
from capmatrix.model.feature import Feature
from capmatrix.model.form import Form
from capmatrix.model.instruction import Instruction
from capmatrix.model.operand import MissingCase, axes_of
from capmatrix.model.rule import holds
from capmatrix.table.read.source import TableError
from capmatrix.table.table import Table


def lint(table: Table, instructions: Iterable[Instruction], features: Iterable[Feature]) -> None:
    problems: list[str] = []
    for instruction in instructions:
        forms = table.forms_of(instruction)
        problems += _missing_cases(forms)
        problems += _expectation_faults(table, instruction)
        problems += _intrinsic_faults(instruction, forms)
        for check in (_unused_values, _idle_rules, _unreachable_forms, _ambiguous_spellings):
            problems += (f"{instruction.where}: {fault}" for fault in check(table, instruction))
    for feature in features:
        problems += (f"{feature.where}: {fault}" for fault in _feature_faults(table, feature))
    if problems:
        raise TableError(problems)


def lint_users_entries(table: Table) -> None:
    instructions = filter(_has_entry_of_user, table.instructions.values())
    lint(table, instructions, [entry for entry in table.features.values() if not entry.is_built_in])


def _has_entry_of_user(instruction: Instruction) -> bool:
    """Whether the instruction, or one of its intrinsics, is from a user's file."""
    intrinsics = instruction.intrinsics
    return not (instruction.is_built_in and all(entry.is_built_in for entry in intrinsics))


def _missing_cases(forms: Sequence[Form]) -> Iterator[str]:
    for form in forms:
        try:
            _ = form.arguments
        except MissingCase as error:
            yield str(error)


def _unused_values(table: Table, instruction: Instruction) -> Iterator[str]:
    forms = table.forms_of(instruction)
    for index, axis in enumerate(instruction.axes):
        used = {form.values[index] for form in forms}
        for value in axis.values:
            if value not in used and (axis.name, value) not in instruction.barred:
                yield f"the rules leave no form with {axis.name} = {value or 'absent'}"


def _idle_rules(table: Table, instruction: Instruction) -> Iterator[str]:
    forms = table.forms_of(instruction)
    matched = {rule for form in forms for rule in form.rules}
    for rule in instruction.rules:
        if rule not in matched and rule.requirement is not None:
            yield f"the rule {rule.name} matches no legal form"


def _unreachable_forms(table: Table, instruction: Instruction) -> Iterator[str]:
    # An entry with `differs` may have been removed before the oldest target that the table has.
    required = instruction.rules[0].requirement
    if instruction.rules[0].differs and required is not None and not required & table.grid.existing:
        return
    by_rules = {form.rules: form for form in reversed(table.forms_of(instruction))}
    for form in by_rules.values():
        if not form.claim().requirement & table.grid.existing:
            yield f"no target meets all the requirements of {form.id}; exclude it with a rule"


def _expectation_faults(table: Table, instruction: Instruction) -> Iterator[str]:
    """An entry with expectations must give each form exactly one kind on each architecture."""
    if not instruction.expectations:
        return
    axes = {
        axis
        for expectation in instruction.expectations
        for axis in (*expectation.when, *axes_of(expectation.becomes, expectation.checks))
    }
    samples = {
        (form.rules, *(form.choice[axis] for axis in axes)): form
        for form in table.forms_of(instruction)
    }
    newest = table.toolkits[max(table.toolkits)]
    faults: dict[object, str] = {}
    for form in samples.values():
        claim = form.claim()
        targets = [] if claim.undefined else (claim.requirement & newest.builds).targets
        for target in {t.number: t for t in targets if not t.like}.values():
            names = [
                expectation.name for expectation in form.expectations(target) if expectation.kind
            ]
            if len(names) != 1:
                said = f"{either(names, 'and')} each say" if names else "no expectation says"
                fault = f"{instruction.where}: {said} what {form.id} becomes on {target}"
                faults.setdefault(tuple(names), fault)
            try:
                form.lowering(target)
            except MissingCase as error:
                faults[str(error)] = str(error)
    yield from faults.values()


def _intrinsic_faults(instruction: Instruction, forms: Sequence[Form]) -> Iterator[str]:
    for intrinsic in instruction.intrinsics:
        matching = [form for form in forms if holds(intrinsic.when, form.choice)]
        if not matching:
            yield f"{intrinsic.where}: it matches no legal form of {instruction.name}"
        # To save time, only one form is tried of those that agree on the axes of the call.
        axes = intrinsic.axes.intersection(instruction.names)
        for form in {
            tuple(sample.choice[axis] for axis in axes): sample for sample in matching
        }.values():
            try:
                form.calls(intrinsic.section)
            except MissingCase as error:
                yield str(error)


def _ambiguous_spellings(table: Table, instruction: Instruction) -> Iterator[str]:
    """Two entries that spell one form could disagree, and look-up would use only one."""
    others = [
        other for other in table.index.by_mnemonic[instruction.mnemonic] if other != instruction
    ]
    ids = {form.id: form for other in others for form in table.forms_of(other)}
    for form in table.forms_of(instruction):
        if (twin := ids.setdefault(form.id, form)) is not form:
            yield f"{form.id} is also a form of {twin.instruction.name}; list it under replaces"
            return


def _feature_faults(table: Table, feature: Feature) -> Iterator[str]:
    for pattern in feature.patterns:
        if not any(table.each_matching([pattern.removeprefix("!")])):
            yield f'"{pattern}" matches no form'
    chosen = table.patterns.selectors(feature.patterns)
    typical = [("typical", feature.typical)] if feature.typical else []
    for role, form in [*(("core", core) for core in feature.core), *typical]:
        is_generated = form in table.forms_of(form.instruction)
        if not (is_generated and form.is_selected(chosen.get(form.instruction, ()))):
            yield f"the {role} form {form.id} is not among its forms"
