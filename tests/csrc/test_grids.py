"""What a kernel does depends on the card: on its size, and on the units that it has."""

import functools
import re

import pytest
import torch

from native_build import CSRC
from torchpqc.families.hqc import PARAMS

from ..support import hosts
from ..support.cases import BY_OP, Case, u8
from ..support.grids import LOOPS
from ..support.host import Gpu

pytestmark = pytest.mark.host


@pytest.mark.parametrize(
    "loop", [pytest.param(loop, id=str(loop.case)) for loops in LOOPS.values() for loop in loops]
)
@pytest.mark.parametrize("tool", ["sanitized", "races"])
def test_a_loop_over_a_grid_is_right_past_its_first_pass(tool, loop):
    assert all(map(torch.equal, *loop.run(hosts.shared(tool))))


def test_no_such_loop_is_left_out():
    """A new one needs a call in LOOPS."""
    found = {
        str(path.relative_to(CSRC)): len(loops)
        for path in CSRC.glob("*/*.cu*")
        if (loops := re.findall(r"\+= [^)]*(?:gridDim|kMaxBlocks)", path.read_text()))
    }
    assert found == {
        "residues/cuda.cu": 1,
        "matrix/syndrome.cuh": 2,
        "modular/cuda.cu": 1,
        "products/resident.cuh": 3,
        "products/rows.cuh": 1,
        "products/tiles.cuh": 3,
    }
    assert found.keys() <= LOOPS.keys()


def functions_of(case, gpu, **options):
    emulator = hosts.shared("sanitized")
    emulator.addresses.clear()
    with emulator.serving(gpu):
        case(*case.inputs((1,)), **options)
    return frozenset(emulator.addresses)


@pytest.mark.parametrize(
    ("capability", "method"),
    [
        *((capability, "karatsuba3") for capability in (80, 90, 100, 103, 120)),
        *((capability, "tensor_bits") for capability in (86, 87, 89)),
    ],
)
def test_each_kind_of_card_has_its_own_default_for_gf2_mul(capability, method):
    run = functools.partial(functions_of, BY_OP["gf2_mul"][0], Gpu(compute_capability=capability))
    assert run() == run(method=method) != run(method="software")


def test_each_length_of_hqc_has_a_product_kernel_of_its_own():
    lengths = [131, *(p.n for p in PARAMS.values())]
    cases = (Case("gf2_mul", u8((n + 7) // 8), u8((n + 7) // 8), n) for n in lengths)
    assert len({functions_of(case, Gpu()) for case in cases}) == len(lengths)
