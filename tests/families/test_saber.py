"""Saber and Sable against the official code's vectors, and the range of their product."""

import pytest
import torch

import torchpqc
from torchpqc import from_bytes, ops, reference, to_bytes

from ..support.backends import on_every_backend
from ..support.cases import Case, i16
from ..support.facts import FACTS
from ..support.nist import matches_official_vectors
from ..support.schemes import exchange

NAMES = [name for name, facts in FACTS.items() if facts.family in ("saber", "sable")]


@pytest.mark.parametrize("name", NAMES)
def test_vectors_of_the_official_code(device, name):
    folder = FACTS[name].family
    assert matches_official_vectors(torchpqc.kem(name), device, folder, f"{name}.json")


@on_every_backend("tmvp")
def test_the_product_is_exact_at_the_ends_of_its_range(backend):
    wide = torch.tensor([-32768, 32767, -1, 255, -256, 0x7F80], dtype=torch.int16)
    small = torch.tensor([-32, 31], dtype=torch.int16)
    signs = torch.stack([torch.arange(256) // n % 2 for n in (256, 1, 2)])
    vector = small[torch.cat([signs, 1 - signs])].unsqueeze(-2)
    case = Case("tmvp", i16(6, 1, 256), i16(1, 256), 16)
    case.verify(*(t.to(backend.device) for t in (wide.view(6, 1, 1).repeat(1, 1, 256), vector)))


@on_every_backend("tmvp")
def test_a_long_sum_wraps_around_exactly(backend):
    """On a fast back end, past 2^31 in the low bytes alone."""
    terms = 9 if backend.slow else 1100
    matrix = torch.full((1, terms, 256), 32767, dtype=torch.int16, device=backend.device)
    case = Case("tmvp", i16(1, terms, 256), i16(terms, 256), 16)
    case.verify(matrix, torch.full_like(matrix[0], -32))


def test_the_vector_is_read_modulo_64(device):
    one = torch.eye(1, 256, dtype=torch.int16, device=device).view(1, 1, 256)
    s = torch.arange(-128, 128, dtype=torch.int16, device=device).view(1, 256)
    assert torch.equal(ops.tmvp(one, s, 16), (s + 32) % 64 - 32)


@pytest.mark.parametrize("name", NAMES)
@on_every_backend("saber_decrypt")
def test_a_secret_outside_the_honest_range_decrypts_as_in_the_official_code(backend, name):
    kem, oracle = torchpqc.kem(name), reference.kem(name)
    bits, values = (13, [32, -33, 128, 511, -512, 4095]) if "Saber" in name else (2, [2])
    *_, sk, _, ct = map(to_bytes, exchange(kem))
    keys = [(s := reference.pack([value] * 8, bits)) + sk[len(s) :] for value in values]
    tensor = from_bytes(keys, backend.device)
    assert kem.check_secret_key(tensor).all()
    messages = kem.hazmat.decrypt(tensor, from_bytes(ct, backend.device))
    assert to_bytes(messages) == [oracle.hazmat.decrypt(key, ct) for key in keys]
