"""Gather the findings of many tests, or the results of many runs, into one `Results`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct

from capmatrix.results.driver_facts import RequiredLaunch
from capmatrix.results.findings import Findings
from capmatrix.results.merge.driver_results import DriverResults, refusal_error
from capmatrix.results.merge.evidence import EvidenceBook
from capmatrix.results.order import by_cell, by_number
from capmatrix.results.schema import (
    STRENGTH,
    Audited,
    Conflict,
    Disagreement,
    DriverInfo,
    Environment,
    Execution,
    KnownIssue,
    Lowered,
    MachineInfo,
    MadeWith,
    Matrix,
    Remark,
    Results,
    Selection,
    Shard,
    Skip,
    SkippedCheck,
    Summary,
    Test,
    ToolkitInfo,
)

T = TypeVar("T")


class RunHeading(Struct):
    """What is known of results before any test has run."""

    started: str
    made_with: MadeWith
    selection: Selection
    shard: Shard | None = None
    required: list[RequiredLaunch] = []


class ResultsBuilder:
    """The results depend neither on the order in which tests end, nor on how a run was split."""

    def __init__(self) -> None:
        self.toolkits: dict[str, ToolkitInfo] = {}
        self.checked: dict[str, ToolkitInfo] = {}
        """The toolkits that verified the table, as opposed to only building for a GPU."""
        self.drivers: set[DriverInfo] = set()
        self.errors: set[str] = set()
        self.failures: set[str] = set()
        self.unfinished: set[str] = set()
        self.unfinished_targets: set[str] = set()
        self.conflicts: list[Conflict] = []
        self.evidence = EvidenceBook()
        self._tests: dict[object, Test] = {}
        self._machines: dict[str, MachineInfo] = {}
        self._libraries: dict[str, str] = {}
        self._disagreements: list[Disagreement] = []
        self._flaky: list[Disagreement] = []
        self._known: list[KnownIssue] = []
        self._executions: list[Execution] = []
        self._lowerings: list[Lowered] = []
        self._audits: list[Audited] = []
        self._remarks: dict[tuple[str, str, str], set[str]] = {}
        self._skips: dict[
            tuple[SkippedCheck, str | None, str], tuple[set[str], set[str], set[str]]
        ] = {}
        self._kernels: set[str] = set()
        self._driver_results = DriverResults()
        self._replayed = self._file_cases = 0

    def add(self, test: Test, findings: Findings) -> None:
        self._name_machine(test, findings)
        test.cached = findings.cached
        self._tests[test.id] = test
        self._gather(findings)
        self._known += findings.known
        self._libraries.update(findings.libraries)
        self._file_cases += findings.cases_passed
        self._replayed += findings.replayed
        self.errors.update(filter(None, [findings.error]))
        failures = filter(None, [findings.failure, *findings.unexpected])
        self.failures.update(f"{test.id}: {text}" for text in failures)
        self.drivers.update(filter(None, [findings.driver]))
        if findings.builder:
            self.toolkits[findings.builder.version] = findings.builder
        if toolkit := findings.toolkit:
            self.toolkits[toolkit.version] = self.checked[toolkit.version] = toolkit
            for ids, evidence in findings.seen:
                self.evidence.add(toolkit.version, ids, {findings.target: evidence})
        for execution in findings.executions:
            if execution.hardware and execution.built_for == execution.target and execution.ptx:
                self.evidence.add(
                    execution.toolkit,
                    execution.forms,
                    {execution.target: {execution.ptx: "executed"}},
                )
        self._driver_results.add(findings)
        refusals = findings.refused_cubins
        self.errors.update(refusal_error(refusal) for refusal in refusals if refusal.is_error)

    def absorb(self, results: Results) -> None:
        """Add everything of other results except their matrices."""
        for test in results.tests:
            key = test.id, test.toolkit, test.machine
            self._tests[key] = max(self._tests.get(key, test), test, key=_weight)
        self._gather(results)
        self._driver_results.absorb(results)
        self._known += results.known_issues
        self._libraries.update(results.environment.libraries)
        self._file_cases += results.summary.file_cases
        self._replayed += results.summary.replayed
        self.errors.update(results.errors)
        self.failures.update(results.failures)
        self.unfinished.update(results.unfinished)
        self.unfinished_targets.update(results.unfinished_targets)
        self.conflicts += results.conflicts
        self.drivers.update(results.environment.drivers)
        self.toolkits.update({toolkit.version: toolkit for toolkit in results.environment.toolkits})
        for machine in results.machines:
            self._add_machine(machine)
        for group in results.evidence:
            self.evidence.add_group(group)

    def _name_machine(self, test: Test, findings: Findings) -> None:
        """Put the name of the machine that ran the test on all its findings."""
        toolkits = [toolkit.version for toolkit in (findings.toolkit, findings.builder) if toolkit]
        test.toolkit = next(iter(toolkits), None)
        if not (machine := findings.machine):
            return
        known = [cell for issue in findings.known for cell in issue.disagreements]
        given: list[Test | Disagreement | Execution] = [test, *findings.executions, *known]
        for entry in (*given, *findings.disagreements, *findings.flaky):
            entry.machine = machine.name
        for skip in findings.skips:
            skip.machines = [machine.name]
        drivers = [findings.driver] if findings.driver else []
        name, platform, python = machine.name, machine.platform, machine.python
        self._add_machine(
            MachineInfo(name, platform, python, toolkits, drivers, findings.libraries)
        )

    def _add_machine(self, machine: MachineInfo) -> None:
        known = self._machines.get(machine.name, machine)
        self._machines[machine.name] = msgspec.structs.replace(
            machine,
            toolkits=sorted({*known.toolkits, *machine.toolkits}),
            drivers=sorted({*known.drivers, *machine.drivers}, key=str),
            libraries={**known.libraries, **machine.libraries},
        )

    def _gather(self, source: Findings | Results) -> None:
        self._disagreements += source.disagreements
        self._flaky += source.flaky
        self._executions += source.executions
        self._lowerings += source.lowerings
        self._audits += source.audits
        self._kernels.update(source.kernels)
        for remark in source.remarks:
            key = remark.toolkit, remark.text, remark.target
            self._remarks.setdefault(key, set()).update(remark.forms)
        for skip in source.skips:
            forms, targets, machines = self._skips.setdefault(
                (skip.stage, skip.toolkit, skip.reason), (set(), set(), set())
            )
            forms.update(skip.forms)
            targets.update(skip.targets)
            machines.update(skip.machines)

    def known_issues(self) -> list[KnownIssue]:
        merged: dict[str, KnownIssue] = {}
        for issue in self._known:
            entry = merged.setdefault(
                issue.name, KnownIssue(issue.name, issue.reason, issue.link, [], [])
            )
            entry.tests += issue.tests
            entry.disagreements += issue.disagreements
        for entry in merged.values():
            entry.tests = sorted(set(entry.tests))
            entry.disagreements = _first_of_each_cell(entry.disagreements)
        return [merged[name] for name in sorted(merged)]

    def disagreements(self) -> list[Disagreement]:
        return _first_of_each_cell(self._disagreements)

    def results(
        self, heading: RunHeading, seconds: float, complete: bool, matrices: list[Matrix]
    ) -> Results:
        results = Results(
            started=heading.started,
            seconds=round(seconds, 1),
            complete=complete,
            environment=self._environment(heading.made_with),
            made_with=heading.made_with,
            selection=heading.selection,
            summary=Summary(0, 0, 0, 0, 0, 0, 0, self._file_cases, 0, self._replayed, {}, {}),
            failures=sorted(self.failures),
            errors=sorted(self.errors),
            disagreements=self.disagreements(),
            known_issues=self.known_issues(),
            skips=[
                Skip(toolkit, reason, sorted(forms), by_number(targets), stage, sorted(machines))
                for (stage, toolkit, reason), (forms, targets, machines) in sorted(
                    self._skips.items(), key=lambda item: str(item[0])
                )
            ],
            matrices=matrices,
            tests=sorted(self._tests.values(), key=lambda t: (t.id, t.toolkit or "", t.machine)),
            evidence=self.evidence.groups(),
            executions=_distinct(self._executions),
            lowerings=_distinct(self._lowerings),
            remarks=[
                Remark(toolkit, target, text, sorted(forms))
                for (toolkit, text, target), forms in sorted(self._remarks.items())
            ],
            audits=_distinct(self._audits),
            machines=[self._machines[name] for name in sorted(self._machines)],
            flaky=_first_of_each_cell(self._flaky),
            conflicts=_distinct(self.conflicts),
            shard=heading.shard,
            unfinished=sorted(self.unfinished),
            unfinished_targets=sorted(self.unfinished_targets),
            kernels=sorted(self._kernels),
        )
        self._driver_results.fill_in(results, heading.required)
        _count(results)
        return results

    def _environment(self, made_with: MadeWith) -> Environment:
        return Environment(
            capmatrix=", ".join(made_with.capmatrix),
            python=", ".join(made_with.python),
            platform=", ".join(made_with.platform),
            table_digest=", ".join(made_with.table_digest),
            toolkits=[self.toolkits[version] for version in sorted(self.toolkits)],
            drivers=sorted(self.drivers, key=str),
            libraries=dict(sorted(self._libraries.items())),
        )


def _count(results: Results) -> None:
    """Fill in those counts of the summary that follow from the lists."""
    summary = results.summary
    summary.evidence = dict.fromkeys(STRENGTH, 0)
    for group in results.evidence:
        for row in group.cells.values():
            for kind, versions in row.items():
                summary.evidence[kind] += len(versions) * len(group.forms)
    outcomes = Counter(test.outcome for test in results.tests)
    ran: Counter[bool] = Counter()
    for execution in results.executions:
        ran[execution.hardware] += len(execution.forms) + len(execution.tests)
    summary.cells = sum(summary.evidence.values())
    summary.forms = len({form for group in results.evidence for form in group.forms})
    summary.disagreements = len(results.disagreements)
    summary.executed, summary.stand_in = ran[True], ran[False]
    summary.skipped, summary.outcomes = outcomes["skipped"], dict(sorted(outcomes.items()))
    summary.disassembled = len(
        {
            (lowering.toolkit, lowering.target, form)
            for lowering in results.lowerings
            for form in lowering.forms
        }
    )
    summary.kernels = len(results.kernels)
    summary.cached = sum(len(test.cached) for test in results.tests)
    summary.audited = sum(audit.cells for audit in results.audits)
    summary.flaky, summary.loads = len(results.flaky), len(results.loads)
    summary.conflicts = sum(len(conflict.forms) for conflict in results.conflicts)


def _weight(test: Test) -> tuple[bool, bool]:
    """Where one machine ran a test twice, a failure hides a pass, and a pass hides a skip."""
    return test.outcome != "skipped", test.outcome != "passed"


def _first_of_each_cell(found: Iterable[Disagreement]) -> list[Disagreement]:
    """Two stages, or two runs, may find the same disagreement. Keep the first."""
    first: dict[object, Disagreement] = {}
    for cell in by_cell(found):
        first.setdefault(
            (cell.toolkit, cell.form, cell.target, cell.ptx, cell.gpu, cell.audit), cell
        )
    return list(first.values())


def _distinct(entries: Sequence[T]) -> list[T]:
    encoded = {msgspec.json.encode(entry): entry for entry in entries}
    return [encoded[key] for key in sorted(encoded)]
