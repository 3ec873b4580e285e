"""A Blackwell GEMM with tcgen05.mma: in f16, and in FP4 with a scale for each block of a row."""

import numpy as np
import pytest

from capmatrix.runner.kernels import Draw, Kernel, Output, TensorMap, expect_equal

ROWS = 128
"""The number of rows in A, B and D. D has as many columns."""

ROW_BYTES, TILE_BYTES, STEP_BYTES = 256, 128, 32
FEATURES = ("tcgen05-mma", "tma", "mbarrier-tx")

E2M1 = {-3: 0xD, -2: 0xC, -1: 0xA, 0: 0x0, 1: 0x2, 2: 0x4, 3: 0x5}
UE8M0 = {1: 0x7F, 2: 0x80, 4: 0x81}
UE4M3 = {1: 0x38, 2: 0x40, 3: 0x44, 4: 0x48}
"""The codes of the values that the tests use. These are integers, so that sums are exact."""

SCALINGS = {"mxfp4": (32, UE8M0), "nvfp4": (16, UE4M3)}
"""For each scaling: how many elements share a scale, and the scale's type."""


def encoded(values: np.ndarray, codes: dict[int, int]) -> np.ndarray:
    """The values' codes in a narrow floating-point type, one to a byte."""
    return np.select([values == value for value in codes], list(codes.values())).astype(np.uint8)


def packed_fp4(values: np.ndarray) -> np.ndarray:
    """Two e2m1 elements to a byte, the first in the low half."""
    codes = encoded(values, E2M1)
    return np.asarray(codes[:, 0::2] | codes[:, 1::2] << 4)


def in_chunks(scales: np.ndarray) -> np.ndarray:
    """Reorder scales, indexed [row, block], into the chunks that tcgen05_gemm.ptx describes."""
    by_quarter_lane_chunk = scales.reshape(4, 32, -1, 4)
    return by_quarter_lane_chunk.transpose(2, 1, 0, 3).flatten()


def launch(
    kernel: Kernel, matrices: list[np.ndarray], scales: list[np.ndarray], block_size: int
) -> np.ndarray:
    """Launch the kernel on A and B with their scales, and return D."""
    (d,) = kernel.launch(
        "tcgen05_gemm",
        *(TensorMap(matrix.view(np.uint8), (ROWS, TILE_BYTES), swizzle=128) for matrix in matrices),
        *scales,
        np.uint32(block_size),
        Output((ROWS, ROWS), np.float32),
        block=128,
    )
    return d


def expect_product(a: np.ndarray, b: np.ndarray, d: np.ndarray) -> None:
    def source(index: tuple[int, ...]) -> str:
        row, column = index
        sums = (a[row] * b[column]).reshape(ROW_BYTES // STEP_BYTES, -1).sum(axis=1)
        return f"thread {row}: the steps along K add {sums.tolist()}"

    expect_equal("D", a @ b.T, d, source)


@pytest.mark.kernel("tcgen05_gemm.ptx", *FEATURES)
def test_tcgen05_multiplies_f16(kernel: Kernel) -> None:
    a, b = Draw("tcgen05 gemm f16").integers(-5, 5, (2, ROWS, ROW_BYTES // 2))
    unused = np.zeros(16, np.uint8)

    d = launch(kernel, [a.astype(np.float16), b.astype(np.float16)], [unused, unused], block_size=0)

    expect_product(a, b, d)


@pytest.mark.kernel("tcgen05_gemm.ptx", *FEATURES, "tcgen05-block-scale", "tcgen05-cp")
@pytest.mark.parametrize("scaling", SCALINGS)
def test_tcgen05_multiplies_block_scaled_fp4(kernel: Kernel, scaling: str) -> None:
    block_size, scale_type = SCALINGS[scaling]
    draw = Draw(f"tcgen05 gemm {scaling}")
    elements = draw.integers(-3, 3, (2, ROWS, 2 * ROW_BYTES))
    # Each block of each row has its own random scale, so reading the wrong scale is caught.
    scales = draw.choice(list(scale_type), (2, ROWS, 2 * ROW_BYTES // block_size))
    scale_codes = encoded(scales, scale_type)

    d = launch(
        kernel,
        [packed_fp4(matrix) for matrix in elements],
        [in_chunks(codes) for codes in scale_codes],
        block_size,
    )

    a, b = elements * scales.repeat(block_size, axis=-1)
    expect_product(a, b, d)
