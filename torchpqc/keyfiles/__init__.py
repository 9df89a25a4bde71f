"""ML-KEM keys in PEM and DER files: SubjectPublicKeyInfo, and PKCS#8 in its three forms.

A file holds one key or many of one parameter set, up to 100,000 keys and 64 MiB.
"""

from ._load import PublicKeys, SecretKeys, load_public_keys, load_secret_keys
from ._save import dump_public_keys, dump_secret_keys, save_public_keys, save_secret_keys

__all__ = [
    "PublicKeys",
    "SecretKeys",
    "dump_public_keys",
    "dump_secret_keys",
    "load_public_keys",
    "load_secret_keys",
    "save_public_keys",
    "save_secret_keys",
]
