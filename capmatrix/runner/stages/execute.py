"""The stage that runs generated kernels and compares their outputs with the references."""

from collections.abc import Sequence

from capmatrix.host.gpu.jobs import GpuFault
from capmatrix.host.tools.batch import Assembler
from capmatrix.model.form import Form, group_by_claim
from capmatrix.model.version import PtxVersion
from capmatrix.reference.core.compare import WrongValue
from capmatrix.reference.core.draw import Draw
from capmatrix.reference.registry import reference_of, variants
from capmatrix.runner.gpu import older_targets
from capmatrix.runner.gpu.built import BuiltKernels, NotBuilt, NotLoaded
from capmatrix.runner.gpu.machine import KernelMachine
from capmatrix.runner.gpu.test import NO_CUBIN_LOADS, NO_ROOM_IN_RECORDING, GpuTest
from capmatrix.runner.outcomes import CheckSkipped
from capmatrix.runner.stages.base import Stage, StageRun
from capmatrix.runner.worker.environment import LaunchSite

FAULTS_PER_TEST = 3
"""A test stops after this many GPU faults, by which time it has failed.

Each fault costs a new process, and a hang costs the whole time limit.
"""

KEPT_PER_INSTRUCTION = 16
"""How many cases' outputs a recording keeps."""


def execute_forms(test: StageRun) -> None:
    """Each supported form that has a reference gives the reference's values."""
    gpu_test, family = test.gpu_test(), test.family
    plan, target = gpu_test.environment.plan, gpu_test.target
    scope, reported = plan.execution_scope(family), gpu_test.environment.families_left_out
    # These forms are the same on every target, and thousands, so a worker reports them once.
    if family not in reported:
        reported.add(family)
        for reason, left_out in scope.not_executed.items():
            gpu_test.leave_out(reason, left_out)
    if target.name not in scope.targets:
        raise CheckSkipped(f"no form with a reference is supported on {target}")
    site = None if gpu_test.recording else gpu_test.site()
    forms = [form for form in plan.executable(family) if form.claim().requirement.versions(target)]
    if site is None:
        _replay(gpu_test, forms)
        return
    needed = older_targets.worth_executing(gpu_test.environment, site, target, forms)
    if not needed:
        gpu_test.skip(older_targets.REASON)
    if len(needed) < len(forms):
        gpu_test.leave_out_target(older_targets.REASON)
    by_version, unbuildable = _by_version(gpu_test, site, needed)
    if unbuildable:
        gpu_test.leave_out(
            f"{site.session.toolkit} cannot build them", [form.id for form in unbuildable]
        )
    if not by_version:
        raise CheckSkipped(f"{site.session.toolkit} builds none of these forms for {target}")
    _execute_with_some_toolkit(gpu_test, [form for group in by_version.values() for form in group])


def _execute_with_some_toolkit(gpu_test: GpuTest, forms: list[Form]) -> None:
    remaining = forms
    for site in gpu_test.sites():
        by_version, remaining = _by_version(gpu_test, site, remaining)
        # Everything is built first, because a GPU in exclusive-process mode is held from the first
        # launch on.
        batches = []
        for ptx, group in by_version.items():
            if gpu_test.fallback.is_known_to_fail(site, ptx):
                remaining += group
                continue
            cases = {form: variants(form) for form in group}
            assembler = Assembler(site.session.ptxas, gpu_test.target.name, ptx, site.arch.name)
            kernels = BuiltKernels(
                gpu_test, assembler, [case for form_cases in cases.values() for case in form_cases]
            )
            batches.append((cases, kernels))
        for cases, kernels in batches:
            remaining += _execute(gpu_test, cases, kernels)
        if not remaining:
            return
        gpu_test.close()
    gpu_test.fallback.give_up()
    gpu_test.leave_out(NO_CUBIN_LOADS, [form.id for form in remaining])
    if len(remaining) == len(forms):
        raise CheckSkipped(NO_CUBIN_LOADS)


def _by_version(
    gpu_test: GpuTest, site: LaunchSite, forms: Sequence[Form]
) -> tuple[dict[PtxVersion, list[Form]], list[Form]]:
    """Group forms by the newest PTX version at which the toolkit builds them.

    The second result has the forms that it builds at no version.
    """
    by_version: dict[PtxVersion, list[Form]] = {}
    unbuildable: list[Form] = []
    for claim, group in group_by_claim(forms, site.session.toolkit.release).items():
        if versions := site.session.supported(claim).versions(gpu_test.target):
            by_version.setdefault(versions[-1], []).extend(group)
        else:
            unbuildable += group
    return by_version, unbuildable


def _execute(gpu_test: GpuTest, cases: dict[Form, list[Form]], kernels: BuiltKernels) -> list[Form]:
    """Run the cases, and return the forms whose cubins the driver would not load."""
    machine = KernelMachine(gpu_test.environment.plan.table, kernels.launch)
    kept = _sample([case for form_cases in cases.values() for case in form_cases])
    forms = list(cases)
    passed, not_loaded, faults = [], [], 0
    for index, (form, form_cases) in enumerate(cases.items()):
        if faults >= FAULTS_PER_TEST:
            gpu_test.leave_out(
                f"their test stopped after {faults} GPU faults",
                [untried.id for untried in forms[index:]],
            )
            break
        try:
            errors = [
                _run_case(gpu_test, case, machine, kernels.ptx, case in kept) for case in form_cases
            ]
        except NotLoaded as refusal:
            if refusal.is_fault_of_toolkit:
                not_loaded += forms[index:]
                break
            not_loaded.append(form)
            continue
        faults += sum(isinstance(error, GpuFault) for error in errors)
        if form_cases and not any(errors):
            passed.append(form.id)
    gpu_test.executed(kernels.ptx, passed, are_forms=True)
    if kernels.launched:
        gpu_test.launched([case.plain for case in kernels.launched])
    return not_loaded


def _replay(gpu_test: GpuTest, forms: Sequence[Form]) -> None:
    assert gpu_test.recording is not None
    recorded = {
        name
        for name, case in gpu_test.recording.cases.items()
        if case.target == gpu_test.target.name
    }
    left_out = set(gpu_test.recording.left_out)
    cases = [case for form in forms for case in variants(form)] if recorded else []
    if missing := [case.plain.id for case in cases if case.id in left_out]:
        gpu_test.leave_out(NO_ROOM_IN_RECORDING, missing)
    # Two forms can have the same variant, which the recording has once.
    cases = [case for case in dict.fromkeys(cases) if case.id in recorded]
    if not cases:
        raise CheckSkipped("not in the recording")
    machine = KernelMachine(gpu_test.environment.plan.table, lambda _, job: gpu_test.run(job))
    for case in cases:
        _run_case(gpu_test, case, machine, None, keep=False)


def _run_case(
    gpu_test: GpuTest, form: Form, machine: KernelMachine, ptx: PtxVersion | None, keep: bool
) -> Exception | None:
    reference = reference_of(form.instruction)
    assert reference is not None

    def test() -> None:
        reference.test(form, machine, Draw(form.id))

    gpu_test.begin(form.id, subject=form.instruction.name)
    try:
        test()
    except (WrongValue, GpuFault) as error:
        if gpu_test.passes_again(ptx, error, test):
            return None
        gpu_test.failed(ptx, error)
        return error
    except NotBuilt as error:
        gpu_test.disagree(ptx, f"not built: {error.answer.kind}", list(error.answer.words))
        return error
    gpu_test.passed(keep)
    return None


def _sample(cases: Sequence[Form]) -> set[Form]:
    """Choose the cases that a recording keeps, evenly spread over each instruction's cases."""
    by_instruction: dict[object, list[Form]] = {}
    for case in sorted(cases, key=str):
        by_instruction.setdefault(case.instruction, []).append(case)
    return {
        group[index * len(group) // KEPT_PER_INSTRUCTION]
        for group in by_instruction.values()
        for index in range(KEPT_PER_INSTRUCTION)
    }


STAGE = Stage("execute", "test_table.py::test_execute", execute_forms, needs="gpu", per_family=True)
