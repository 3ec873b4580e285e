"""The asm statements of CUTLASS and CUDA's headers, built by nvcc and judged by ptxas."""

import random
import re
import subprocess
from importlib.metadata import files

import pytest

from capmatrix import CapmatrixError
from capmatrix.generate.module import Module
from capmatrix.model.version import PtxVersion
from capmatrix.ptx import cpp
from capmatrix.ptx.inline_asm import asm_sites
from capmatrix.table.lookup.asm import read_inline_asm
from capmatrix.table.lookup.asm_paste import Undecided

pytestmark = pytest.mark.slow

PACKAGES = ("nvidia-cutlass", "nvidia-cuda-cccl", "nvidia-cuda-runtime")
SAMPLE = 1000
CELLS = {
    "compute_80": [("sm_75", "6.3"), ("sm_80", "9.5"), ("sm_90", "8.0"), ("sm_90a", "8.3")],
    "compute_100": [("sm_100a", "8.6"), ("sm_103f", "9.0"), ("sm_120a", "9.5")],
}
"""From compute_100 on, nvcc gives "f" and "d" registers of plain bits."""

OPERAND = re.compile(r'"[=+&]*(\w)"\s*(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))')
PARAMETERS = "short *h, int *r, long *l, __int128 *q, float *f, double *d"
NUMBERS = [(1, 1), (0, 1), (1, 0), (0, 0), (16, 16), (32, 32), (128, 128)]
BAD_KERNEL = ".entry {}() {{ not_an_instruction; }}"


@pytest.fixture(scope="module")
def answers(table):
    """What each distinct site is found to be, or the error."""
    found = {}
    for path in sorted(path for name in PACKAGES for path in files(name)):
        if path.suffix in (".h", ".hpp", ".cuh") and "include" in path.parts:
            source = path.locate().read_text(errors="replace")
            for site in asm_sites(source) if "asm" in source else ():
                try:
                    found[source[site]] = read_inline_asm(table.index, source[site])
                except CapmatrixError as error:
                    found[source[site]] = error
    return found


def test_nearly_every_site_is_answered_or_is_built_by_a_macro(answers):
    errors = [str(found) for found in answers.values() if isinstance(found, CapmatrixError)]
    others = [error for error in errors if "a macro builds" not in error]
    assert len(answers) > 7000
    assert len(errors) < len(answers) / 100
    # These are x86 instructions, an asm label, and a dp2a that lacks its mode.
    assert [error for error in others if not re.search("yield|pause|clock32|dp2a", error)] == []


def standing_alone(table, site):
    """The site with variables for its expressions, and numbers that the table has; or None."""
    _, colon, operands = (text := " ".join(t[0] for t in cpp.tokens(site))).partition('" :')
    if re.search(r"[\w#]", re.sub(r'"\w*"', "", OPERAND.sub("", operands))) or "#" in text:
        return None
    # CCCL opens a block and declares this name in one statement, and goes on in others.
    if "query_result" in text or text.count("{") != text.count("}"):
        return None
    for first, later in NUMBERS:
        numbers = iter([first, *[later] * 20])

        def operand(match, numbers=numbers):
            start = match[0].removesuffix(match[2])
            if match[1] != "n":
                return f"{start}({match[1]}[{match.start()}])"
            return f"{start}({next(numbers)})" if cpp.integer_value(match[2]) is None else match[0]

        whole = text.removesuffix(colon + operands) + colon + OPERAND.sub(operand, operands)
        if not read_inline_asm(table.index, whole).claim().illegal:
            return "asm volatile " + whole[whole.index("(") :]
    return None


def kernels_by_nvcc(nvcc, statements, arch, folder):
    source = "".join(
        f'extern "C" __global__ void k{number}({PARAMETERS}) {{ {statement}; }}\n'
        for number, statement in enumerate(statements)
    )
    (folder / "k.cu").write_text(source)
    command = [nvcc, "-ptx", "-w", f"-arch={arch}", "k.cu", "-o", f"{arch}.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    # For compute_100, nvcc has ptxas check the PTX that it wrote, which then may fail.
    assert done.returncode == 0 or done.stderr.startswith("ptxas "), done.stderr[:2000]
    kernels = {}
    for kernel in (folder / f"{arch}.ptx").read_text().split(".visible .entry k")[1:]:
        start, end = kernel.index("// begin inline asm"), kernel.rindex("// end inline asm")
        # The code around the asm may need a newer target than the asm does.
        registers = "".join(re.findall(r"\.reg [^\n]*<\d+>;", kernel[:start]))
        number = int(kernel.partition("(")[0])
        kernels[number] = f".entry k{number}() {{ {registers}\n{kernel[start:end]}\n}}"
    return kernels


def refused(ptxas, kernels, target, ptx):
    """The numbers of the kernels that ptxas refuses. Its first error limits it to checking."""
    lines = [f".version {ptx}", f".target {target}", ".address_size 64", BAD_KERNEL.format("a")]
    owners = {}
    for number, kernel in sorted(kernels.items()):
        for line in kernel.split("\n"):
            lines.append(line)
            owners[len(lines)] = number
    lines.append(BAD_KERNEL.format("z"))
    errors = ptxas.assemble(Module("\n".join(lines) + "\n", []), target).errors
    failures = {owners[error.line] for error in errors if error.line in owners}
    if len(lines) in [error.line for error in errors]:
        return failures
    # ptxas stopped at a fatal error, so its silence about the later kernels proves nothing.
    assert failures, errors[-2:]
    rest = {number: kernel for number, kernel in kernels.items() if number > max(failures)}
    return failures | refused(ptxas, rest, target, ptx)


def test_no_answer_is_the_opposite_of_what_ptxas_says(answers, table, ptxas, compiler, tmp_path):
    compiler("g++")
    answered = [site for site, found in answers.items() if not isinstance(found, CapmatrixError)]
    sample = random.Random(19).sample(answered, SAMPLE)
    sites = {site: alone for site in sample if (alone := standing_alone(table, site))}
    assert len(sites) > SAMPLE * 0.9
    wrong = []
    for arch, cells in CELLS.items():
        kernels = kernels_by_nvcc(ptxas.path.with_name("nvcc"), sites.values(), arch, tmp_path)
        for target, ptx in cells:
            failures = refused(ptxas, kernels, target, ptx)
            assert 0 < len(failures) < len(sites)
            cell = table.target(target), PtxVersion.parse(ptx)
            for number, site in enumerate(sites):
                found = answers[site]
                cases = dict(found.cases).values() if isinstance(found, Undecided) else [found]
                said = {case.claim(ptxas.release).requirement.allows(*cell) for case in cases}
                if (number not in failures) not in said:
                    wrong.append((target, ptx, site))
    assert wrong == []
