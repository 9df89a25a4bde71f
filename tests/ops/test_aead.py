"""The two ciphers, against `cryptography` and the official cases."""

import hashlib
import itertools
import json
import struct
from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from torchpqc import from_bytes, ops, reference, to_bytes
from torchpqc._runtime import call
from torchpqc.ops import aead
from torchpqc.reference.aead import chacha20, poly1305

from ..support.backends import on_every_backend
from ..support.hpke import byte_stream
from ..support.layouts import offset
from ..support.memory import allocations
from ..support.schemes import seeded
from ..support.tools import vectors


class Cipher(NamedTuple):
    name: str
    key_bytes: int
    peer: Callable
    digest: str

    def seal(self, *args, **kwargs):
        return getattr(ops, f"{self.name}_seal")(*args, **kwargs)

    def open(self, *args, **kwargs):
        return getattr(ops, f"{self.name}_open")(*args, **kwargs)

    def operands(self, rows, size, aad_size, device):
        sizes = self.key_bytes, 12, size, aad_size
        return [seeded((rows,), n, device, label=str(i)) for i, n in enumerate(sizes)]

    def verify(self, key, nonce, plaintext, aad, lengths=None, skew=0):
        """Seals and opens, with the texts `skew` bytes past an aligned address."""
        size, expected, kept = plaintext.shape[-1], [], []
        own = [size] * len(key) if lengths is None else lengths.tolist()
        for k, n, p, a, length in zip(
            *map(to_bytes, (key, nonce, plaintext, aad)), own, strict=True
        ):
            fits = 0 <= length <= size
            expected.append((self.peer(k).encrypt(n, p[:length], a) * fits).ljust(size + 16, b"\0"))
            kept.append((p[:length] * fits).ljust(size, b"\0"))
        sealed = offset(plaintext.new_ones(len(key), size + 16), skew)
        self.seal(key, nonce, offset(plaintext, skew), offset(aad, skew), lengths, out=sealed)
        assert to_bytes(sealed) == expected
        out = offset(torch.ones_like(plaintext), skew), key.new_ones(len(key), dtype=torch.bool)
        opened, ok = self.open(key, nonce, sealed, aad, lengths, out=out)
        assert to_bytes(opened) == kept
        assert ok.tolist() == [0 <= length <= size for length in own]


CHACHA = Cipher("chacha20_poly1305", 32, ChaCha20Poly1305, "446939d66086917f")
CIPHERS = [
    Cipher("aes_gcm", 16, AESGCM, "657729efcb21c95b"),
    Cipher("aes_gcm", 32, AESGCM, "4c63532a951138a0"),
    CHACHA,
]
every_cipher = pytest.mark.parametrize("cipher", CIPHERS, ids=lambda c: f"{c.name}-{c.key_bytes}")
everywhere = on_every_backend("aes_gcm_seal")


@every_cipher
def test_the_known_digest(cipher, device):
    read, ours, plain = byte_stream(), hashlib.shake_128(), hashlib.shake_128()
    for n in range(300):
        key, nonce, aad, plaintext = map(read, (cipher.key_bytes, 12, 7 * n % 67, n))
        operands = key, nonce, plaintext, aad
        ours.update(to_bytes(cipher.seal(*(from_bytes(each, device) for each in operands))))
        plain.update(getattr(reference, f"{cipher.name}_seal")(*operands))
    assert ours.hexdigest(8) == plain.hexdigest(8) == cipher.digest


def test_official_vectors(device):
    cases = json.loads(vectors("hpke", "primitives.json").read_text())
    for cipher in CIPHERS[1:]:
        taken = [case for case in cases[cipher.name] if len(case["key"]) != 48]
        for case in taken:
            key, nonce, pt, aad, ct = (
                from_bytes(bytes.fromhex(case[name]), device)
                for name in ("key", "nonce", "pt", "aad", "ct")
            )
            assert torch.equal(cipher.seal(key, nonce, pt, aad), ct)
            opened, ok = cipher.open(key, nonce, ct, aad)
            assert ok
            assert torch.equal(opened, pt)
        assert taken
    for case in cases["poly1305"]:
        assert poly1305(*map(bytes.fromhex, (case["key"], case["message"]))).hex() == case["tag"]


@everywhere
@every_cipher
def test_every_length_and_those_that_do_not_fit(backend, cipher):
    size = 600 if backend.slow else 2200
    lengths = [*range(-1, size + 2, 43 if backend.slow else 1), size, 2**32, 2**32 + 5, -(2**63)]
    operands = cipher.operands(len(lengths), size, 21, backend.device)
    cipher.verify(*operands, torch.tensor(lengths, device=backend.device))


@everywhere
@every_cipher
def test_every_size_of_a_row_and_its_aad_at_every_address(backend, cipher):
    for n in range(0, 600, 97 if backend.slow else 1):
        cipher.verify(*cipher.operands(2, n, 599 - n, backend.device), skew=n // 16 % 16)


@everywhere
@every_cipher
@pytest.mark.parametrize(("size", "aad_size"), [(32_768, 0), (31_001, 5), (33, 17_001)])
def test_rows_that_a_gpu_cuts_into_segments(backend, cipher, size, aad_size):
    key, nonce, plaintext, aad = cipher.operands(6, size, aad_size, backend.device)
    lengths = torch.tensor([size, size + 1, 0, 16384, 16384 - 7, size - 3], device=backend.device)
    for skew in [size % 4] if backend.slow else range(5):
        cipher.verify(key, nonce, plaintext, aad, lengths, skew)
    sealed = cipher.seal(key[:2], nonce[:2], plaintext[:2], aad[:2])
    sealed[0, size // 2] ^= 1
    opened, ok = cipher.open(key[:2], nonce[:2], sealed, aad[:2])
    assert ok.tolist() == [False, True]
    assert torch.equal(opened, plaintext[:2] * ok[:, None])


@pytest.mark.cuda
@every_cipher
@pytest.mark.parametrize(
    ("rows", "size"),
    [
        (300_000, 100),
        (150_000, 1024),
        (40_000, 1501),
        (17_000, 19_000),
        (300, 65_536),
        (3, 2**24 + 9),
    ],
)
def test_each_way_to_spread_rows_over_a_gpu(cipher, rows, size):
    generator = torch.Generator("cuda").manual_seed(0)
    key, nonce, plaintext, aad = (
        torch.randint(256, (rows, n), dtype=torch.uint8, device="cuda", generator=generator)
        for n in (cipher.key_bytes, 12, size, 13)
    )
    for lengths in (None, torch.randint(size + 1, (rows,), device="cuda", generator=generator)):
        operands = key, nonce, plaintext, aad, lengths
        sealed = cipher.seal(*operands)
        assert torch.equal(
            sealed.cpu(), cipher.seal(*(t if t is None else t.cpu() for t in operands))
        )
        opened, ok = cipher.open(key, nonce, sealed, aad, lengths)
        kept = torch.arange(size, device="cuda") < (size if lengths is None else lengths[:, None])
        assert ok.all()
        assert torch.equal(opened, plaintext * kept)


@pytest.mark.parametrize(
    "device",
    [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.cuda)],
)
@every_cipher
def test_the_largest_row(cipher, device):
    key, nonce, start, aad = cipher.operands(1, 4080, 0, device)
    cipher.verify(key, nonce, start.repeat(1, 65794)[:, : 2**28 - 16], aad)


def ciphertext_with_sum(keys, size, target):
    """Bytes that are mostly ones, for which Poly1305's polynomial has that value."""
    p, r = 2**130 - 5, int.from_bytes(keys[:16], "little") & 0x0FFFFFFC0FFFFFFC0FFFFFFC0FFFFFFF
    lengths = int.from_bytes(struct.pack("<QQ", 0, size) + b"\x01", "little")
    for first in itertools.count():
        start, y = first.to_bytes(16, "little") + b"\xff" * (size - 32), 0
        for at in range(0, len(start), 16):
            y = (y + int.from_bytes(start[at : at + 16] + b"\x01", "little")) * r % p
        last = ((target * pow(r, -1, p) - lengths) * pow(r, -1, p) - y - 2**128) % p
        if last < 2**128:
            return start + last.to_bytes(16, "little")


@everywhere
@pytest.mark.parametrize("size", [32, 2048 + 64, 7 * 2048])
def test_poly1305_carries_at_the_edges_of_its_modulus_and_its_tag(backend, size):
    key, nonce, _, aad = CHACHA.operands(16, 0, 0, backend.device)
    plaintexts = []
    for i, (k, n) in enumerate(zip(to_bytes(key), to_bytes(nonce), strict=True)):
        stream = chacha20(k, n, 2 + size // 64)
        pad = int.from_bytes(stream[16:32], "little")
        edges = [*range(7), -1, -2, -5, 2**26, 2**104 - 1, 2**128 - 1, 2**128, 2**128 - pad]
        target = [*edges, 2**128 - pad - 1][i] % (2**130 - 5)
        body = ciphertext_with_sum(stream, size, target)
        tag = poly1305(stream[:32], body + struct.pack("<QQ", 0, size))
        assert int.from_bytes(tag, "little") == (target + pad) % 2**128
        plaintexts.append(bytes(a ^ b for a, b in zip(body, stream[64:], strict=False)))
    CHACHA.verify(key, nonce, from_bytes(plaintexts, backend.device), aad)


@everywhere
@every_cipher
def test_a_flipped_bit_anywhere_fails_its_row_alone(backend, cipher):
    key, nonce, plaintext, aad = cipher.operands(1, 70, 19, backend.device)
    joined = torch.cat([key, nonce, cipher.seal(key, nonce, plaintext, aad), aad], -1)
    bits = torch.arange(0, 8 * joined.shape[-1], 29 if backend.slow else 1, device=backend.device)
    changed = joined.repeat(len(bits) + 1, 1)
    changed[torch.arange(len(bits)), bits // 8] ^= (1 << bits % 8).byte()
    opened, ok = cipher.open(*changed.split([cipher.key_bytes, 12, 86, 19], -1))
    assert ok.tolist() == [False] * len(bits) + [True]
    assert torch.equal(opened, plaintext * ok[:, None])


@every_cipher
def test_a_key_and_a_nonce_never_serve_two_messages(cipher):
    key, nonce, text, aad = cipher.operands(3, 20, 4, "cpu")
    for refused in (
        lambda: cipher.seal(key[0], nonce[0], text),
        lambda: cipher.seal(key[:1].expand(3, -1), nonce[:1].expand(3, -1), text),
        lambda: cipher.seal(key[:, None], nonce[:, None], text),
        lambda: cipher.seal(key[0], nonce[0], text[0], aad),
        lambda: cipher.seal(key[0], nonce[0], text[0], lengths=torch.arange(3)),
        lambda: torch.vmap(lambda row: cipher.seal(key[0], nonce[0], row))(text),
        lambda: getattr(torch.ops.torchpqc, f"{cipher.name}_seal")(key[0], nonce[0], text),
    ):
        with pytest.raises(ValueError, match="nonce: expected one for each message under a key"):
            refused()
    whole = cipher.seal(key[:, None].repeat(1, 3, 1), nonce.repeat(3, 1, 1), text.repeat(3, 1, 1))
    assert torch.equal(cipher.seal(key[:, None], nonce, text), whole)
    assert torch.equal(cipher.seal(key[0], nonce, text), whole[0])
    assert torch.equal(cipher.seal(key, nonce[0], text[0]), whole[:, 0])
    assert cipher.open(key[0], nonce[0], whole[0])[1].tolist() == [True, False, False]


@every_cipher
def test_lengths_without_aad_and_as_int32_and_under_vmap(cipher):
    key, nonce, text, aad = cipher.operands(3, 20, 0, "cpu")
    expected = cipher.seal(key, nonce, text, aad, lengths := torch.tensor([0, 7, 20]))
    assert torch.equal(cipher.seal(key, nonce, text, lengths=lengths.int()), expected)
    mapped = torch.vmap(lambda k, n, t, own: cipher.seal(k, n, t, lengths=own))
    assert torch.equal(mapped(key, nonce, text, lengths), expected)


def test_a_work_area_stays_small_whatever_the_batch(device, monkeypatch):
    key, nonce, text, aad = CIPHERS[0].operands(12, 20, 3, device)
    operands = key.view(3, 4, -1), nonce[:4], text[:3, None], aad[0], torch.arange(4, device=device)
    expected = ops.aes_gcm_seal(*operands)
    monkeypatch.setattr(aead, "_WITH_WORK_AREA", (device,))
    monkeypatch.setitem(call._MAX_WORK_BYTES, device, 1000)
    with allocations() as kept:
        assert ops.aes_gcm_seal(*operands).equal(expected)
    assert [(t.numel() <= 1000, bool(t.any())) for t in kept[1:]] == [(True, False)] * 6


def test_a_wrong_key_size_or_text_length_is_refused():
    key, nonce, text, _ = CHACHA.operands(3, 15, 0, "cpu")
    with pytest.raises(ValueError, match="key: expected 16 or 32 bytes a row, got 24"):
        ops.aes_gcm_seal(key[:, :24], nonce, text)
    with pytest.raises(ValueError, match="key: expected 32 bytes a row, got 16"):
        CHACHA.open(key[:, :16], nonce, text)
    with pytest.raises(ValueError, match="sealed: expected at least the 16 bytes of a tag, got 15"):
        CHACHA.open(key, nonce, text)
    with pytest.raises(ValueError, match="plaintext: expected at most 268435440 bytes a row"):
        CHACHA.seal(key, nonce, text[0, :1].expand(2**28 - 15))
