"""What a key file may hold."""

from typing import NamedTuple

from ..base import KEM, as_kem

MAX_FILE_BYTES = 64 << 20
MAX_BLOCKS = 100_000  # A seed of 86 bytes grows 55-fold, so the size alone does not bound memory.
MAX_BLOCK_BYTES = 16 << 10  # Of DER. The largest key, with its public key, takes under 5 KiB.

OIDS = {
    "ML-KEM-512": "2.16.840.1.101.3.4.4.1",
    "ML-KEM-768": "2.16.840.1.101.3.4.4.2",
    "ML-KEM-1024": "2.16.840.1.101.3.4.4.3",
}

PUBLIC_LABEL, SECRET_LABEL = "PUBLIC KEY", "PRIVATE KEY"

TOO_LARGE = (
    f"a key file holds at most {MAX_FILE_BYTES >> 20} MiB and {MAX_BLOCKS:,} blocks. "
    "Keep larger batches in safetensors"
)
CERTIFICATE = "`openssl x509 -pubkey -noout` takes the key out of a certificate"
OLDER = "If it is in a form older than RFC 9935, `openssl pkey` may convert it"
ENCRYPTED = "the key is encrypted. Decrypt it first, with `openssl pkey` or cryptography"


class Fault(Exception):
    """What is wrong with a file, in words that show none of its key bytes."""


class Key(NamedTuple):
    """What one block holds. Its fields are among "public_key", "seed" and "secret_key"."""

    scheme: str
    fields: dict[str, memoryview]

    @property
    def label(self) -> str:
        return PUBLIC_LABEL if self.fields.keys() == {"public_key"} else SECRET_LABEL


def field_bytes(kem: KEM, field: str) -> int:
    size: int = getattr(kem, "keygen_seed_bytes" if field == "seed" else f"{field}_bytes")
    return size


def require_ml_kem(kem: KEM | str) -> KEM:
    if (kem := as_kem(kem)).name not in OIDS:
        raise ValueError(
            f"kem: expected ML-KEM, got {kem.name}, which has no PEM or DER form here. "
            "Keep its keys in safetensors, with the scheme's name in the metadata"
        )
    return kem
