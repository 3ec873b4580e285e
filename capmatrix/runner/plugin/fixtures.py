"""The fixtures that suites are written with."""

import pytest

from capmatrix.model.errors import CapmatrixError
from capmatrix.results.schema import KERNEL_STAGE
from capmatrix.runner.gpu.test import GpuTest
from capmatrix.runner.kernels import Gpu, Kernel
from capmatrix.runner.plugin.marks import WholeKernel, marked_kernel
from capmatrix.runner.plugin.outcomes import as_pytest_outcome
from capmatrix.runner.plugin.state import FINDINGS_SOURCE, PLAN, environment_of
from capmatrix.runner.require import RequirementCheck
from capmatrix.runner.worker.environment import WorkerEnvironment

WHOLE_KERNEL = pytest.StashKey[WholeKernel]()


@pytest.fixture
def named_ptxas(pytestconfig: pytest.Config) -> str | None:
    return next(iter(pytestconfig.stash[PLAN].options.ptxas), None)


@pytest.fixture
def worker_environment(pytestconfig: pytest.Config, named_ptxas: str | None) -> WorkerEnvironment:
    """This worker's toolkits and GPUs."""
    return environment_of(pytestconfig, named_ptxas)


@pytest.fixture
def requirement_check(
    request: pytest.FixtureRequest, worker_environment: WorkerEnvironment, required: str
) -> RequirementCheck:
    """One of the things that `--require` names."""
    check = request.node.stash[FINDINGS_SOURCE] = RequirementCheck(worker_environment, required)
    return check


@pytest.fixture
def kernel(request: pytest.FixtureRequest, worker_environment: WorkerEnvironment) -> Kernel:
    """The file that the test's `kernel` mark names."""
    marked = marked_kernel(request.node, worker_environment.plan.table)
    if marked.source is None:
        raise CapmatrixError(f"{request.node.nodeid}: the kernel fixture needs a kernel mark")
    return Kernel(_gpu_test(request.node, worker_environment, marked), marked.source)


@pytest.fixture
def gpu(request: pytest.FixtureRequest, worker_environment: WorkerEnvironment) -> Gpu:
    """A GPU that runs the target of the test's `gpu` mark."""
    marked = marked_kernel(request.node, worker_environment.plan.table)
    return Gpu(_gpu_test(request.node, worker_environment, marked))


@as_pytest_outcome()
def _gpu_test(item: pytest.Item, environment: WorkerEnvironment, marked: WholeKernel) -> GpuTest:
    item.stash[WHOLE_KERNEL] = marked
    test = item.stash[FINDINGS_SOURCE] = GpuTest(environment, marked.target, KERNEL_STAGE)
    item.addfinalizer(test.close)
    return test
