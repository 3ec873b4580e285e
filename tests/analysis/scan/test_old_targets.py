"""The rules of ptx/legacy.toml against ptxas: which forms an old `.target` and `.version` allow."""

import random
from dataclasses import replace

import pytest
from msgspec import structs

from capmatrix.analysis.scan.ptx import header_check
from capmatrix.analysis.scan.ptx.claims import ModuleClaims
from capmatrix.analysis.scan.ptx.inventory import take_inventory
from capmatrix.generate.module import Module, check_module
from capmatrix.generate.statement import write_statement
from capmatrix.model.version import PtxVersion
from capmatrix.ptx import header
from capmatrix.ptx.legacy import is_any, legacy, needs_of
from capmatrix.table.hardware.old import old_targets

# Each target at a recent version, and each version before 3.1 on the best target that it has.
TELLING = [
    *((target, "8.8") for target in legacy().targets if target != "sm_21"),
    *(("sm_11", version) for version in ("1.0", "1.1")),
    *(("sm_13", version) for version in ("1.2", "1.3", "1.4", "1.5")),
    *(("sm_20", version) for version in ("2.0", "2.1", "2.2", "2.3")),
    ("sm_30", "3.0"),
]


def forms_on_sm_35(table):
    sm_35 = table.target("sm_35")
    return [
        form
        for entry in table.instructions.values()
        if entry.rules[0].requirement.versions(sm_35)
        for form in table.forms_of(entry)
        if form.claim().requirement.versions(sm_35)
    ]


def one_of_each_kind(forms):
    """One form for each entry, set of old rules and way of naming a texture."""
    rules, kinds = (*legacy().forms.needs, *legacy().forms.kept), {}
    by_entry = {}
    for form in random.Random(0).sample(forms, len(forms)):
        name = form.instruction.name
        if name not in by_entry:
            by_entry[name] = [rule for rule in rules if is_any(name, rule.entries)]
        selecting = tuple(rule.selects(form) for rule in by_entry[name])
        kinds.setdefault((name, selecting, form.choice.get("a"), form.claim().requirement), form)
    return list(kinds.values())


class Sweep:
    """Many statements in one module, which is read once and judged under many headers."""

    def __init__(self, table, forms):
        self.table, self.batches = table, []
        statements = list(map(write_statement, forms))
        for has_sampler in (False, True):
            batch = [statement for statement in statements if statement.has_sampler == has_sampler]
            module = check_module(batch, "TARGET", "0.0")
            module = replace(module, text=module.text.replace(".address_size 64", ""))
            inventory = take_inventory(table, module.text.replace(".version 0.0", ".version 2.0"))
            self.batches.append((batch, module, inventory))
        self.refused = self.accepted = 0

    def disagreements(self, ptxas, target, version):
        for batch, module, inventory in self.batches:
            text = module.text.replace("TARGET", target, 1).replace("0.0", version, 1)
            built = ptxas.assemble(replace(module, text=text), "sm_75")
            theirs = {error.line: error.text for error in built.errors}
            assert module.bad_lines[-1] in theirs, built.output[-500:]
            ours = self._faults(inventory, ptxas.release, target, version)
            lines_of = {statement: [] for statement in batch}
            for line, statement in module.owners.items():
                lines_of[statement].append(line)
            for statement, lines in lines_of.items():
                # The module was read at one version, which decides what a .param in a body is.
                if version < "1.4" and statement.form.id == ".param":
                    continue
                said = [[found[n] for n in lines if n in found] for found in (ours, theirs)]
                self.refused += bool(said[1])
                self.accepted += not said[1]
                if bool(said[0]) != bool(said[1]):
                    yield f"{ptxas.release} {target} {version} {statement.form.id}: {said}"

    def _faults(self, inventory, release, target, version):
        grid = self.table.grid
        check = header_check.HeaderCheck(
            grid, header.target_named(grid, target), PtxVersion.parse(version)
        )
        return {
            inventory.places.at(offset).line: reason
            for known in ModuleClaims(self.table, inventory, None, None).known
            if not known.is_about_arch and (reason := check.fault(known, release))
            for offset in known.use.offsets
        }


@pytest.fixture(scope="module")
def sweep(table):
    return Sweep(table, one_of_each_kind(forms_on_sm_35(table)))


def test_old_headers_allow_the_forms_that_ptxas_does(sweep, ptxas):
    wrong = [line for cell in TELLING for line in sweep.disagreements(ptxas, *cell)]
    assert not wrong, "\n".join(wrong[:20])
    assert min(sweep.accepted, sweep.refused) > 2000


def test_a_rule_of_some_toolkits_does_not_hold_in_others(table, old_ptxas):
    pragmas = Sweep(table, table.forms("pragma"))
    assert not list(pragmas.disagreements(old_ptxas, "sm_30", "8.8"))


@pytest.mark.slow
def test_every_form_on_every_old_header(table, ptxas):
    whole = Sweep(table, forms_on_sm_35(table))
    versions = [str(v) for v in table.grid.versions if v <= (4, 3) or v.minor == 0]
    cells = [(t, v) for t, first in legacy().targets.items() for v in versions if v >= first]
    wrong = [line for cell in cells for line in whole.disagreements(ptxas, *cell)]
    assert not wrong, "\n".join(wrong[:20])


@pytest.mark.parametrize("target", [0, 32])
def test_a_rule_that_is_too_wide_or_too_narrow_is_found(sweep, ptxas, monkeypatch, target):
    def mistaken(form):
        rules = needs_of(form)
        is_fns = form.instruction.name == "fns"
        return [structs.replace(rule, target=target) for rule in rules] if is_fns else rules

    monkeypatch.setattr(header_check, "needs_of", mistaken)
    (wrong,) = sweep.disagreements(ptxas, "sm_30" if target else "sm_20", "8.8")
    assert "fns.b32" in wrong


def test_every_entry_and_rule_that_is_named_selects_a_form(table):
    data = legacy()
    rules = (*data.forms.needs, *data.forms.kept, *data.forms.handles)
    for rule in (*rules, *data.short_addresses.made_by):
        for pattern in rule.entries:
            entries = [e for name, e in table.instructions.items() if is_any(name, [pattern])]
            forms = (
                form for e in entries if {*rule.when} <= {*e.names} for form in table.forms_of(e)
            )
            assert any(map(rule.selects, forms)), (pattern, rule)


@pytest.mark.parametrize(("target", "first"), legacy().targets.items())
def test_each_old_target_begins_at_the_version_that_ptxas_names(table, ptxas, target, first):
    assert target in old_targets()
    index = table.grid.versions.index(PtxVersion.parse(first))
    for version in table.grid.versions[max(index - 1, 0) : index + 1]:
        module = Module(f".version {version}\n.target {target}\n.entry k {{ exit; }}", [])
        assert (ptxas.assemble(module, "sm_75").status == 0) == (str(version) == first)
