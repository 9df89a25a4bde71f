"""Every scheme gives the bytes of its official code, on every back end."""

import zlib

import pytest
import torch

import torchpqc
from torchpqc import from_bytes, ops, testing, to_bytes
from torchpqc.reference.codes import attempt_bytes

from ..support.facts import FACTS, SHIPPED
from ..support.nist import encapsulate_officially, nist_digest, nist_seeds
from ..support.schemes import (
    HYBRID,
    SMALLEST,
    every_modest_name,
    every_name,
    every_name_and_backend,
    every_scheme,
    every_scheme_and_quick_backend,
    exchange,
    reference_of,
    seeded,
)


def test_the_suite_knows_every_scheme():
    assert list(SHIPPED) == torchpqc.schemes()


@every_name
def test_sizes_and_status_are_the_official_ones(kem):
    sizes = kem.public_key_bytes, kem.secret_key_bytes, kem.ciphertext_bytes
    assert (*sizes, kem.shared_secret_bytes) == FACTS[kem.name].sizes
    assert kem.keygen_seed_bytes == sum(FACTS[kem.name].keygen_draws)
    assert kem.status == FACTS[kem.name].status


@every_name_and_backend
def test_known_answers(backend, kem):
    whole = FACTS[kem.name].all and not backend.slow
    records, keygen_seeds, seeds = nist_seeds(kem, 100 if whole else 1)
    pk, sk = kem.keygen_from_seed(from_bytes(keygen_seeds, backend.device))
    ss, ct = encapsulate_officially(kem, pk, from_bytes(seeds, backend.device))
    assert {t.device.type for t in (pk, sk, ss, ct)} == {backend.device}
    digest = nist_digest(kem, records, *map(to_bytes, (pk, sk, ct, ss)))
    assert digest == (FACTS[kem.name].all if whole else FACTS[kem.name].first)
    assert torch.equal(kem.decapsulate(sk, ct), ss)


@every_scheme
def test_known_answer_of_the_reference(kem):
    oracle = reference_of(kem)
    records, (keygen_seed,), (seed,) = nist_seeds(kem, 1)
    pk, sk = oracle.keygen_from_seed(keygen_seed)
    if code := FACTS[kem.name].code:
        attempts = to_bytes(from_bytes(seed).view(-1, attempt_bytes(*code)))
        ss, ct = oracle.encapsulate_from_attempts(pk, attempts)
    else:
        ss, ct = oracle.encapsulate_from_seed(pk, seed)
    assert nist_digest(kem, records, [pk], [sk], [ct], [ss]) == FACTS[kem.name].first
    assert oracle.decapsulate(sk, ct) == ss


@every_scheme_and_quick_backend
def test_a_flipped_bit_gives_the_exact_rejection_secret_in_its_own_row(backend, kem):
    cuts = FACTS[kem.name].ciphertext_cuts
    ends = [0, *(at for cut in cuts for at in (cut - 1, cut)), kem.ciphertext_bytes - 1]
    flips = [(at, bit) for at in ends for bit in (0x01, 0x80)]
    honest = exchange(kem, len(flips) + 1, device=backend.device)
    for row, (at, bit) in enumerate(flips):
        honest.ciphertext[row, at] ^= bit

    secrets = to_bytes(kem.decapsulate(honest.secret_key, honest.ciphertext, check=False))
    rows = zip(to_bytes(honest.secret_key), to_bytes(honest.ciphertext), strict=True)
    assert secrets == [reference_of(kem).decapsulate(sk, ct) for sk, ct in rows]
    kept = [a == b for a, b in zip(secrets, to_bytes(honest.shared_secret), strict=True)]
    assert kept == [False] * (len(flips) - 1) + [FACTS[kem.name].ignores_top_bit, True]


@every_scheme_and_quick_backend
def test_random_bytes_as_keys_and_ciphertexts_are_computed_as_received(backend, kem):
    oracle = reference_of(kem)
    sizes = kem.public_key_bytes, kem.secret_key_bytes, kem.ciphertext_bytes
    pk, sk, ct, seed = tensors = [
        seeded((3,), size, backend.device) for size in (*sizes, kem.encapsulation_seed_bytes)
    ]
    pks, sks, cts, seeds = map(to_bytes, tensors)
    sent = map(to_bytes, kem.encapsulate_from_seed(pk, seed, check=False))
    assert list(zip(*sent, strict=True)) == list(map(oracle.encapsulate_from_seed, pks, seeds))
    assert to_bytes(kem.decapsulate(sk, ct, check=False)) == list(map(oracle.decapsulate, sks, cts))
    assert kem.check_public_key(pk).tolist() == list(map(oracle.check_public_key, pks))
    assert kem.check_secret_key(sk).tolist() == list(map(oracle.check_secret_key, sks))
    assert kem.check_ciphertext(ct).tolist() == list(map(oracle.check_ciphertext, cts))


# The references of the larger schemes take a second or more for a batch.
@pytest.mark.parametrize(
    "kem", [name for name in (*SMALLEST, HYBRID) if max(FACTS[name].sizes) < 2**13], indirect=True
)
def test_drawn_and_corrupted_rows_match_the_reference(kem, device):
    seed = zlib.crc32(kem.name.encode())
    testing.check_kem(kem, reference_of(kem), device=device, max_examples=4, seed=seed)


@every_scheme
def test_the_inner_encryption_matches_the_reference_and_round_trips(kem, device):
    if FACTS[kem.name].family == "hybrid":
        with pytest.raises(AttributeError, match="has no inner encryption"):
            kem.hazmat  # noqa: B018
        with pytest.raises(ValueError, match="has no inner encryption"):
            torch.ops.torchpqc.hazmat_decrypt(*exchange(kem)[3::2], kem.name)
        return
    keys = exchange(kem, 3, device=device)
    message = seeded((3,), kem.hazmat.message_bytes, device, "message")
    if code := FACTS[kem.name].code:
        message = ops.sample_error(keys.seed, *code)[:, : kem.hazmat.message_bytes]
    coins = seeded((3,), kem.hazmat.coins_bytes, device, "coins")
    ct = kem.hazmat.encrypt(keys.public_key, message, coins)
    rows = map(to_bytes, (keys.public_key, message, coins))
    assert to_bytes(ct) == list(map(reference_of(kem).hazmat.encrypt, *rows))
    assert ct.shape[-1] == kem.hazmat.ciphertext_bytes
    assert torch.equal(kem.hazmat.decrypt(keys.secret_key, ct), message)


@pytest.mark.cuda
@every_modest_name
def test_cpu_and_gpu_agree_on_a_large_batch_with_corrupted_rows(kem):
    rows = (16 << 20) // max(kem.public_key_bytes, kem.ciphertext_bytes // 4)
    on_cpu = exchange(kem, rows)
    pk, sk = kem.keygen_from_seed(on_cpu.keygen_seed.cuda())
    ss, ct = kem.encapsulate_from_seed(pk, on_cpu.seed.cuda())
    assert all(torch.equal(a.cpu(), b) for a, b in zip((pk, sk, ss, ct), on_cpu[2:], strict=True))
    ct[::3, 5] ^= 4
    expected = kem.decapsulate(on_cpu.secret_key, ct.cpu(), check=False)
    assert torch.equal(kem.decapsulate(sk, ct, check=False).cpu(), expected)


@pytest.mark.cuda
@every_modest_name
def test_many_round_trips_reach_past_4_gib(kem):
    rows = (
        2**32
        // max(kem.public_key_bytes, kem.secret_key_bytes, kem.ciphertext_bytes)
        * 1001
        // 1000
        + 2
    )
    if torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() < 14 << 30:
        pytest.skip("needs 14 GiB of GPU memory")
    # Seeded, since LWE-512 fails now and then.
    pk, sk = kem.keygen_from_seed(seeded((rows,), kem.keygen_seed_bytes, "cuda"))
    seed = seeded((rows,), kem.encapsulation_seed_bytes, "cuda", "encapsulation")
    ss, ct = kem.encapsulate_from_seed(pk, seed)
    assert torch.equal(kem.decapsulate(sk, ct), ss)
    last = reference_of(kem).decapsulate(to_bytes(sk[-1]), to_bytes(ct[-1]))
    assert last == to_bytes(ss[-1])
