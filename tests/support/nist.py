"""Known answers: NIST's procedure, and files of official vectors."""

import hashlib
import json

import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from torchpqc import from_bytes, ops
from torchpqc.reference.codes import attempt_bytes

from .facts import FACTS
from .tools import vectors


class Drbg:
    """The AES-256 CTR generator of NIST's known-answer tests."""

    def __init__(self, seed):
        self.key, self.counter = bytes(32), 0
        self.update(seed)

    def blocks(self, count):
        start = ((self.counter + 1) % 2**128).to_bytes(16, "big")
        self.counter += count
        return (
            Cipher(algorithms.AES(self.key), modes.CTR(start)).encryptor().update(bytes(16 * count))
        )

    def update(self, data):
        state = bytes(a ^ b for a, b in zip(self.blocks(3), data, strict=True))
        self.key, self.counter = state[:32], int.from_bytes(state[32:], "big")

    def draw(self, size):
        data = self.blocks(-(-size // 16))[:size]
        self.update(bytes(48))
        return data


def nist_seeds(kem, count):
    """The record seeds, the seeds of key generation and those of encapsulation."""
    master, rows = Drbg(bytes(range(48))), []
    for _ in range(count):
        generator = Drbg(seed := master.draw(48))
        keygen = b"".join(map(generator.draw, FACTS[kem.name].keygen_draws))
        salt = FACTS[kem.name].salt_bytes
        draws = filter(None, (kem.encapsulation_seed_bytes - salt, salt))
        if code := FACTS[kem.name].code:
            draws = [attempt_bytes(*code)] * 40
        rows.append((seed, keygen, b"".join(map(generator.draw, draws))))
    return list(zip(*rows, strict=True))


def encapsulate_officially(kem, public_key, drawn):
    """From the bytes that the official code draws."""
    if not (code := FACTS[kem.name].code):
        return kem.encapsulate_from_seed(public_key, drawn)
    attempts = drawn.unflatten(-1, (-1, attempt_bytes(*code)))
    error = ops.fixed_weight(attempts, *code)[..., : kem.hazmat.message_bytes]
    ciphertext = kem.hazmat.encrypt(public_key, error)
    return ops.shake256(error, ciphertext, prefix=1, length=32), ciphertext


def nist_record(count, *values):
    lines = zip(("seed", "pk", "sk", "ct", "ss"), values, strict=True)
    return f"count = {count}\n" + "".join(f"{k} = {v.hex().upper()}\n" for k, v in lines)


def nist_digest(kem, *columns):
    """SHA-256 of records, from columns of seeds, both keys, ciphertexts and shared secrets."""
    records = [nist_record(count, *row) for count, row in enumerate(zip(*columns, strict=True))]
    text = "\n".join(records)
    if (header := FACTS[kem.name].header) and len(records) > 1:
        text = f"{header}{text}\n"
    return hashlib.sha256(text.encode()).hexdigest()


def matches_official_vectors(kem, device, *path):
    """For a file of seeds, keys and ciphertexts, with a spoilt ciphertext for each."""
    cases = json.loads(vectors(*path).read_text())["cases"]
    x = {k: from_bytes([bytes.fromhex(case[k]) for case in cases], device) for k in cases[0]}
    results = [*kem.keygen_from_seed(x["keygen_seed"])]
    results += kem.encapsulate_from_seed(x["pk"], x["encaps_seed"])
    results.append(kem.decapsulate(x["sk"], x["bad_ct"]))
    return all(map(torch.equal, results, (x[k] for k in ("pk", "sk", "ss", "ct", "bad_ss"))))
