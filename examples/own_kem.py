"""A KEM of your own, built from `torchpqc.ops` and fuzzed against `torchpqc.reference`.

The two modules have the same functions, one on batches of tensors and the other on a row of bytes.
So the scheme is written once and runs on either, and the fuzzer compares them. That tests the
kernels as this scheme uses them, and the round trip tests the scheme.

It is ring-LWE in 256 dimensions with implicit rejection: **a toy, far too small to be secure**.

Needs `hypothesis`.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from torchpqc import from_bytes, ops, reference, to_bytes

ETA, U_BITS, V_BITS = 3, 10, 3  # The width of the noise, and the bits that a ciphertext keeps.

Rows = Any  # A uint8 tensor [..., n] for the ops, and bytes for the reference.
Poly = Any  # An int16 tensor [..., 256], or an array.
Pair = tuple[Rows, Rows]


@dataclass
class Toy:
    """A public key is the pair (rho, t), a ciphertext is (u, v), and a secret key is its seed."""

    lib: ModuleType

    def noise(self, seed: Rows, index: int) -> Poly:
        return self.lib.sample_binomial(self.lib.shake256(seed, length=64 * ETA, prefix=index), ETA)

    def times(self, a_hat: Poly, b: Poly) -> Poly:
        return self.lib.intt(self.lib.ntt_mul(a_hat, self.lib.ntt(b)))

    def noisy(self, a_hat: Poly, seed: Rows, index: int) -> Poly:
        """a s + e, for the seed's one s and its error of that index."""
        return self.lib.poly_add(self.times(a_hat, self.noise(seed, 0)), self.noise(seed, index))

    def public_key(self, seed: Rows) -> Pair:
        rho = self.lib.sha3_256(seed, prefix=0)
        a_hat = self.lib.sample_uniform(rho, 1)[..., 0, 0, :]
        return rho, self.lib.pack(self.lib.ntt(self.noisy(a_hat, seed, 1)), 12)

    def encapsulate(self, public_key: Pair, message: Rows) -> tuple[Rows, Pair]:
        """The message must be fresh for each row: `torchpqc.fill_random_` makes such."""
        lib, (rho, t) = self.lib, public_key
        coins = lib.sha3_256(message, rho, t, prefix=1)
        u = self.noisy(lib.sample_uniform(rho, 1)[..., 0, 0, :], coins, 1)
        v = self.noisy(lib.unpack(t, 12), coins, 2)
        v = lib.poly_add(v, lib.decompress(lib.unpack(message, 1), 1))  # A one adds q / 2.
        u, v = (lib.pack(lib.compress(f, bits), bits) for f, bits in ((u, U_BITS), (v, V_BITS)))
        return lib.sha3_256(message, rho, t, prefix=2), (u, v)

    def decapsulate(self, seed: Rows, ciphertext: Pair) -> Rows:
        lib = self.lib
        u = lib.decompress(lib.unpack(ciphertext[0], U_BITS), U_BITS)
        v = lib.decompress(lib.unpack(ciphertext[1], V_BITS), V_BITS)
        noisy_message = lib.poly_sub(v, self.times(lib.ntt(u), self.noise(seed, 0)))
        message = lib.pack(lib.compress(noisy_message, 1), 1)
        # Fujisaki-Okamoto: encrypt again, and give an unrelated secret if the result differs.
        secret, again = self.encapsulate(self.public_key(seed), message)
        rejection = lib.sha3_256(seed, *ciphertext, prefix=3)
        return lib.select_if_equal(lib.concat(*ciphertext), lib.concat(*again), secret, rejection)


def fuzz(device: str, examples: int = 50) -> None:
    fast, plain = Toy(ops), Toy(reference)
    bytes_32 = st.binary(min_size=32, max_size=32)
    flipped_bit = st.none() | st.integers(0, 256 * U_BITS - 1)

    @settings(max_examples=examples, deadline=None, database=None)
    @given(st.lists(st.tuples(bytes_32, bytes_32, flipped_bit), min_size=1, max_size=8))
    def agree(cases: list[tuple[bytes, bytes, int | None]]) -> None:
        seeds, messages, bits = zip(*cases, strict=True)
        seed = from_bytes(seeds, device)
        sent, (u, v) = fast.encapsulate(fast.public_key(seed), from_bytes(messages, device))
        honest = zip(to_bytes(sent), zip(to_bytes(u), to_bytes(v), strict=True), strict=True)
        for (key, message, _), result in zip(cases, honest, strict=True):
            assert result == plain.encapsulate(plain.public_key(key), message)

        for row, bit in enumerate(bits):
            if bit is not None:
                u[row, bit // 8] ^= 1 << bit % 8
        received = fast.decapsulate(seed, (u, v))
        ciphertexts = zip(to_bytes(u), to_bytes(v), strict=True)
        assert to_bytes(received) == list(map(plain.decapsulate, seeds, ciphertexts))
        assert ops.equal(sent, received).tolist() == [bit is None for bit in bits]

    agree()
    print(f"the ops on {device} and the reference agree on {examples} batches")


if __name__ == "__main__":
    fuzz("cuda" if torch.cuda.is_available() else "cpu")
