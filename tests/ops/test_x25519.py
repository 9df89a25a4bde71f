"""X25519 gives the known answers, and its field arithmetic is right on the limbs that carry."""

import itertools
import json
import random

import pytest
import torch
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from torchpqc import from_bytes, ops, reference, to_bytes
from torchpqc._runtime import native
from torchpqc.reference.curve25519 import BASE, P

from ..support.backends import on_every_backend
from ..support.curve import LOW_ORDER, digest, encoded, stream
from ..support.schemes import seeded
from ..support.tools import vectors

every_backend = on_every_backend("x25519")


@every_backend
def test_the_iterations_of_rfc_7748(backend):
    k = u = from_bytes(BASE, backend.device)
    k, u = ops.x25519(k, u), k
    assert to_bytes(k).hex() == "422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079"
    if not backend.slow:
        for _ in range(999):
            k, u = ops.x25519(k, u), k
        assert (
            to_bytes(k).hex() == "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"
        )


@every_backend
def test_the_digest_of_random_rows(backend):
    rounds, expected = 10_000, "ff3b43067179885e97c650ef8f6e15b380b2ccc69feff638dabed688209b0c4e"
    if backend.slow:
        rounds, expected = 100, "9d4b0ffc848a78a28f7ec5a4bb0fd225df43420a97558999047db69a2911ad32"
    assert digest(ops.x25519(*stream(rounds, 32, 32, device=backend.device))) == expected


@every_backend
def test_the_digest_of_points_near_zero_and_p(backend):
    values = [v + top for v in (*range(21), *range(P - 20, 2**255)) for top in (0, 2**255)]
    results = ops.x25519(*stream(1, 32, device=backend.device), encoded(values, backend.device))
    assert digest(results) == "b833a8923f85a930ec03444c906055f6c476ff6b22228a6b7bba91af9bdb3ba0"


def test_official_vectors(device):
    cases = json.loads(vectors("hybrid", "x25519.json").read_text())
    k, u, out = (
        from_bytes([bytes.fromhex(c[n]) for c in cases], device) for n in ("k", "u", "out")
    )
    assert torch.equal(ops.x25519(k, u), out)


def test_cryptography_agrees(device):
    ours, theirs = seeded((20,), 32, device), X25519PrivateKey.generate()
    secrets = ops.x25519(ours, from_bytes(theirs.public_key().public_bytes_raw(), device))
    publics = map(X25519PublicKey.from_public_bytes, to_bytes(ops.x25519_base(ours)))
    assert to_bytes(secrets) == [theirs.exchange(public) for public in publics]


@every_backend
def test_every_entry_of_the_table_with_both_signs(backend):
    """All windows of scalar v hold the digit v, as far as clamping allows."""
    scalars = encoded(
        [sum(v << 3 + 5 * w for w in range(51)) % 2**256 for v in range(32)], backend.device
    )
    assert to_bytes(ops.x25519_base(scalars)) == [*map(reference.x25519_base, to_bytes(scalars))]


@every_backend
def test_a_point_of_low_order_gives_zero_and_harms_no_other_row(backend):
    # With a thread for each row, four rows or more share an inversion.
    rows = 40_000 if backend.device == "cuda" else 16 + len(LOW_ORDER)
    scalars, points = (seeded((rows,), 32, backend.device, label) for label in "ab")
    expected = ops.x25519(scalars, points)
    bad = random.Random(0).sample(range(rows), len(LOW_ORDER))
    points[bad], expected[bad] = encoded(LOW_ORDER, backend.device), 0
    assert torch.equal(ops.x25519(scalars, points), expected)
    assert torch.equal(ops.fused.has_large_order(points), expected.any(-1).bool())
    assert int((~ops.fused.has_large_order(points)).sum()) == 14


def test_a_point_that_is_one_bit_from_low_order_passes(device):
    near = {value ^ 1 << bit for value in LOW_ORDER for bit in range(256)} - set(LOW_ORDER)
    assert ops.fused.has_large_order(encoded(near, device)).all()


@pytest.mark.cuda
@pytest.mark.parametrize("rows", [1, 1321, 3169, 16_897, 70_001])
def test_all_methods_agree_at_the_sizes_where_launches_change(rows):
    k, u = (seeded((rows,), 32, label=label) for label in "ab")
    expected = ops.x25519(k, u), ops.x25519_base(k)
    for method in ops.methods("cuda", "x25519"):
        results = (
            ops.x25519(k.cuda(), u.cuda(), method=method),
            ops.x25519_base(k.cuda(), method=method),
        )
        assert all(torch.equal(a.cpu(), b) for a, b in zip(results, expected, strict=True))


class Words:
    """The form of a GPU's thread."""

    positions = range(0, 256, 32)

    def limbs(self, value):
        return [value >> at & 0xFFFFFFFF for at in self.positions] + [0, 0]

    def chosen(self, loose, generator):
        limit = 2**256 if loose else 2**255 + 2**24
        edges = (0, 2**32, 2**224, P, 2**255, 2 * P, limit)
        values = [
            edge + step for edge in edges for step in (-39, -38, -20, -19, -1, 0, 1, 18, 19, 37, 38)
        ]
        patterns = (
            [generator.choice([0, 1, 2**31, 2**32 - 1, 2**32 - 2]) for _ in range(8)]
            for _ in range(60)
        )
        values += (value_of(self, words) % limit for words in patterns)
        return [self.limbs(value) for value in values if 0 <= value < limit]


class Limbs:
    """The form of a CPU's vectors and of a GPU's warp."""

    positions = tuple((51 * i + 1) // 2 for i in range(10))

    def __init__(self, tight, loose):
        self.limits = {False: tight, True: loose}  # Of an even and of an odd limb.

    def limbs(self, value):
        ends = itertools.pairwise((*self.positions, 300))
        return [value % 2**end >> at for at, end in ends]

    def chosen(self, loose, generator):
        tops = [int(limit) - 1 for limit in self.limits[loose]] * 5
        found = [
            tops,
            *(
                self.limbs(v)
                for edge in (0, P, 2**255)
                for v in range(max(edge - 20, 0), edge + 20)
            ),
        ]
        for _ in range(40):
            picks = ([0, 1, top, top - 1, 2 ** (26 - i % 2) - 1] for i, top in enumerate(tops))
            found.append([generator.choice(each) for each in picks])
        return found


def value_of(form, limbs):
    return sum(limb << at for limb, at in zip(limbs, form.positions, strict=False))


# Each with whether its two operands may be loose.
OPERATIONS = {
    "encode": (lambda a, b: a, True, True),
    "add": (lambda a, b: a + b, False, False),
    "subtract": (lambda a, b: a - b, False, False),
    "multiply": (lambda a, b: a * b, True, True),
    "square": (lambda a, b: a * a, True, True),
    "scale": (lambda a, b: 121665 * a + b, True, False),
    "chain": (lambda a, b: -2 * (a * b) ** 2, True, True),
}


@every_backend
@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_field_on_chosen_limbs(backend, operation):
    if backend.method == "warp":
        form = Limbs((2**26, 2**25 + 2**14), (3 * 2**26, 3.1 * 2**25))
    elif backend.device == "cuda" or backend.emulated:
        form = Words()
    else:
        form = Limbs((1.01 * 2**26, 1.01 * 2**25), (3.1 * 2**26, 3.1 * 2**25))
    (function, *loose), generator = OPERATIONS[operation], random.Random(0)
    first, second = (form.chosen(each, generator) for each in loose)
    pairs = list(itertools.product(first, second))
    if backend.slow:
        pairs = [*zip(first, second, strict=False), *generator.sample(pairs, 300)]
    a, b = (torch.tensor(side).to(backend.device, torch.int32) for side in zip(*pairs, strict=True))
    out = torch.empty(len(pairs), 32, dtype=torch.uint8, device=backend.device)
    params = {"operation": operation, "method": "warp" if backend.method == "warp" else "thread"}
    native.launch("x25519_field_step", [out], [a, b], params, backend.method)
    expected = [function(value_of(form, x), value_of(form, y)) % P for x, y in pairs]
    assert [int.from_bytes(row, "little") for row in to_bytes(out)] == expected
