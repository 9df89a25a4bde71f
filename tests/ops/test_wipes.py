"""What is called outside a KEM wipes its own scratch: work areas, staged operands and copies."""

import pytest

import torchpqc
from torchpqc import ops

from ..support.layouts import spread
from ..support.memory import allocations
from ..support.schemes import seeded

CALLS = {
    "a work area": lambda x: ops.gf2_inverse(x[:, :4], 32),
    "a staged input": lambda x: [ops.sha3_256(spread(x))],
    "a staged out": lambda x: [ops.sha3_256(x, out=spread(x))],
    "a staged fill": lambda x: [torchpqc.fill_random_(spread(x))],
    "Triton's work area": lambda x: [ops.gf2_mul(x[:2], x[2:4], 256, method="triton")],
}


@pytest.mark.parametrize("name", CALLS)
def test_an_op_that_is_called_alone_leaves_only_its_results(name, device):
    if name.startswith("Triton") and "triton" not in ops.methods(device):
        pytest.skip("Triton does not run here")
    rows = seeded((32,), 32, device)
    with allocations() as kept:
        results = CALLS[name](rows)
    scratch = [tensor for tensor in kept if not any(tensor is result for result in results)]
    assert scratch
    assert not any(tensor.any() for tensor in scratch)
