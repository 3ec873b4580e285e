"""The controller's side of a run: give every planned test an outcome, and write the results."""

import os
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from capmatrix.host.tools.discovery import find_ptxas
from capmatrix.model.errors import CapmatrixError
from capmatrix.report.page import results_page
from capmatrix.report.runs.text import summary_text
from capmatrix.report.words import counted
from capmatrix.results.findings import Findings
from capmatrix.results.merge.builder import ResultsBuilder
from capmatrix.results.schema import Outcome, PlannedTest, Results, Test
from capmatrix.results.status import checked_nothing, exit_status
from capmatrix.results.store.folder import (
    JOURNAL,
    claimed,
    finish_run,
    prepare_folder,
    require_room_for_run,
    rescue,
    unmark_as_stale,
    working_folder,
)
from capmatrix.results.store.journal import Begun, Ended, Journal
from capmatrix.results.store.ownership import JUNIT, PAGE
from capmatrix.runner.gpu.recorder import Recorder
from capmatrix.runner.plan import Plan
from capmatrix.runner.plugin.state import name_of_test
from capmatrix.runner.results import cut_short, heading_of, results_of
from capmatrix.runner.sharding import describe_shard
from capmatrix.runner.stages.registry import stage_tests

FINDINGS = "capmatrix_findings"
"""The attribute of a test's report that carries its findings."""
NO_ROOM = "capmatrix_no_room"
"""The attribute that is set on the report of a test that a full disk stopped."""


class ResultsPlugin:
    """A pytest plugin that collects the tests' findings into results.

    `paths` are the tests' paths, relative to pytest's root folder. `progress` is called with the
    number of tests that have ended, and the total. `toolkits` are the ptxas versions of the
    workers, if those are on other machines.
    """

    def __init__(
        self,
        plan: Plan,
        paths: Sequence[str],
        progress: Callable[[int, int], None] | None = None,
        toolkits: Sequence[str] | None = None,
    ) -> None:
        plan.check_options()
        options, started = plan.options, datetime.now(UTC)
        if options.record:
            prepare_folder(options.record.parent)
        if toolkits is None and options.shard:
            found = (find_ptxas(name) for name in options.ptxas or [None])
            toolkits = [ptxas.version for ptxas in found if ptxas]
        self.plan = plan
        self.results: Results | None = None
        self.written: Path | None = None
        """The folder that has the results."""
        self.folder = options.out and working_folder(options.out.absolute(), started)
        self._heading = heading_of(plan, started, describe_shard(plan, paths, toolkits or ()))
        self._journal: Journal | None = None
        self._progress = progress
        self._builder = ResultsBuilder()
        self._recorder = Recorder(options.record) if options.record else None
        self._planned: dict[str, PlannedTest] | None = None
        self._ended: set[str] = set()
        self._interrupted = self._collection_failed = self._lacked_room = False
        self._claim = ExitStack()
        if options.out:
            with ExitStack() as claim:
                claim.enter_context(claimed(options.out))
                require_room_for_run(options.out)
                self._claim = claim.pop_all()
        self._clock = time.monotonic()

    @property
    def errors(self) -> list[str]:
        """The reasons why there are no results, if pytest ended before the run began."""
        return ["interrupted"] if self._interrupted else sorted(self._builder.errors)

    def pytest_unconfigure(self) -> None:
        self._claim.close()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not session.config.option.collectonly:
            self._begin([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        if self._planned is None:
            self._begin(ids)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        # Once tests are planned, those of a lost worker say so themselves.
        if error and self._planned is None:
            self._builder.errors.add(f"a worker was lost before its first test: {error}")

    def _begin(self, ids: Sequence[str]) -> None:
        known = {test.id: test for test in stage_tests(self.plan)}
        self._planned = {
            name: known.get(name) or PlannedTest(name) for name in map(name_of_test, ids)
        }
        if self.folder:
            self._journal = Journal(self.folder / JOURNAL)
            if self._journal.begin(Begun(self._heading, list(self._planned.values()))):
                unmark_as_stale(self.folder.parent)

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._collection_failed = True
            self._builder.errors.add(f"cannot collect {report.nodeid}: {report.longreprtext}")

    def pytest_internalerror(
        self, excrepr: object, excinfo: pytest.ExceptionInfo[BaseException]
    ) -> bool:
        """Show a traceback only for a bug in the code, and not for a fault of the machine."""
        error = excinfo.value
        if isinstance(error, CapmatrixError):
            self._builder.errors.add(str(error))
        elif isinstance(error, OSError | EOFError):
            self._builder.errors.add(f"the run cannot go on: {error}")
        else:
            self._builder.errors.add(f"pytest failed: {excrepr}")
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when != "call":
            return
        findings: Findings | bytes = vars(report).pop(FINDINGS, None) or Findings()
        if isinstance(findings, bytes):
            findings = msgspec.msgpack.decode(findings, type=Findings)
        if getattr(report, NO_ROOM, False):
            # The test does not count as ended, so these results will not replace complete ones.
            self._lacked_room = True
            self._builder.errors.add(report.longreprtext)
            return
        if report.failed and not (
            findings.disagreements or findings.error or findings.failure or findings.unexpected
        ):
            findings.error = f"{name_of_test(report.nodeid)} crashed: {_cause(report)}"
        # The report of a test whose worker was lost carries no findings.
        name = name_of_test(report.nodeid)
        planned = findings.test or (self._planned or {}).get(name) or PlannedTest(name)
        test = Test.of(planned, *_outcome(report, findings))
        test.cells, test.seconds = findings.cells, round(report.duration, 3)
        if not (findings.error or findings.failure):
            test.disagreements = len(findings.disagreements)
        if self._journal:
            kept = msgspec.structs.replace(findings, passed=[], cases={}, left_out=[])
            self._journal.write(Ended(test, kept, time.monotonic() - self._clock))
        self._builder.add(test, findings)
        if self._recorder:
            self._recorder.add(findings)
        self._ended.add(test.id)
        if self._progress:
            self._progress(len(self._ended), len(self._planned or ()))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        unwritten = None
        try:
            yield
        except OSError as error:
            if not session.config.getoption("xmlpath", None):
                raise
            junit = os.path.expandvars(session.config.option.xmlpath)
            unwritten = f"cannot write {junit}: {error.strerror}"
        if session.config.option.collectonly:
            return
        if self._journal:
            self._journal.close()
        self.results = results = self._results()
        try:
            results.recording = self._recorder.write(results) if self._recorder else None
        except CapmatrixError as error:
            results.errors.append(str(error))
        results.errors += filter(None, [unwritten])
        if self.folder:
            self.written = self._write_results(results, self.folder, has_junit=not unwritten)
        empty_shard = results.shard and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        if session.exitstatus == pytest.ExitCode.OK or empty_shard:
            session.exitstatus = exit_status(results)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.results:
            terminalreporter.section("capmatrix")
            terminalreporter.line(summary_text(self.results))

    def _write_results(self, results: Results, working: Path, has_junit: bool) -> Path | None:
        """Earlier results are replaced only if all the new files can be written."""
        pages = {PAGE: results_page(results, self.plan.table)}
        if has_junit:
            if (junit := working / JUNIT).exists():
                pages[JUNIT] = junit.read_text(encoding="utf-8")
            try:
                return finish_run(results, working, pages)
            except CapmatrixError as error:
                results.errors.append(str(error))
        return rescue(results, pages)

    def _results(self) -> Results:
        builder, planned = self._builder, list((self._planned or {}).values())
        missing = [test for test in planned if test.id not in self._ended]
        # pytest interrupts itself when it cannot collect.
        if self._interrupted and not self._collection_failed and (missing or not planned):
            cut_short(builder, "interrupted", planned, self._ended)
        elif self._lacked_room:
            cut_short(builder, "out of disk space", planned, self._ended)
        elif missing:
            builder.errors.add(f"{len(missing)} planned tests did not end, such as {missing[0].id}")
            for lost in missing:
                test = Test.of(lost, "crashed", "planned, but it ended without an outcome")
                builder.add(test, Findings())
        # A narrow run can have more shards than tests.
        is_empty_shard = self._heading.shard and self._planned == {} and not builder.errors
        complete = bool(planned or is_empty_shard) and not missing
        seconds = time.monotonic() - self._clock
        results = results_of(self.plan, builder, self._heading, seconds, complete)
        results.complete &= not checked_nothing(results)
        return results


def _cause(report: pytest.TestReport) -> str:
    """When a worker is lost, xdist makes up a report without a phase for the test that it was
    running."""
    is_made_up = report.when not in ("setup", "call", "teardown")
    return "its worker was killed, or lost with its machine" if is_made_up else report.longreprtext


def _outcome(report: pytest.TestReport, findings: Findings) -> tuple[Outcome, str | None]:
    if report.passed:
        if findings.flaky:
            return "flaky", f"{counted(len(findings.flaky), 'case')} passed only at the second try"
        return "passed", None
    if findings.known and report.skipped:
        return "known issue", "; ".join(issue.reason for issue in findings.known)
    if report.skipped and isinstance(report.longrepr, tuple | list):
        return "skipped", report.longrepr[2].removeprefix("Skipped: ")
    if findings.error:
        return "crashed", findings.error
    if findings.failure:
        return "failed", findings.failure
    if not findings.disagreements:
        return "unexpected pass", "; ".join(findings.unexpected)
    breakdowns = {cell.breakdown for cell in findings.disagreements}
    reason = f"{len(findings.disagreements)} cells disagree"
    if None in breakdowns:
        return "failed", reason
    return ("crashed" if "crashed" in breakdowns else "timed out"), reason
