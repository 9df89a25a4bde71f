"""HQC against the official vectors, and what they never reach: corrections, ties and spare bits."""

import itertools
import random

import pytest
import torch

import torchpqc
from torchpqc import from_bytes, ops, reference, to_bytes
from torchpqc.families.hqc import PARAMS

from ..support.backends import on_every_backend
from ..support.cases import Case, u8
from ..support.nist import matches_official_vectors
from ..support.schemes import exchange

every_level = pytest.mark.parametrize("level", PARAMS)


def hqc(level):
    return torchpqc.kem(f"HQC-{level}-v5.1")


@every_level
def test_vectors_of_the_official_code(device, level):
    assert matches_official_vectors(hqc(level), device, "hqc", f"HQC-{level}.json")


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("HQC-1", 1),
        ("hqc_128", 1),
        ("HQC-192", 3),
        ("HQC-5", 5),
        ("hqc", 3),
        ("HQC-192-v5.1", 3),
        ("HQC-1-v5.0.0", 1),
    ],
)
def test_a_name_without_a_revision_is_refused(name, level):
    with pytest.raises(
        ValueError, match=rf"(mean|-1-v5.1 or) HQC-{level}-v5\.1.*liboqs.*2026.*pqcrypto.*v5\.0\.0"
    ):
        torchpqc.kem(name)


def test_the_slips_of_hqc_are_named():
    kem, x = hqc(3), exchange(hqc(3))
    for hint, call in [
        ("older revision", lambda: kem.decapsulate(x.seed.new_zeros(4602), x.ciphertext)),
        ("older revision", lambda: kem.decapsulate(x.seed.new_zeros(4586), x.ciphertext)),
        ("older revision", lambda: kem.encapsulate(x.seed.new_zeros(4522))),
        ("drop the last 16 bytes", lambda: kem.hazmat.decrypt(x.secret_key, x.ciphertext)),
        ("24 bytes at this level", lambda: kem.encapsulate_from_seed(x.public_key, x.seed[:32])),
    ]:
        with pytest.raises(ValueError, match=hint):
            call()


@on_every_backend("gf2_mul")
def test_products_of_every_size_around_a_boundary_match_the_reference(backend):
    """The boundaries are those of bytes, words, tiles, blocks of threads and the CPU's splits."""
    edges = (8, 64, 512, 552, 1192, 2472)
    edges += () if backend.slow else (576, 1216, 2496, 5032, 5056, 17896, 35776)
    sizes = [edge + step for edge in edges for step in (0, 1)]
    sizes += [] if backend.slow else [*range(1, 130), *(p.n for p in PARAMS.values()), 65535]
    for n in [*sizes, 65536]:
        case = Case("gf2_mul", u8((n + 7) // 8), u8((n + 7) // 8), n)
        a, b = case.inputs((1 if backend.slow else 9,), backend.device)
        if not backend.slow:
            a[0] = b[0] = 255  # The most carries that an integer multiplier can meet.
        case.verify(a, b)


# sample_weight has no extra methods, so this picks each back end once, with the default product.
@on_every_backend("sample_weight")
@every_level
def test_a_product_of_hqcs_length_is_right_at_every_alignment(backend, level):
    n = PARAMS[level].n
    size = (n + 7) // 8
    data = u8(3 * size | 1).random(
        (2 if backend.slow and level > 1 else 8,), level
    )  # An odd pitch.
    a, b, addend = data.to(backend.device)[:, : 3 * size].split(size, -1)
    for length in (size, size - 1):
        Case("gf2_mul_add", u8(size), u8(size), u8(length), n).verify(a, b, addend[:, :length])


@on_every_backend("rs_decode")
@every_level
def test_reed_solomon_corrects_up_to_delta_wrong_bytes(backend, level):
    _, k, delta, _ = PARAMS[level]
    generator, messages, words = random.Random(level), [], []
    for count, trial in itertools.product(range(delta + 1), range(3 if backend.slow else 12)):
        messages.append(generator.randbytes(k))
        word = bytearray(reference.rs_encode(messages[-1], delta))
        ends = [range(count), range(len(word) - count, len(word))]
        for at in ends[trial] if trial < 2 else generator.sample(range(len(word)), count):
            word[at] ^= generator.randrange(1, 256)
        words.append(word)
    assert to_bytes(ops.rs_decode(from_bytes(words, backend.device), delta)) == messages
    assert [reference.rs_decode(bytes(word), delta) for word in words[::7]] == messages[::7]


@pytest.mark.parametrize(
    ("delta", "start"),
    [(15, [74, 81, 224, 114]), (16, [56, 180, 145, 30]), (29, [35, 203, 35, 52])],
)
def test_reed_solomon_has_hqcs_generator_polynomials(device, delta, start):
    assert ops.rs_encode(from_bytes(b"\x01", device), delta)[:4].tolist() == start


@on_every_backend("rm_decode")
@pytest.mark.parametrize("copies", [3, 5, 2])
def test_reed_muller_corrects_and_settles_ties_downwards(backend, copies):
    def words(message):
        message = message.to(backend.device, torch.uint8).unsqueeze(-1)
        return ops.rm_encode(message, message.new_zeros(16 * copies), copies)

    a = torch.arange(256)
    b = (a * 37 + 11) % 256
    b = torch.where((a ^ b) % 128 == 0, b ^ 1, b)
    first, second = words(a), words(b)
    assert first[1].tolist() == [0x55] * 16 * copies
    assert ops.rm_decode(first, copies).flatten().tolist() == a.tolist()

    # Words differ in 64 bits a copy. Take a random half of those from each, or one more from a.
    generator, halfway, nearer = random.Random(copies), [], []
    for x, y in zip(to_bytes(first), to_bytes(second), strict=True):
        start, difference = (int.from_bytes(z, "little") for z in (x, y))
        difference ^= start
        bits = [1 << i for i in range(8 * len(x)) if difference >> i & 1]
        taken = generator.sample(bits, len(bits) // 2)
        halfway.append((start ^ sum(taken)).to_bytes(len(x), "little"))
        nearer.append((start ^ sum(taken[1:])).to_bytes(len(x), "little"))
    lower = torch.where(a % 128 < b % 128, a, b)
    for received, expected in ((halfway, lower), (nearer, a)):
        decoded = ops.rm_decode(from_bytes(received, backend.device), copies)
        assert decoded.flatten().tolist() == expected.tolist()
        assert [reference.rm_decode(word, copies)[0] for word in received] == expected.tolist()


@on_every_backend("rm_decode")
def test_copies_that_cancel_decode_as_zero(backend):
    word = from_bytes(b"\xff" * 16 + b"\x00" * 16, backend.device)
    assert ops.rm_decode(word, 2).tolist() == [0]


@on_every_backend("sample_weight")
def test_repeats_leave_the_weight_exact(backend):
    data = torch.tensor([0, 1, 128, 255], dtype=torch.uint8).view(4, 1).repeat(1, 4 * 76)
    Case("sample_weight", u8(4 * 76), 17669, 76).verify(data.to(backend.device))
    for n in (160, 161, 200):  # Most candidates repeat, so the stream is refilled many times.
        case = Case("sample_weight_pair", u8(32), n, 160)
        case.verify(*case.inputs((2,), backend.device))


@on_every_backend("sample_weight")
def test_noise_of_any_weight_has_the_references_positions_where_most_repeat(backend):
    for weight in (*range(1, 19), 31, 32, 33, 159, 160):
        case = Case("sample_weight", u8(4 * weight), weight + 5, weight)
        case.verify(*case.inputs((4 if backend.slow else 40,), backend.device))


@on_every_backend("sample_weight")
def test_samplers_with_several_rows_in_a_warp_keep_them_apart(backend):
    rows = 1025 if backend.slow else 32_801
    for case in (Case("sample_weight", u8(12), 70, 3), Case("sample_weight_pair", u8(32), 70, 3)):
        (data,) = case.inputs((rows,), backend.device)
        result = case(data)
        for ends in (slice(70), slice(-70, None)):
            case.check([data[ends]], [result[ends]])


@every_level
def test_each_spare_bit_of_a_ciphertext_rejects_with_its_own_secret(device, level):
    kem, n = hqc(level), PARAMS[level].n
    *_, sk, ss, ct = exchange(kem, device=device)
    cts = ct.repeat(8 - n % 8, 1)
    cts[:, n // 8] |= (1 << torch.arange(n % 8, 8, device=device)).to(torch.uint8)
    secrets = to_bytes(kem.decapsulate(sk, cts))
    assert secrets == [reference.kem(kem.name).decapsulate(to_bytes(sk), c) for c in to_bytes(cts)]
    assert len({to_bytes(ss), *secrets}) == len(cts) + 1


@every_level
def test_only_the_spare_bits_of_a_public_key_are_checked(device, level):
    pk = exchange(hqc(level), device=device).public_key.repeat(8, 1)
    pk[:, -1] |= (1 << torch.arange(8, device=device)).to(torch.uint8)
    assert hqc(level).check_public_key(pk).tolist() == [i < PARAMS[level].n % 8 for i in range(8)]
