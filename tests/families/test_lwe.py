"""Plain LWE: its matrix, its noise, how often it fails, and the sets that only a GPU can run."""

import hashlib
import math
import re
from fractions import Fraction

import numpy as np
import pytest
import torch

import torchpqc
from native_build import ROOT
from torchpqc import from_bytes, ops, reference, to_bytes
from torchpqc.families import lwe
from torchpqc.reference.residues import RUN, uniform_run

from ..support import failure
from ..support.backends import on_every_backend
from ..support.cases import Case, i8, i32, u8
from ..support.facts import FACTS
from ..support.schemes import seeded

every_set = pytest.mark.parametrize("kem", [s.name for s in lwe.SCHEMES], indirect=True)
PAGE = (ROOT / "docs/lwe.md").read_text()


def exactly(sigma):
    """The weights exp(-x^2 / 2 sigma^2), from a series in rationals that is right to 2^-200."""
    y = -1 / (2 * Fraction(sigma) ** 2)
    base = Fraction(round(sum(y**i / math.factorial(i) for i in range(60)) * 2**220), 2**220)
    return [base ** (x * x) for x in range(30)]


@pytest.mark.parametrize("sigma", sorted({p.sigma for p in lwe.PARAMS}))
def test_the_gaussian_tables_are_exact(sigma):
    weights = exactly(sigma)
    total = 2 * sum(weights) - 1
    counts = [round(2**31 * (2 * sum(weights[: j + 1]) - 1) / total) for j in range(20)]
    table = lwe.gaussian(sigma)
    assert table == tuple(count - 1 for count in counts if count < 2**31)
    assert f"| Gaussian, {sigma} | {', '.join(map(str, table))} |" in PAGE


@pytest.mark.parametrize("scheme", lwe.SCHEMES, ids=lambda scheme: scheme.name)
def test_the_reference_has_the_same_tables(scheme):
    pke = reference.kem(scheme.name).hazmat
    ours = lwe.gaussian(scheme.sigma), lwe.BINOMIAL, scheme.uniform
    assert [pke.gaussian, pke.binomial, pke.uniform] == list(map(list, ours))
    assert all(f"| {', '.join(map(str, table))} |" in PAGE for table in ours)
    assert (64 * failure.of_table(lwe.BINOMIAL)).tolist() == [1, 6, 15, 20, 15, 6, 1]


@on_every_backend("sample_table")
@pytest.mark.parametrize(("word_bytes", "table"), [(4, lwe.gaussian("2.3")), (2, (0, 77, 32766))])
def test_a_threshold_is_the_last_word_of_its_magnitude(backend, word_bytes, table):
    words = [2 * (entry + step) + sign for entry in table for step in (0, 1) for sign in (0, 1)] * 8
    data = from_bytes(np.array(words, f"<u{word_bytes}").tobytes(), backend.device)
    expected = [(j + step) * sign for j in range(len(table)) for step in (0, 1) for sign in (1, -1)]
    assert ops.sample_table(data, table, word_bytes).tolist() == expected * 8


@on_every_backend("expand_matmul")
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("number", "q", "rare"),
    [(165, 65470, lambda _, attempt: attempt), (22, 65537, lambda run, _: 65536 in run)],
    ids=["a run is drawn again", "an entry needs 17 bits"],
)
def test_the_matrix_matches_the_reference_on_a_redrawn_run_and_a_17_bit_entry(
    backend, transposed, number, q, rare
):
    seed = number.to_bytes(32, "little")
    runs = [uniform_run(seed, q, row, 0) for row in range(RUN)]
    assert any(rare(*run) for run in runs)
    identity = torch.eye(RUN, dtype=torch.int8, device=backend.device)
    matrix = ops.expand_matmul(identity, from_bytes(seed, backend.device), q, transposed=transposed)
    assert matrix.tolist() == [entries for entries, _ in runs]


@on_every_backend("matmul_mod")
@pytest.mark.parametrize("q", [65536, 65537])
@pytest.mark.parametrize("width", [1, 9])
def test_the_largest_sums_are_exact(backend, q, width):
    depth = 1280 if backend.slow else 2**17
    small = torch.tensor([[-128], [127]], dtype=torch.int8, device=backend.device).repeat(1, depth)
    for entry in (q - 1, q - 2, q // 2):
        matrix = torch.full((depth, width), entry, dtype=torch.int32, device=backend.device)
        expected = [[factor * depth * entry % q] * width for factor in (-128, 127)]
        assert ops.matmul_mod(small, matrix, q).tolist() == expected


@on_every_backend("matmul_mod")
@pytest.mark.parametrize("q", [2, 3329, 65537])
def test_entries_at_the_ends_of_their_signed_bytes_are_exact(backend, q):
    entries = [0x7F7F7F7F, 0x7F7F7F80, 2**31 - 1, -(2**31), -0x808080, -0x808081, 0, 1]
    small = torch.tensor([[-128], [127]], dtype=torch.int8, device=backend.device)
    matrix = torch.tensor([entries], dtype=torch.int32, device=backend.device)
    expected = [[factor * entry % q for entry in entries] for factor in (-128, 127)]
    assert ops.matmul_mod(small, matrix, q).tolist() == expected


@on_every_backend("matmul_mod")
@pytest.mark.parametrize(("depth", "width"), [(64, 100), (784, 36)])
def test_many_rows_under_each_of_a_few_matrices_give_exact_products(backend, depth, width):
    small = i8(8, depth).random((2, 17), 0)
    matrices = i32(depth, width).random((2, 1), 1)
    product = ops.matmul_mod(small.to(backend.device), matrices.to(backend.device), 2**16)
    assert torch.equal(product.cpu().long(), small.long() @ matrices.long() % 2**16)


@on_every_backend("pack_noisy")
@pytest.mark.parametrize("q", [2, *(2**bits + step for bits in range(2, 17) for step in (0, 1))])
def test_residues_of_every_width_pack_and_unpack_as_in_the_reference(backend, q):
    packing = Case("pack_noisy", i32(272), i8(272), u8(34), q)
    packing.verify(*(inputs := packing.inputs((2,), backend.device)))
    packed = packing(*inputs)
    Case("unpack_residues", u8(packed.shape[-1]), q).verify(packed)


@on_every_backend("residues_in_range")
@pytest.mark.parametrize("q", [3329, 12289, 65537])
def test_q_is_out_of_range_at_every_position(backend, q):
    bits, count = (q - 1).bit_length(), 24
    rows = [[q - (i != bad) for i in range(count)] for bad in range(count + 1)]
    packed = [
        int("".join(f"{x:0{bits}b}" for x in row), 2).to_bytes(3 * bits, "big") for row in rows
    ]
    assert ops.fused.residues_in_range(from_bytes(packed, backend.device), q).tolist() == [
        False
    ] * count + [True]


@every_set
def test_each_check_covers_its_first_and_last_residue(kem, device):
    for field, start, end in (("public_key", 0, 32), ("secret_key", 64, 32), ("ciphertext", 0, 0)):
        size = getattr(kem, f"{field}_bytes")
        rows = torch.zeros(3, size, dtype=torch.uint8, device=device)
        rows[0, start : start + 3] = rows[1, size - end - 3 : size - end] = 255
        rows[2, :start] = rows[2, size - end :] = 255
        assert getattr(kem, f"check_{field}")(rows).tolist() == [False, False, True]


@pytest.mark.cuda
@pytest.mark.parametrize(("matrices", "height"), [(70_000, 1), (1, 256)])
def test_a_product_with_more_blocks_than_a_grid_is_high_is_exact(matrices, height):
    small = seeded((70_000, height), 1, "cuda").view(torch.int8)
    matrix = seeded((matrices, 1), 9, "cuda").int()
    assert torch.equal(ops.matmul_mod(small, matrix, 3329), small * matrix % 3329)


@on_every_backend("lwe_decrypt")
@pytest.mark.parametrize(("q", "bits"), [(3329, 1), (65537, 1), (2**15, 2), (2**16, 4)])
def test_rounding_turns_at_the_midpoints(backend, q, bits):
    edges = [
        (2 * j + 1) * q // 2 ** (bits + 1) + step for j in range(2**bits) for step in range(-1, 3)
    ]
    v = reference.fused.pack_noisy(np.array(edges), np.zeros(len(edges), int), b"", q)
    zeros = [
        torch.zeros(size, dtype=torch.uint8, device=backend.device) for size in (16, 8 * len(v))
    ]
    message = to_bytes(ops.fused.lwe_decrypt(*zeros, from_bytes(v, backend.device), q, 8, bits))
    parts = [math.floor(Fraction(x * 2**bits, q) + Fraction(1, 2)) % 2**bits for x in edges]
    assert int.from_bytes(message, "little") == sum(p << bits * i for i, p in enumerate(parts))


@on_every_backend("select_if_equal")
@pytest.mark.parametrize("size", [2**16, 2**16 + 3])
def test_one_bit_anywhere_in_a_long_row_counts(backend, size):
    a = seeded((), size, backend.device)
    b = a.repeat(5, 1)
    b[range(4), [0, 9000, 16383, size - 1]] ^= 1
    assert ops.equal(a, b).tolist() == [False] * 4 + [True]
    assert ops.select_if_equal(a, b, a[:1], ~a[:1]).eq(a[0]).flatten().tolist() == [False] * 4 + [
        True
    ]


@every_set
def test_the_failure_probability_is_as_documented(kem):
    pke = reference.kem(kem.name).hazmat
    (shown,) = re.findall(
        rf"\| `{kem.name}` \|.*\| \N{{MINUS SIGN}}([\d.]+) \|$", PAGE, re.MULTILINE
    )
    assert failure.log2_of_failure(pke) == pytest.approx(-float(shown), abs=0.051)


def test_the_kernels_and_the_reference_give_the_documented_test_vector(device):
    def vector(kem, load, dump):
        pk, sk = kem.keygen_from_seed(load(bytes(range(32))))
        ss, ct = map(dump, kem.encapsulate_from_seed(pk, load(bytes(range(32, 64)))))
        rejected = dump(kem.decapsulate(sk, load(bytes([ct[0] ^ 1]) + ct[1:])))
        digests = [hashlib.sha256(data).digest() for data in (dump(pk), dump(sk), ct)]
        return [value.hex() for value in (*digests, ss, rejected)]

    shown = re.findall(r"= ([0-9a-f]{64})$", PAGE, re.MULTILINE)
    assert vector(torchpqc.kem("LWE-512"), lambda data: from_bytes(data, device), to_bytes) == shown
    assert vector(reference.kem("LWE-512"), bytes, bytes) == shown


def test_the_tilt_changes_no_probability():
    pke = reference.kem("LWE-512").hazmat
    p, _ = failure.noise(pke)
    assert 2 ** failure.log2_of_tail(pke, 600) == pytest.approx(
        p[len(p) // 2 + 600 :].sum(), rel=1e-5
    )


def test_measured_noise_follows_the_computed_distribution(device):
    kem, keys = torchpqc.kem("LWE-512"), 150
    pke, coins = reference.kem(kem.name).hazmat, seeded((keys,), 32, device, "coins")
    pk, sk = kem.keygen_from_seed(seeded((keys,), 32, device))
    ct = kem.hazmat.encrypt(pk, torch.zeros_like(coins), coins)
    fields = ops.fused.unpack_residues(ct, pke.q).cpu().numpy()
    u, v = fields[:, :-256].reshape(keys, 256, -1), fields[:, -256:]
    s = np.array([pke.key_noise(seed)[0] for seed in to_bytes(sk[:, :32])])
    measured = (v - np.einsum("kbn,kn->kb", u, s) + pke.q // 2) % pke.q - pke.q // 2

    def chi_squared(p):
        edges = np.array([-pke.q, *range(-432, 433, 36), pke.q])
        expected = measured.size * np.diff(np.cumsum(p)[edges + len(p) // 2 - 1])
        return ((np.histogram(measured, edges)[0] - expected) ** 2 / expected).sum()

    assert chi_squared(failure.noise(pke)[0]) < 65  # 25 degrees of freedom.
    assert chi_squared(failure.noise(reference.lwe.Regev(464, pke.q, 2.3, 3))[0]) > 65


@pytest.mark.cuda
@pytest.mark.parametrize("kem", [name for name in FACTS if FACTS[name].huge], indirect=True)
def test_a_huge_set_matches_the_reference_on_sampled_rows_and_columns(kem):
    oracle, seed = reference.kem(kem.name), seeded((), 32, "cuda")
    pke, n, q = oracle.hazmat, oracle.hazmat.n, oracle.hazmat.q
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    keys = kem.keygen_from_seed(seed)
    sent = kem.encapsulate_from_seed(keys.public_key, seed)
    spoilt = sent.ciphertext.clone()
    spoilt[-1] ^= 1
    received = [to_bytes(kem.decapsulate(keys[1], c, check=False)) for c in (sent[1], spoilt)]
    assert torch.cuda.max_memory_allocated() - before < 2 << 30
    pk, sk, ss, ct = map(to_bytes, (*keys, *sent))
    key, coins = oracle.derive(pk, to_bytes(seed))
    assert [ss, *received] == [oracle.secret(key, ct)] * 2 + [
        oracle.secret(sk[32:64], to_bytes(spoilt))
    ]

    t, (s, e), size = (
        reference.fused.unpack_residues(pk[:-32], q),
        pke.key_noise(sk[:32]),
        len(pk) - 32,
    )
    for i in (0, n // 3, n - 1):
        row = np.concatenate([uniform_run(pk[-32:], q, i, run)[0] for run in range(n // RUN)])
        assert (row @ s + e[i]) % q == t[i]
    columns = np.array([uniform_run(pk[-32:], q, i, n // RUN - 1)[0] for i in range(n)])
    v = reference.fused.unpack_residues(ct[256 * size :], q)
    for bit in (0, 100, 255):
        own = reference.prf(coins, count=256, length=32)[bit]
        r, e1 = (pke.vector(own, which, pke.gaussian) for which in (0, 1))
        u = reference.fused.unpack_residues(ct[bit * size : (bit + 1) * size], q)
        assert np.array_equal((r @ columns + e1[-RUN:]) % q, u[-RUN:])
        e2 = reference.sample_table(reference.shake256(coins, length=1024), pke.uniform, 4)[bit]
        assert (r @ t + e2 + (to_bytes(seed)[bit // 8] >> bit % 8 & 1) * (q // 2)) % q == v[bit]
