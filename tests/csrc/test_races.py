"""Only barriers order memory between threads, and the removal of any barrier would be found."""

import contextlib
import re

import pytest

from native_build import CSRC

from ..support import hosts
from ..support.cases import BY_OP
from ..support.everything import kernel_functions, run_every_kernel
from ..support.grids import LOOPS
from ..support.host import CUDA_METHODS, FORWARD, Host, KernelFaultError

pytestmark = pytest.mark.host

BARRIERS = [
    f"{path.relative_to(CSRC)}:{number}"
    for path in sorted(CSRC.glob("*/*.cu*"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if re.search(r"__sync(warp|threads|threads_or)\(", line)
]
# The ops that reach the barriers of each file.
OPS = {
    "aead/ciphers.cuh": ["chacha20_poly1305_seal"],
    "aead/tensor.cuh": ["chacha20_poly1305_seal"],
    "bytes/cuda.cu": ["equal"],
    "common/thread_group.cuh": ["benes"],
    "encode/ciphertext.cuh": ["kpke_reencrypt"],
    "encode/warp.cuh": ["kpke_keygen"],
    "frodo/cuda.cu": ["frodo_finish"],
    "gf2/cuda.cu": ["gf2_mul"],
    "gf2/parts.cuh": ["gf2_mul"],
    "kpke/cuda.cu": ["kpke_keygen"],
    "kpke/noise.cuh": ["kpke_keygen"],
    "matrix/invert.cuh": ["gf2_inverse"],
    "matrix/syndrome.cuh": ["syndrome"],
    "modular/ntt.cuh": ["ntt_mod"],
    "products/narrow.cuh": ["matmul_mod"],
    "products/resident.cuh": [],
    "products/rows.cuh": ["expand_matmul"],
    "products/tiles.cuh": ["expand_matmul", "matmul_mod"],
    "residues/cuda.cu": ["lwe_decrypt"],
    "sample/cuda.cu": [],
    "toeplitz/engines.cuh": ["tmvp"],
    "toeplitz/products.cuh": ["saber_encrypt"],
    "weight/cuda.cu": ["sample_weight", "sample_weight_pair"],
}


def test_no_kernel_has_a_data_race():
    with hosts.shared("races").serving(FORWARD) as detector:
        run_every_kernel(CUDA_METHODS)
    assert detector.functions_run() >= kernel_functions()


def run_kernels_of(file, host):
    for loop in LOOPS.get(file, []):
        loop.run(host)
    with host.serving(FORWARD):
        run_every_kernel(CUDA_METHODS, [case for op in OPS[file] for case in BY_OP[op]])


@pytest.mark.parametrize("barrier", BARRIERS)
def test_a_barrier_that_orders_nothing_is_found(barrier):
    faulty = Host(hosts.shared("races").executable, EMULATOR_DISARMED_BARRIER=barrier)
    with contextlib.closing(faulty), pytest.raises(KernelFaultError, match="data race"):
        run_kernels_of(barrier.partition(":")[0], faulty)
