"""Fuzzing with hypothesis: strategies for shapes, layouts and corrupted rows, and `check_kem`."""

try:
    import hypothesis as _hypothesis  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "hypothesis":
        raise
    raise ModuleNotFoundError(
        "torchpqc.testing needs hypothesis, which is not installed: pip install hypothesis, or "
        "install torchpqc with its extra, torchpqc[testing]",
        name="hypothesis",
    ) from None

from ._check import Mismatch, check_kem
from ._strategies import Layout, batch_shapes, broadcastable, corruptions, layouts

__all__ = [
    "Layout",
    "Mismatch",
    "batch_shapes",
    "broadcastable",
    "check_kem",
    "corruptions",
    "layouts",
]
