"""Batches of any scheme in safetensors, and the trap of torch.save."""

import io
import pickle

import pytest
import safetensors.torch
import torch

import torchpqc
from torchpqc import to_bytes
from torchpqc.families import SCHEMES

# The set with the smallest public key of each kind of scheme.
BY_SIZE = sorted(SCHEMES.values(), key=lambda scheme: -scheme.public_key_bytes)
NAMES = sorted({type(scheme): scheme.name for scheme in BY_SIZE}.values())


@pytest.mark.parametrize("kem", NAMES, indirect=True)
def test_a_file_is_enough_to_decapsulate(tmp_path, kem, device):
    pk, sk = kem.keygen(2, device=device)
    ss, ct = kem.encapsulate(pk)
    path, tensors = tmp_path / "keys.safetensors", {"public_key": pk, "secret_key": sk}
    path.write_bytes(safetensors.torch.save(tensors, metadata={"scheme": kem.name}))
    with safetensors.safe_open(path, framework="pt", device=device) as file:
        named = torchpqc.kem(file.metadata()["scheme"])
        assert torch.equal(file.get_tensor("public_key"), pk)
        assert torch.equal(named.decapsulate(file.get_tensor("secret_key"), ct), ss)
        assert torch.equal(named.decapsulate(file.get_slice("secret_key")[1], ct[1]), ss[1])


def torch_save(tensor):
    torch.save(tensor, file := io.BytesIO())
    return file.getvalue()


def test_torch_save_of_one_row_writes_the_whole_batch(kem, device):
    _, sk = kem.keygen(3, device=device)

    def rows_in(data):
        return [row in data for row in to_bytes(sk)]

    assert rows_in(torch_save(sk[1])) == rows_in(pickle.dumps(sk[1])) == [True] * 3
    assert rows_in(torch_save(sk[1].clone())) == [False, True, False]
    assert rows_in(safetensors.torch.save({"secret_key": sk[1]})) == [False, True, False]
