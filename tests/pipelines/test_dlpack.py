"""Arrays of NumPy, CuPy and JAX come in through torch.from_dlpack, and are read where they lie."""

import os

import numpy as np
import pytest
import torch

from torchpqc import ops, to_bytes
from torchpqc._runtime import native

from ..support.schemes import exchange


def from_numpy(array):
    return array, array.ctypes.data


def from_read_only(array):
    if np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("NumPy exports read-only arrays from 2.1 on")
    return from_numpy(np.frombuffer(array.tobytes(), np.uint8).reshape(array.shape))


def from_cupy(array):
    array = pytest.importorskip("cupy", reason="CuPy is not installed").asarray(array)
    return array, array.data.ptr


def from_jax(platform):
    def convert(array):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or it takes the GPU.
        jax = pytest.importorskip("jax", reason="JAX is not installed")
        try:
            place = jax.devices(platform)[0]
        except RuntimeError:
            pytest.skip(f"this JAX has no {platform} back end")
        array = jax.device_put(array, place).block_until_ready()
        return array, array.unsafe_buffer_pointer()

    return convert


@pytest.mark.usefixtures("stepwise")
@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(from_numpy, id="numpy"),
        pytest.param(from_read_only, id="read-only numpy"),
        pytest.param(from_jax("cpu"), id="jax on cpu"),
        pytest.param(from_jax("gpu"), id="jax on cuda", marks=pytest.mark.cuda),
        pytest.param(from_cupy, id="cupy", marks=pytest.mark.cuda),
    ],
)
def test_a_kernel_reads_the_arrays_own_memory(kem, convert, monkeypatch):
    x = exchange(kem, 3)
    array, address = convert(x.ciphertext.numpy())
    with pytest.raises(TypeError, match=r"Convert it with torch\.from_dlpack"):
        kem.decapsulate(x.secret_key, array)

    launch, read = native._launch, set()

    def watched(kernel, outputs, inputs, *rest):
        read.update(tensor.data_ptr() for tensor in inputs)
        return launch(kernel, outputs, inputs, *rest)

    monkeypatch.setattr(native, "_launch", watched)
    ct = torch.from_dlpack(array)
    assert torch.equal(kem.decapsulate(x.secret_key.to(ct.device), ct).cpu(), x.shared_secret)
    assert address in read
    assert to_bytes(ct) == to_bytes(x.ciphertext)
    assert to_bytes(ops.sha3_256(ct)) == to_bytes(ops.sha3_256(x.ciphertext))


def test_results_go_out_without_a_copy(kem):
    pk = kem.keygen(3).public_key
    assert np.from_dlpack(pk).ctypes.data == pk.data_ptr()
