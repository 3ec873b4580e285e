"""Turn what a test found into its outcome, and attach the findings to its report."""

from collections.abc import Generator

import msgspec
import pytest

from capmatrix.host.gpu.jobs import GpuFault
from capmatrix.host.process.sweeper import NoRoom
from capmatrix.model.errors import CapmatrixError
from capmatrix.reference.core.compare import WrongValue
from capmatrix.report.runs.text import disagreements_text
from capmatrix.results.findings import Findings
from capmatrix.results.schema import FILE_STAGE
from capmatrix.runner.gpu.test import NO_ROOM_IN_RECORDING, GpuTest
from capmatrix.runner.known_issues import excuse
from capmatrix.runner.plugin.fixtures import WHOLE_KERNEL
from capmatrix.runner.plugin.outcomes import as_pytest_outcome
from capmatrix.runner.plugin.results import FINDINGS, NO_ROOM
from capmatrix.runner.plugin.state import COPIES, FINDINGS_SOURCE, PLAN, PLANNED, name_of_test
from capmatrix.runner.results import this_machine

_SHOWN_PER_TEST = 5
_FINDINGS = pytest.StashKey[Findings]()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    source = item.stash.get(FINDINGS_SOURCE, None)
    with as_pytest_outcome():
        if isinstance(source, GpuTest):
            yield from _as_one_case(item, source)
        else:
            yield
    if source is None:
        return
    findings = item.stash[_FINDINGS] = source.findings()
    if findings.disagreements:
        text = disagreements_text(findings.disagreements, _SHOWN_PER_TEST, folder=None)
        pytest.fail(text, pytrace=False)


def _as_one_case(item: pytest.Item, gpu_test: GpuTest) -> Generator[None, None, None]:
    """A whole kernel's test is one case: it is recorded, replayed and retried as a whole."""
    name, marked = name_of_test(item.nodeid), item.stash[WHOLE_KERNEL]
    ptx, core = marked.ptx, [form for feature in marked.features for form in feature.core]
    if gpu_test.recording and name not in gpu_test.recording.cases:
        if name in gpu_test.recording.left_out:
            gpu_test.skip(NO_ROOM_IN_RECORDING)
        pytest.skip("not in the recording")
    gpu_test.begin(name, subject=marked.function)
    try:
        yield
    except (WrongValue, GpuFault) as error:
        gpu_test.launched(core)
        if not gpu_test.passes_again(ptx, error, item.runtest):
            gpu_test.failed(ptx, error)
            return
    except (AssertionError, pytest.fail.Exception) as error:
        gpu_test.launched(core)
        if not gpu_test.passes_again(ptx, error, item.runtest):
            raise
    else:
        gpu_test.launched(core)
        gpu_test.passed(keep=True)
    gpu_test.executed(ptx, [name], are_forms=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "teardown":
        # pytest keeps its items until the run ends, so release the findings that they hold.
        item.stash[FINDINGS_SOURCE], item.stash[_FINDINGS] = None, Findings()
    elif call.when == "call" or not report.passed:
        source = item.stash.get(FINDINGS_SOURCE, None)
        findings = item.stash.get(_FINDINGS, None) or (source.findings() if source else Findings())
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, CapmatrixError):
            findings.error = report.longrepr = str(error)
            setattr(report, NO_ROOM, isinstance(error, NoRoom))
        elif (
            isinstance(error, AssertionError | pytest.fail.Exception) and not findings.disagreements
        ):
            findings.failure = str(error) or report.longreprtext
        if not report.skipped and not findings.error:
            _apply_known_issues(item, report, findings)
        findings.machine = this_machine()
        findings.test = item.stash[PLANNED]
        if copies := getattr(item.config, "workerinput", {}).get(COPIES):
            findings = _without_mirror(copies[0], report, findings)
        # xdist can send only built-in types.
        is_sent = hasattr(item.config, "workerinput")
        setattr(report, FINDINGS, msgspec.msgpack.encode(findings) if is_sent else findings)
    return report


def _without_mirror(mirror: str, report: pytest.TestReport, findings: Findings) -> Findings:
    """A message must name the user's file, and not a copy that is gone when they read it."""
    if report.passed:
        return findings
    if report.failed:
        report.longrepr = report.longreprtext.replace(mirror, "")
    elif isinstance(report.longrepr, tuple):
        path, line, reason = report.longrepr
        report.longrepr = path.replace(mirror, ""), line, reason.replace(mirror, "")
    text = msgspec.json.encode(findings).replace(msgspec.json.encode(mirror)[1:-1], b"")
    return msgspec.json.decode(text, type=Findings)


def _apply_known_issues(item: pytest.Item, report: pytest.TestReport, findings: Findings) -> None:
    """Only tests of a target or a file can be excused, so not `--require` or stale entries."""
    if findings.target or item.stash[PLANNED].stage == FILE_STAGE:
        excuse(item.config.stash[PLAN].issues, name_of_test(item.nodeid), findings, report.passed)
    if findings.flaky:
        # A flaky case did fail once, as its entry expects.
        findings.unexpected = []
    if findings.disagreements or findings.failure:
        return
    if findings.unexpected:
        report.outcome, report.longrepr = "failed", "\n".join(findings.unexpected)
    elif findings.known:
        report.outcome = "skipped"
        report.wasxfail = "; ".join(issue.reason for issue in findings.known)
