"""Three nights of a fleet, of which the last is red in every way. No tool or GPU made them."""

from msgspec.structs import replace
from nights import Night

from capmatrix.results.compare.runs import compare
from capmatrix.results.merge.runs import merge
from capmatrix.results.schema import Audited, CompilerFinding, Lowered, Reproducer

TARGETS = ("sm_80", "sm_90", "sm_100a", "sm_120a")
MIN_F32, MAX_F32 = "redux.sync.min.f32", "redux.sync.max.f32"
ADD, AND, OR, XOR = (f"redux.sync.{op}" for op in ("add.s32", "and.b32", "or.b32", "xor.b32"))
TANH, ELECT, MATCH, VOTE = (
    "tanh.approx.f32",
    "elect.sync",
    "match.any.sync.b32",
    "vote.sync.all.pred",
)
SUPPORTED = {
    **dict.fromkeys([ADD, AND, OR, XOR, TANH, MATCH, VOTE], TARGETS),
    **dict.fromkeys([MIN_F32, MAX_F32], ("sm_100a",)),
    ELECT: TARGETS[1:],
}
SOURCE = ".version 9.5\n.target sm_120a\n.address_size 64\n\n.visible .entry k()\n{\n    ret;\n}\n"
BROKEN = "/opt/cuda/bin/nvdisasm failed: killed by SIGSEGV"


def machine(name, toolkit, gpu=None, driver="580.65", answers=None):
    """It checks every form on every target. `answers` has those that are not the table's."""
    run = Night(name, toolkit, gpu, driver)
    run.toolkit = replace(run.toolkit, targets=TARGETS)
    for target in TARGETS:
        for form, targets in SUPPORTED.items():
            right = "assembled" if target in targets else "refused"
            run.saw((answers or {}).get((form, target), right), form, target=target)
        sass = [Lowered(toolkit, target, "native", "REDUX", [ADD])]
        run.add(f"test_sass[{target}]", "passed", toolkit=run.toolkit, lowerings=sass)
    return run


def fail(run, form, target, answer, claim, *words, **fields):
    cell = replace(
        run.cell(form, answer, target, words=words, family="warp", **fields), claim=claim
    )
    name = f"test_{cell.stage}[{form}-{target}]"
    run.add(name, "failed", "1 cells disagree", toolkit=run.toolkit, disagreements=[cell])


def audit(run):
    audits = [Audited("llc", "22.1.2", run.toolkit.version, "sm_90", ["9.5"], [], [AND])]
    return run.add("test_llc.py::test_intrinsics[warp-sm_90]", "passed", audits=audits)


def with_file(run, outcome, reason=None):
    name = "mine/scan.ptx::case1[sm_90]"
    found = {"builder": run.toolkit, "failure": reason}
    return run.add(name, outcome, reason, stage="file", file="mine/scan.ptx", **found)


def good_night():
    return [
        machine("cpu-12", "12.9.86"),
        with_file(audit(machine("cpu-13", "13.5.37")), "passed"),
        machine("lab-1", "13.5.37", "H100").executed(ADD, OR),
        machine("lab-2", "13.0.88", "A100").executed(ADD, OR, target="sm_80"),
    ]


def worse_night():
    runs = good_night()
    slow = "no answer within the time limit"
    fail(runs[1], MATCH, "sm_90", "timed out", "yes", slow, breakdown="timed out")
    fail(runs[1], XOR, "sm_80", "refused", "yes", "Unknown modifier '.xor'")
    return runs


def red_night():
    """ptxas 12.9 gave no results, the A100 is off the bus, and each kind of failure is there."""
    lax = dict.fromkeys([(MIN_F32, "sm_120a"), (MAX_F32, "sm_120a")], "assembled")
    cpu = audit(machine("cpu-13", "13.5.37", answers=lax))
    file = "reproducers/redux-sm_120a-ptx9.5"
    command = f"/opt/cuda/bin/ptxas -arch=sm_120a {file}.ptx -o {file}.cubin"
    for form, reproducer in (MIN_F32, Reproducer(f"{file}.ptx", SOURCE, command)), (MAX_F32, None):
        claim = f"no: {form} needs sm_100f, PTX 8.8 or later"
        fail(
            cpu,
            form,
            "sm_120a",
            "assembled",
            claim,
            expectation="unsupported",
            reproducer=reproducer,
        )
    slow = "no answer within the time limit"
    fail(cpu, MATCH, "sm_90", "timed out", "yes", slow, breakdown="timed out")
    gap = CompilerFinding("llc", "22.1.2", "gap", "redux-sync", "llvm.nvvm.redux.sync.and")
    fail(cpu, AND, "sm_90", "gap", "needs sm_80", "llc: Cannot select", audit=gap, stage="audit")
    with_file(
        cpu, "failed", "on sm_90 at PTX 9.5, ptxas 13.5.37\nmine/scan.ptx:6: CHECK: not found"
    )

    h100 = machine("lab-1", "13.5.37", "H100", driver="590.44").executed(OR, wrong=[ADD])
    for target in TARGETS[:2]:
        h100.add(f"test_build[tanh-{target}]", "crashed", BROKEN, error=BROKEN)

    a100 = machine("lab-2", "13.0.88").skipped("needs a GPU; found no driver", target="sm_80")
    fail(a100, VOTE, "sm_100a", "refused", "yes", "Unknown modifier '.all'")
    fail(a100, OR, "sm_100a", "crashed", "yes", "killed by SIGSEGV", breakdown="crashed")
    odd = "refused, not for the target or version"
    fail(a100, ELECT, "sm_80", odd, "no", "Arguments mismatch", expectation="unsupported")
    sass = {"expectation": "SASS", "stage": "sass"}
    fail(a100, TANH, "sm_90", "other SASS", "native, as MUFU.TANH", "CHECK: not found", **sass)
    return [cpu, h100, a100]


def report_of(nights, accept=()):
    """The results and the changes of the last night's report."""
    results, *later = (
        merge([run.results(day=day) for run in runs]) for day, runs in enumerate(nights)
    )
    for tonight in later:
        results, changes = compare(results, tonight, accept=accept if tonight is later[-1] else ())
    return results, changes


def red_morning():
    return report_of([good_night(), worse_night(), red_night()])
