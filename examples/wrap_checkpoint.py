"""Encrypts a checkpoint once, and wraps its data key for 10,000 recipients in one batch.

Each recipient gets an encapsulation of their own. Its secret yields a one-time pad for the data key
and a key for a tag. The tag covers the encrypted checkpoint too, so that a recipient, who knows the
data key, cannot put another checkpoint under the others' envelopes. It does not say who sent them:
sign the whole for that.

Needs `cryptography`, for AES-GCM.
"""

import hashlib
import io
import os

import torch
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from torch import Tensor

import torchpqc
from torchpqc import ops

KEM = torchpqc.kem("ML-KEM-768")
NONCE = bytes(12)  # A data key is fresh, and encrypts one message.


def derive(secret: Tensor, ciphertext: Tensor, sealed: bytes) -> tuple[Tensor, Tensor]:
    """A pad and a tag key for each row, bound to this purpose and this checkpoint."""
    context = b"wrap_checkpoint v1" + hashlib.sha256(sealed).digest()
    shared_by_all = torchpqc.from_bytes(context, secret.device)  # One row, which broadcasts.
    keys = ops.shake256(shared_by_all, secret, ciphertext, length=64)
    return keys[..., :32], keys[..., 32:]


def seal(checkpoint: bytes, public_key: Tensor) -> tuple[bytes, Tensor]:
    """The encrypted checkpoint, and an envelope for each row of `public_key`."""
    data_key = os.urandom(32)
    sealed = AESGCM(data_key).encrypt(NONCE, checkpoint, None)  # One call takes up to 2 GiB.
    secret, ciphertext = KEM.encapsulate(public_key)
    pad, tag_key = derive(secret, ciphertext, sealed)
    wrapped = pad ^ torchpqc.from_bytes(data_key, public_key.device)
    tag = ops.sha3_256(tag_key, wrapped)  # SHA-3 has no length extension, so this is a MAC.
    return sealed, ops.concat(ciphertext, wrapped, tag)


def unseal(sealed: bytes, envelope: Tensor, secret_key: Tensor) -> bytes:
    """The checkpoint, for one recipient."""
    ciphertext, wrapped, tag = envelope.split([KEM.ciphertext_bytes, 32, 32])
    pad, tag_key = derive(KEM.decapsulate(secret_key, ciphertext), ciphertext, sealed)
    # Decapsulation never fails: a wrong key gives an unrelated secret, and only the tag shows it.
    if not ops.equal(tag, ops.sha3_256(tag_key, wrapped)):
        raise ValueError("the envelope is not for this key and this checkpoint")
    return AESGCM(torchpqc.to_bytes(pad ^ wrapped)).decrypt(NONCE, sealed, None)


def main(device: str, recipients: int = 10_000) -> None:
    # In real use the recipients make their keys, and keyfiles.load_public_keys reads them.
    public_key, secret_key = KEM.keygen(recipients, device=device)
    model = torch.nn.Linear(256, 256)
    torch.save(model.state_dict(), checkpoint := io.BytesIO())

    sealed, envelopes = seal(checkpoint.getvalue(), public_key)
    print(f"{len(envelopes):,} envelopes of {envelopes.shape[1]:,} bytes, made on {device}")

    opened = unseal(sealed, envelopes[-1], secret_key[-1])
    state = torch.load(io.BytesIO(opened), weights_only=True)
    print("the last recipient has the weights:", torch.equal(state["weight"], model.weight))


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")
