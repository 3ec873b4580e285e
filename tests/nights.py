"""Results made of findings that a test spells out. Nothing here comes from a tool or a GPU."""

import itertools
from datetime import UTC, datetime, timedelta

from capmatrix.results import schema
from capmatrix.results.findings import Findings
from capmatrix.results.merge.builder import ResultsBuilder, RunHeading

FIRST_START = datetime(2026, 1, 1, 2, tzinfo=UTC)
RUNS = itertools.count()


class Night:
    """One machine's run."""

    def __init__(self, machine="cpu", toolkit="13.5.37", gpu=None, driver="580.65", table="t"):
        self.builder, self.table = ResultsBuilder(), table
        self.machine = schema.MachineInfo(machine, "Linux", "3.12.0")
        self.toolkit = schema.ToolkitInfo(toolkit, "/bin/ptxas", "PATH", "9.5", ("sm_90",))
        self.gpu = gpu and schema.GpuInfo(gpu, "8.0" if gpu == "A100" else "9.0", "GPU-1")
        gpus = (self.gpu,) if gpu else ()
        self.driver = schema.DriverInfo("ok", gpu or "no driver", "13.0", driver, bool(gpu), gpus)

    def add(self, name, outcome, reason=None, stage="", file="", **findings):
        test = schema.Test(name, outcome, reason, stage=stage, file=file)
        test.target = findings.get("target", "")
        # As with real runs, no two take the same time.
        test.seconds = next(RUNS) / 1000
        test.disagreements = len(findings.get("disagreements", ()))
        self.builder.add(test, Findings(machine=self.machine, **findings))
        return self

    def saw(self, evidence, *forms, target="sm_90", ptx="9.5"):
        seen = [(list(forms), {ptx: evidence})]
        name = f"test_gating[{forms[0]}-{target}]"
        return self.add(name, "passed", toolkit=self.toolkit, target=target, seen=seen)

    def cell(self, form, answer, target="sm_90", ptx="9.5", words=(), **more):
        fields = {"stage": "gating", "family": "", "expectation": "supported", **more}
        place = {"toolkit": self.toolkit.version, "form": form, "target": target, "ptx": ptx}
        return schema.Disagreement(claim="yes", answer=answer, words=list(words), **place, **fields)

    def disagreed(self, form, answer="refused", **more):
        found = [self.cell(form, answer, **more)]
        name, reason = f"test_build[{form}-sm_90]", "1 cells disagree"
        return self.add(name, "failed", reason, toolkit=self.toolkit, disagreements=found)

    def executed(self, *forms, target="sm_90", wrong=()):
        version = self.toolkit.version
        where = schema.Executor("hardware", self.gpu.name, self.gpu.capability, target)
        ran = schema.Execution(version, target, target, "9.5", self.gpu, True, list(forms), [])
        execution = {
            "gpu": where,
            "stage": "execute",
            "family": "warp",
            "expectation": "right values",
        }
        return self.add(
            f"test_execute[{target}]",
            *(("failed", "1 cells disagree") if wrong else ("passed",)),
            builder=self.toolkit,
            driver=self.driver,
            executions=[ran] if forms else [],
            disagreements=[self.cell(form, "wrong value", target, **execution) for form in wrong],
        )

    def skipped(self, reason, target="sm_90", stage="execution"):
        skips = [schema.Skip(None, reason, targets=[target], stage=stage)]
        name = f"test_{stage}[{target}]"
        return self.add(name, "skipped", reason, driver=self.driver, skips=skips)

    def results(self, shard=None, complete=True, evidence="claimed", day=0):
        """With a matrix of one feature, whose core forms are `a` and `b`."""
        version = self.toolkit.version
        shard = shard and schema.Shard(*shard, (version,), "plan")
        selection = schema.Selection([], [], [], False, [])
        made_with = schema.MadeWith(["1"], ["3.12.0"], ["Linux"], [self.table])
        started = (FIRST_START + timedelta(days=day)).isoformat()
        heading = RunHeading(started, made_with, selection, shard)
        cell = schema.MatrixCell("supported", "7.8", evidence=evidence)
        matrices = [schema.Matrix(version, ["sm_90"], {"ab": {"sm_90": cell}})]
        results = self.builder.results(heading, 1.0, complete, matrices)
        results.features = {"ab": ["a", "b"]}
        return results
