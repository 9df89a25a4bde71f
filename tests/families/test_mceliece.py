"""Classic McEliece against the official code, and where no known answer goes."""

import functools
import hashlib
import importlib
import json
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch

import torchpqc
from torchpqc import from_bytes, ops, reference, to_bytes
from torchpqc._engine import chunks
from torchpqc._runtime import native
from torchpqc.reference import fields, goppa

from ..support.backends import on_every_backend
from ..support.facts import FACTS
from ..support.nist import encapsulate_officially
from ..support.schemes import seeded
from ..support.tools import vectors

PREFIX = "Classic-McEliece-"


def sets(*names):
    return pytest.mark.parametrize("kem", [PREFIX + name for name in names], indirect=True)


every_set = sets(*(name.removeprefix(PREFIX) for name in FACTS if name.startswith(PREFIX)))


@functools.cache
def _keys(kem):
    with ops.use_method("native"):
        return kem.keygen_from_seed(torch.zeros(32, dtype=torch.uint8))


def keys(kem, device="cpu"):
    return [key.to(device, copy=True) for key in _keys(kem)]


def peer_of(kem):
    return importlib.import_module(f"pqcrypto.kem.mceliece_{kem.name.removeprefix(PREFIX)}")


def vector(kem, positions):
    return sum(1 << int(at) for at in positions).to_bytes(kem.hazmat.message_bytes, "little")


def secret(flag, error, ct):
    return hashlib.shake_256(bytes([flag]) + error + ct).digest(32)


@every_set
def test_vectors_of_the_official_code(kem, device):
    cases = json.loads(vectors("mceliece", f"{kem.name}.json").read_text())["cases"]
    for case in cases:
        x = {field: from_bytes(bytes.fromhex(value), device) for field, value in case.items()}
        pk, sk = kem.keygen_from_seed(x["keygen_seed"])
        assert hashlib.sha256(to_bytes(pk)).hexdigest() == case["pk_sha256"].lower()
        results = [sk, *encapsulate_officially(kem, pk, x["encaps_seed"])]
        results.append(kem.decapsulate(sk, x["bad_ct"]))
        assert all(map(torch.equal, results, (x[k] for k in ("sk", "ss", "ct", "bad_ss"))))


@every_set
def test_exchanges_with_pqcrypto(kem, device):
    peer = peer_of(kem)
    pk, sk = peer.keygen()
    ours = kem.keygen_from_seed(from_bytes(sk[:32], device))
    assert tuple(map(to_bytes, ours)) == (pk, sk)
    ct, ss = peer.encaps(pk)
    assert to_bytes(kem.decapsulate(ours.secret_key, from_bytes(ct, device))) == ss
    ss, ct = map(to_bytes, kem.encapsulate(ours.public_key))
    assert peer.decaps(sk, ct) == ss


@sets("348864", "6960119", "8192128")
def test_random_bytes_decapsulate_as_in_pqcrypto(kem, device):
    sk, ct = (seeded((), size, device) for size in (kem.secret_key_bytes, kem.ciphertext_bytes))
    ours = to_bytes(kem.decapsulate(sk, ct, check=False))
    sk, ct = to_bytes(sk), to_bytes(ct)
    assert ours == peer_of(kem).decaps(sk, ct) == reference.kem(kem.name).decapsulate(sk, ct)
    assert ours == secret(0, sk[-kem.hazmat.message_bytes :], ct)


@sets("348864")
def test_only_rows_that_fail_try_again(kem, device):
    seeds = seeded((6,), 32, device)
    with (
        mock.patch("torchpqc._engine.chunks.scratch_budget", return_value=2**28),
        mock.patch.object(chunks, "run", wraps=chunks.run) as run,
    ):
        pk, sk = kem.keygen_from_seed(seeds)
    needed = []
    for delta, last in zip(to_bytes(seeds), to_bytes(sk[:, :32]), strict=True):
        needed.append(1)
        while delta != last:
            delta = hashlib.shake_256(b"@" + delta).digest(436 + 16384 + 128 + 32)[-32:]
            needed[-1] += 1
    assert len(set(needed)) > 2
    tried = [len(call.args[1][0]) for call in run.call_args_list[:-1]]
    assert tried == [sum(n > i for n in needed) for i in range(max(needed))]
    assert tuple(map(to_bytes, (pk[0], sk[0]))) == reference.kem(kem.name).keygen_from_seed(
        to_bytes(seeds[0])
    )


@sets("348864f")
@pytest.mark.parametrize(
    ("start", "size"), [(436, 8), (436 + 16384 + 2, 126)], ids=["order", "beta"]
)
@pytest.mark.usefixtures("stepwise")
def test_a_repeated_number_or_a_beta_of_low_degree_fails_an_attempt(kem, device, start, size):
    seed, launch, streams = keys(kem, device)[1][:32], native.launch, []

    def spoilt_once(kernel, outputs, *rest):
        unusable = launch(kernel, outputs, *rest)
        if kernel == "sponge":
            if not streams:
                outputs[0][:, start : start + size] = 0
            streams.append(outputs[0].clone())
        if kernel == "gf2_inverse" and len(streams) == 1:
            outputs[1].fill_(1)  # A beta of low degree would also make the matrix singular.
        return unusable

    with mock.patch.object(native, "launch", spoilt_once):
        made = kem.keygen_from_seed(seed)
    assert all(map(torch.equal, made, kem.keygen_from_seed(streams[0][0, -32:])))


@on_every_backend("sample_error")
def test_a_seed_expands_to_numbered_attempts(backend):
    seeds = seeded((40,), 32, backend.device)
    messages = [[b"A" + seed + bytes([i, 0, 0, 0]) for i in range(33)] for seed in to_bytes(seeds)]
    attempts = [[hashlib.shake_256(m).digest(256) for m in row] for row in messages]
    attempts = from_bytes(attempts, backend.device)
    assert torch.equal(ops.sample_error(seeds, 3488, 64), ops.fixed_weight(attempts, 3488, 64))
    assert 0 < ops.fixed_weight(attempts[:, :1], 3488, 64).any(-1).sum() < 40


@on_every_backend("sample_error")
def test_rows_that_share_a_warp_get_their_own_errors(backend):
    """Only a large batch gives a warp several rows."""
    seeds = seeded((2**16 + 5000 if backend.device == "cuda" else 4100,), 32)
    errors = ops.sample_error(seeds.to(backend.device), 40, 8)[::41]
    assert to_bytes(errors) == [
        reference.sample_error(seed, 40, 8) for seed in to_bytes(seeds[::41])
    ]


@on_every_backend("fixed_weight")
def test_an_attempt_keeps_the_first_t_values_in_range(backend):
    n = 3488

    def ones(*values):
        attempt = np.array([*values, *[n] * 128][:128], "<u2").tobytes()
        error = to_bytes(ops.fixed_weight(from_bytes([attempt], backend.device), n, 64))
        assert error == reference.fixed_weight([attempt], n, 64)
        return [i for i in range(8 * len(error)) if error[i // 8] >> i % 8 & 1]

    assert ones(n, *range(63), 0xF000 + n - 1, 0) == [*range(63), n - 1]
    assert ones(*range(63)) == ones(0, *range(100)) == ones(31, *range(100)) == []


@on_every_backend("find_roots")
@sets("348864f", "8192128f")
def test_only_t_errors_are_accepted_when_the_support_has_zero(backend, kem):
    (pk, sk), oracle = keys(kem, backend.device), reference.kem(kem.name)
    support, s = oracle.hazmat.code(to_bytes(sk)).support, to_bytes(sk)[-oracle.n // 8 :]
    (zero,) = np.flatnonzero(support == 0)
    others = np.random.default_rng(0).permutation(np.flatnonzero(support))
    cases = [
        (extra, [*first, *others][: oracle.t + extra])
        for extra in (-1, 0, 1)
        for first in ([], [zero])
    ]
    ct = kem.hazmat.encrypt(pk, from_bytes([vector(kem, at) for _, at in cases], backend.device))
    results = map(to_bytes, (ct, kem.decapsulate(sk, ct), kem.hazmat.decrypt(sk, ct)))
    for (extra, positions), c, ss, error in zip(cases, *results, strict=True):
        assert ss == (secret(0, s, c) if extra else secret(1, vector(kem, positions), c))
        assert ss == oracle.decapsulate(to_bytes(sk), c)
        if extra <= 0:  # One error too few gains the root 0, and may then have the right weight.
            assert error == vector(kem, {*positions, *[zero] * -extra})


@sets("6960119f")
def test_padding_bits_fail_the_checks_and_give_no_constant(kem, device):
    (pk, sk), oracle, seed = keys(kem, device), reference.kem(kem.name), seeded((), 32, device)
    ss, ct = kem.encapsulate_from_seed(pk, seed)

    def flipped(row, at):
        rows = row.repeat(8, 1)
        rows[:, at] ^= 1 << torch.arange(8, dtype=torch.uint8, device=device)
        return rows

    for field, rows, real in [
        ("ciphertext", flipped(ct, 193), 3),
        *(("public_key", flipped(pk, 677 * line + 676), 5) for line in (0, 700, 1546)),
    ]:
        expected = [bit < real for bit in range(8)]
        assert getattr(kem, f"check_{field}")(rows).tolist() == expected
        assert list(map(getattr(oracle, f"check_{field}"), to_bytes(rows))) == expected
    assert torch.equal(kem.encapsulate_from_seed(flipped(pk, 676)[7], seed, check=False)[0], ss)
    padded, error = flipped(ct, 193)[7], to_bytes(kem.hazmat.decrypt(sk, ct))
    assert to_bytes(kem.decapsulate(sk, padded, check=False)) == secret(1, error, to_bytes(padded))


@sets("348864f")
def test_slips_of_its_own_are_named(kem):
    pk, sk = keys(kem)
    with pytest.raises(ValueError, match="belongs to round 3"):
        kem.decapsulate(sk, seeded((), 128))
    with pytest.raises(ValueError, match="vector of 3488 bits with 64 ones"):
        kem.hazmat.encrypt(pk, seeded((), 32))
    with pytest.raises(ValueError, match=r"padded: take \[..., :436\]"):
        kem.hazmat.encrypt(pk, ops.sample_error(seeded((), 32), 3488, 64))
    with pytest.raises(ValueError, match="takes no coins"):
        kem.hazmat.encrypt(pk, seeded((), 436), seeded((), 32))
    with pytest.raises(ValueError, match="Did you mean Classic-McEliece-348864f"):
        torchpqc.kem("mceliece348864f")
    with pytest.raises(TypeError, match="coins: expected a uint8 tensor"):
        torchpqc.kem("ML-KEM-512").hazmat.encrypt(seeded((), 800), seeded((), 32))


def test_a_thread_with_a_small_stack_will_do():
    script = """
import threading, torch, torchpqc
torch.set_num_threads(1)
kem = torchpqc.kem("Classic-McEliece-460896f")
def exchange():
    pk, sk = kem.keygen()
    ss, ct = kem.encapsulate(pk)
    print(torch.equal(kem.decapsulate(sk, ct), ss))
threading.stack_size(128 << 10)
threading.Thread(target=exchange).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"


@on_every_backend("syndrome")
@pytest.mark.parametrize(("height", "width"), [(100, 300), (128, 1024)])
def test_syndromes_under_each_of_a_few_matrices_match_the_reference(backend, height, width):
    matrix = seeded((2, 1, height), (width + 7) // 8, backend.device)
    count = 3 if backend.interpreted else 140
    rows = seeded((2, count), (height + width + 7) // 8, backend.device)
    products = to_bytes(ops.syndrome(matrix, rows, width, systematic=True))
    for (lines,), given, results in zip(to_bytes(matrix), to_bytes(rows), products, strict=True):
        assert results == [reference.syndrome(lines, v, width, systematic=True) for v in given]


@on_every_backend("syndrome")
@pytest.mark.parametrize(("height", "width", "systematic"), [(133, 541, True), (8, 1120, False)])
def test_syndromes_under_one_matrix_match_the_reference(backend, height, width, systematic):
    matrix = seeded((height,), (width + 7) // 8, backend.device)
    rows = seeded((131,), (height * systematic + width + 7) // 8, backend.device)
    products = ops.syndrome(matrix, rows, width, systematic=systematic)
    lines = to_bytes(matrix)
    expected = [reference.syndrome(lines, v, width, systematic=systematic) for v in to_bytes(rows)]
    assert to_bytes(products) == expected


@on_every_backend("control_bits")
def test_control_bits_give_their_permutation(backend):
    places = np.arange(1 << 11)
    for pi in (
        places,
        places[::-1],
        np.roll(places, 1),
        np.random.default_rng(0).permutation(places),
    ):
        control = ops.control_bits(from_bytes(pi.astype("<u2").tobytes(), backend.device), 11)
        assert np.array_equal(reference.permutations.permutation(to_bytes(control), 11), pi)


@pytest.mark.parametrize("modulus", [0x1009, 0x201B])
def test_the_field_is_polynomials_modulo_its_modulus(modulus):
    field = fields.Field(modulus)
    a, b = np.arange(field.size), np.random.default_rng(0).permutation(field.size)
    product = np.zeros_like(a)
    for i in reversed(range(field.m)):
        product = (product << 1) ^ (product >> (field.m - 1)) * modulus ^ a * (b >> i & 1)
    assert np.array_equal(field.multiply(a, b), product)
    assert np.array_equal(field.multiply(a, field.invert(a)), a != 0)


def test_an_element_of_the_base_field_has_no_goppa_polynomial():
    beta = np.array([5, *[0] * 63])
    assert goppa.minimal_polynomial(fields.Field(0x1009), beta, {3: 1, 1: 1, 0: 2}) is None
