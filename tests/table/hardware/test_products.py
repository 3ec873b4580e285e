"""GPUs by name."""

import pytest

from capmatrix import CapmatrixError
from capmatrix.table.hardware.old import OldTargetError
from capmatrix.table.hardware.products import gpu_named, gpus_named, products


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("H100", "9.0"),
        ("NVIDIA H100 80GB HBM3", "9.0"),
        ("B200", "10.0"),
        ("GB300", "10.3"),
        ("NVIDIA Blackwell Ultra", "10.3"),
        ("RTX 5090", "12.0"),
        ("GB10", "12.1"),
        ("Thor", "11.0"),
        ("rtx5090", "12.0"),
        ("Tesla V100-SXM2-16GB", "7.0"),
        ("NVIDIA A100-PCIE-40GB", "8.0"),
        ("NVIDIA A100-SXM4-80GB MIG 1g.10gb", "8.0"),
        ("NVIDIA A10", "8.6"),
        ("NVIDIA H20-3e", "9.0"),
        ("NVIDIA GH200 480GB", "9.0"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "8.9"),
        ("Quadro RTX 6000", "7.5"),
        ("NVIDIA RTX A6000", "8.6"),
        ("NVIDIA RTX 6000 Ada Generation", "8.9"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "12.0"),
        ("Jetson Nano", "5.3"),
        ("Jetson Orin Nano", "8.7"),
        # As people type them.
        *((text, "7.5") for text in ["2080Ti", "RTX2080Ti", "Quadro T1000", "nvidia-tesla-t4"]),
        *((text, "8.6") for text in ["A6000", "Quadro RTX A4000", "2x RTX 3090", "3060m", "GA102"]),
        *((text, "8.9") for text in ["4090", "4070tisuper", "4070S", "Ada 6000", "RTX™ 4090"]),
        *((text, "9.0") for text in ["H100SXM", "8xH100", "H100 80 GB", "compute capability 9.0"]),
        *((text, "6.1") for text in ["Quadro P400", "GTX 1030", "MX 150", "TITAN X (Pascal)"]),
        *((text, "5.0") for text in ["NVIDIA GeForce 940MX", "Quadro K620", "MX130"]),
        *((text, "5.2") for text in ["970", "GeForce GTX TITAN X"]),
        ("RTX 6000 Pro", "12.0"),
        ("GTX 680", "3.0"),
        ("Jetson TK1", "3.2"),
        # As tools print them.
        ("GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-1a2b-33)", "9.0"),
        ("NVIDIA A10-24Q", "8.6"),
        ("Orin (nvgpu)", "8.7"),
        ("01:00.0 VGA compatible controller: NVIDIA Corporation GK208B [GeForce GT 730]", "3.5"),
        *((text, "12.1") for text in ["12.1", "121", "sm_121a", "(12, 1)"]),
    ],
)
def test_a_gpus_compute_capability(name, capability):
    assert gpu_named(name).capability == capability


@pytest.mark.parametrize(
    ("desktop", "mobile"),
    [
        (("GTX 960", "5.2"), ("GTX 960M", "5.0")),
        (("GTX 950", "5.2"), ("GTX 950 Laptop GPU", "5.0")),
        (("GTX 780", "3.5"), ("GTX 780 Mobile", "3.0")),
        (("Quadro M2000", "5.2"), ("Quadro M2000M", "5.0")),
        (("RTX 3050", "8.6"), ("RTX 3050 A Laptop GPU", "8.9")),
    ],
)
def test_a_mobile_part_is_not_its_desktop_namesake(desktop, mobile):
    for name, capability in (desktop, mobile):
        assert gpu_named(name).capability == capability


@pytest.mark.parametrize(
    ("name", "choices"),
    [
        ("GeForce GT 730", "2.1, 3.0 and 3.5"),
        ("GTX 860M", "3.0 and 5.0"),
        ("Titan X", "GTX TITAN X (5.2) or TITAN X Pascal (6.1)"),
        ("RTX 6000", "Quadro RTX 6000 (7.5), RTX 6000 Ada (8.9) or RTX PRO 6000 Blackwell (12.0)"),
    ],
)
def test_a_name_of_several_chips_gets_no_answer_but_the_choices(name, choices):
    with pytest.raises(CapmatrixError) as error:
        gpu_named(name)
    assert choices in str(error.value)


@pytest.mark.parametrize(
    "name", ["H1000", "RTX 6090", "RTX 7000", "RTX A6000 Ada", "RX 580", "860", "NVIDIA", ""]
)
def test_a_gpu_is_never_guessed(name):
    with pytest.raises(CapmatrixError, match=f'"{name}" is not a GPU that the table knows'):
        gpu_named(name)


def test_each_product_is_found_by_its_own_name_and_has_targets_or_is_old(table):
    for product in products().listed:
        assert product in products().find(product.name)
    for number in {product.number for product in products().listed}:
        if number >= 35:
            assert table.targets_of(gpu_named(number))[0].number == number
        else:
            with pytest.raises(OldTargetError, match="older than the table"):
                table.targets_of(gpu_named(number))


@pytest.mark.parametrize(
    ("text", "capabilities"),
    [
        ("Blackwell", "10.0 10.3 11.0 12.0 12.1"),
        ("ada lovelace", "8.9"),
        ("sm_12x", "12.0 12.1"),
        ("A100, H100", "8.0 9.0"),
        ("(12, 1)", "12.1"),
    ],
)
def test_a_generation_is_each_of_its_gpus(table, text, capabilities):
    assert " ".join(gpu.capability for gpu in gpus_named(text, table.grid.targets)) == capabilities
