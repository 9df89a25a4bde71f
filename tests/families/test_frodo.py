"""FrodoKEM against its official code, and both ways in which a key's matrix is used."""

from unittest import mock

import numpy as np
import pytest
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import torchpqc
from torchpqc._engine import jobs
from torchpqc.families import frodo
from torchpqc.reference import aes

from ..support.nist import matches_official_vectors
from ..support.schemes import budget_for, exchange, seeded, work_done

every_set = pytest.mark.parametrize("kem", [s.name for s in frodo.SCHEMES], indirect=True)


@every_set
def test_vectors_of_the_official_code(kem, device):
    assert matches_official_vectors(kem, device, "frodo", f"{kem.name}.json")


@every_set
def test_a_stored_matrix_gives_the_bytes_of_one_made_in_tiles(kem, device):
    """With more lines than one block takes."""
    _, _, pk, sk, _, _ = exchange(kem, 2, 1, device=device)
    seeds = seeded((2, 35), kem.encapsulation_seed_bytes, device)
    ss, ct = kem.encapsulate_from_seed(pk, seeds)
    own = kem.encapsulate_from_seed(pk[:, 0], seeds[:, -1])
    assert torch.equal(own.ciphertext, ct[:, -1])
    assert torch.equal(kem.decapsulate(sk, ct), ss)


@every_set
@pytest.mark.usefixtures("stepwise")
def test_few_rows_and_many_give_the_same_bytes(kem, device):
    x = exchange(kem, 3, device=device)
    keys = x.public_key, x.public_key[0], kem.prepare_public_key(x.public_key[0])
    results = {}
    for few in (False, True):
        with mock.patch.object(jobs, "are_few", return_value=few):
            results[few] = [rows for key in keys for rows in kem.encapsulate_from_seed(key, x.seed)]
            assert ("frodo_finish" in work_done(lambda: kem.encapsulate(keys[1]))) == few
    assert all(map(torch.equal, results[False], results[True]))


@pytest.mark.parametrize("kem", ["FrodoKEM-640-AES"], indirect=True)
@pytest.mark.usefixtures("stepwise")
def test_only_a_shared_key_stores_its_matrix_and_only_once(kem):
    pk = exchange(kem, 2, 1).public_key
    with budget_for(1):
        assert "frodo_matrix" not in work_done(lambda: kem.encapsulate(pk))
        assert work_done(lambda: kem.encapsulate(pk, batch=(2, 3)))["frodo_matrix"] == 2 * 640**2


def test_the_ciphertext_of_efrodokem_is_named():
    kem = torchpqc.kem("FrodoKEM-640-AES")
    with pytest.raises(ValueError, match="no salt: it belongs to eFrodoKEM"):
        kem.decapsulate(exchange(kem).secret_key, seeded((), 9720))


def test_the_references_aes_matches_cryptography():
    key, data = bytes(range(16)), np.random.default_rng(0).integers(256, size=(300, 16))
    expected = (
        Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(data.astype("u1").tobytes())
    )
    assert aes.encrypt(key, data).astype("u1").tobytes() == expected
