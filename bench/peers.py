"""The same workloads for CPU libraries from PyPI, with their key objects built beforehand."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519

import torchpqc

from .workloads import Workload

PACKAGES = ("cryptography", "pqcrypto")
_PQCRYPTO = {
    **{f"ML-KEM-{size}": f"ml_kem_{size}" for size in (512, 768, 1024)},
    # An older revision, with the same work and other bytes.
    **{f"HQC-{level}-v5.1": f"hqc_{96 + 32 * level}" for level in (1, 3, 5)},
    **{
        name: f"mceliece_{name.rpartition('-')[2]}"
        for name in torchpqc.schemes()
        if "McEliece" in name
    },
}


def _workloads(
    batch: int,
    keygen: Callable[[], Any],
    split: Callable[[Any], tuple[Any, Any]],
    encapsulate: Callable[[Any], Sequence[bytes]],
    decapsulate: Callable[[Any, bytes], bytes],
) -> list[Workload]:
    """`split` turns what keygen gave into both keys, and `encapsulate` gives the secret first."""

    def opens(secret_keys: Sequence[Any], sent: Sequence[Sequence[bytes]]) -> bool:
        return all(
            decapsulate(sk, ct) == ss for sk, (ss, ct) in zip(secret_keys, sent, strict=True)
        )

    def work(made: Sequence[Any]) -> bool:
        public_keys, secret_keys = zip(*map(split, made), strict=True)
        return opens(secret_keys, list(map(encapsulate, public_keys)))

    pks, sks = zip(*(split(keygen()) for _ in range(batch)), strict=True)
    secrets, cts = zip(*map(encapsulate, pks), strict=True)
    made = functools.partial(Workload, rows=batch, device=torch.device("cpu"))
    return [
        made("keygen", call=lambda: [keygen() for _ in range(batch)], check=work),
        made(
            "encapsulate",
            call=lambda: list(map(encapsulate, pks)),
            check=lambda sent: opens(sks, sent),
        ),
        made(
            "decapsulate",
            call=lambda: tuple(map(decapsulate, sks, cts)),
            check=lambda s: s == secrets,
        ),
    ]


def _tls_group(batch: int) -> list[Workload]:
    """X25519MLKEM768 from its two halves, which is all that `cryptography` has of it."""

    def encapsulate(pk: Any) -> tuple[bytes, bytes]:
        (ss, ct), ephemeral = pk[0].encapsulate(), x25519.X25519PrivateKey.generate()
        return ss + ephemeral.exchange(pk[1]), ct + ephemeral.public_key().public_bytes_raw()

    def decapsulate(sk: Any, ct: bytes) -> bytes:
        point = x25519.X25519PublicKey.from_public_bytes(ct[-32:])
        return b"".join((sk[0].decapsulate(ct[:-32]), sk[1].exchange(point)))

    return _workloads(
        batch,
        lambda: (mlkem.MLKEM768PrivateKey.generate(), x25519.X25519PrivateKey.generate()),
        lambda sk: ([half.public_key() for half in sk], sk),
        encapsulate,
        decapsulate,
    )


def peers(scheme: str, batch: int) -> dict[str, list[Workload]]:
    """By package, for those that have the scheme."""
    found = {"cryptography": _tls_group(batch)} if scheme == "X25519MLKEM768" else {}
    if private := getattr(mlkem, f"{scheme.replace('-', '')}PrivateKey", None):
        found["cryptography"] = _workloads(
            batch,
            private.generate,
            lambda key: (key.public_key(), key),
            lambda pk: pk.encapsulate(),
            lambda sk, ct: sk.decapsulate(ct),
        )
    if scheme in _PQCRYPTO:
        peer = importlib.import_module(f"pqcrypto.kem.{_PQCRYPTO[scheme]}")
        found["pqcrypto"] = _workloads(
            batch, peer.keygen, lambda keys: keys, lambda pk: peer.encaps(pk)[::-1], peer.decaps
        )
    return found
