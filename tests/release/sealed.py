"""Saves what a release with HPKE and sealed tensors promises to keep of them."""

import pickle

import torch

from torchpqc import age, hpke

from .programs import export, seeds

SUITE = hpke.Suite("ML-KEM-512", "HKDF-SHA256", "ChaCha20-Poly1305")
INFO = b"release"
METADATA = {"step": "7"}


def tensors():
    return {"weight": torch.arange(6.0).view(2, 3), "steps": torch.arange(3)}


class Program(torch.nn.Module):
    """Calls the op behind every method of a suite, with plain keys and with prepared ones."""

    def forward(self, keygen_seed, seed):
        kem, fixed, drawn = SUITE.kem, [], []
        plain = kem.keygen_from_seed(keygen_seed)
        for pk, sk in plain, (kem.prepare_public_key(plain[0]), kem.prepare_secret_key(plain[1])):
            message = SUITE.seal_from_seed(pk, keygen_seed, seed, info=INFO, aad=seed)
            sent = SUITE.send_export_from_seed(pk, b"context", 16, seed, info=INFO)
            fixed += [message, SUITE.open(sk, message, info=INFO, aad=seed), sent]
            fixed.append(SUITE.try_open(sk, message))
            fixed.append(SUITE.receive_export(sk, sent[1], b"context", 16, info=INFO))
            drawn += [SUITE.seal(pk, seed), SUITE.send_export(pk, b"context", 32)[0]]
        return fixed, drawn


def save(folder):
    export(Program(), folder / "hpke.pt2")
    keygen_seed, text = seeds()
    pk, sk = SUITE.kem.keygen_from_seed(keygen_seed)
    message = SUITE.seal(pk, text, info=INFO)
    torch.save((message, SUITE.try_open(sk, message, info=INFO)), folder / "hpke.pt")
    (folder / "suite.pickle").write_bytes(pickle.dumps(SUITE))

    (identity := age.Identity.generate()).save(folder / "identity.txt")
    path = folder / "tensors.safetensors.age"
    age.save_file(tensors(), path, [identity.recipient], metadata=METADATA)
