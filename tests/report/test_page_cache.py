"""What a run's page takes from the table is worked out once, and never for another input."""

from dataclasses import replace as with_fields

import pytest
from msgspec.structs import replace

from capmatrix.model.form import Form
from capmatrix.report.page import results_page, table_part
from capmatrix.report.page.kinds import FormKinds
from capmatrix.results.schema import EvidenceGroup
from capmatrix.table.legal import legal_values


@pytest.fixture
def computed(monkeypatch, tmp_path):
    """How often the rows were worked out, with an empty cache."""
    monkeypatch.setenv("CAPMATRIX_CACHE", str(tmp_path))
    calls, real = [], table_part.results_rows
    monkeypatch.setattr(table_part, "results_rows", lambda *of: calls.append(1) or real(*of))
    return calls


def test_the_same_results_give_the_same_page_from_the_cache(computed, night, table):
    assert results_page(night, table) == results_page(night, table)
    results_page(replace(night, started="2030-01-01T00:00:00+00:00"), table)
    assert len(computed) == 1


def test_another_table_toolkit_scope_or_list_of_drivers_is_not_from_the_cache(
    computed, night, table, monkeypatch
):
    def is_fresh(results=night, table=table):
        before = len(computed)
        table_part.part_for_results(table, results)
        return len(computed) > before

    def differs(**other):
        is_fresh()
        return is_fresh(**other)

    toolkit, environment = night.evidence[0].toolkit, night.environment
    more = EvidenceGroup(toolkit, ["elect.sync"], {"sm_90": {"accepted": ["8.0"]}})
    wider = replace(night.evidence[0], cells={"sm_80": {"accepted": ["8.0"]}})
    assert differs(table=with_fields(table, digest="0" * 64))
    assert differs(table=with_fields(table, features={"redux": table.features["redux"]}))
    assert differs(results=replace(night, evidence=[*night.evidence, more]))
    assert differs(results=replace(night, evidence=[wider, *night.evidence[1:]]))
    fewer = replace(environment, toolkits=environment.toolkits[:1])
    assert differs(results=replace(night, environment=fewer))
    files = table_part._own_files()
    assert b"[last-branch]" in b"".join(files)
    is_fresh()
    monkeypatch.setattr(table_part, "_own_files", lambda: files[1:])
    assert is_fresh()


@pytest.mark.parametrize(
    "name", ["red-async", "red-half", pytest.param("*", marks=pytest.mark.slow)]
)
def test_the_table_says_the_same_of_all_legal_forms_of_a_kind(table, name):
    def said(form):
        releases = [None, *table.toolkits] if form.amendments else [None]
        claims = [form.claim(release) for release in releases]
        lowerings = [form.lowering(target) for target in targets[: 3 * bool(entry.expectations)]]
        remarks = [(it.illegal, it.undefined, it.unchecked, it.quirks) for it in claims]
        return [it.requirement for it in claims], remarks, list(map(str, lowerings))

    targets = table.targets_in(["80", "90a", "100a"])
    for entry in table.instructions.values() if name == "*" else [table.instructions[name]]:
        kinds, met = FormKinds(entry), set()
        examples = {kind: said(Form(entry, values)) for kind, values in kinds.examples.items()}
        for values in legal_values(entry, {}):
            met.add(kind := kinds.of(values))
            assert said(Form(entry, values)) == examples[kind], Form(entry, values)
        assert met == set(examples)
