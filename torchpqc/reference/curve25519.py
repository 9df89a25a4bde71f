"""X25519, by the ladder of RFC 7748, section 5."""

P = 2**255 - 19
BASE = (9).to_bytes(32, "little")


def x25519(scalar: bytes, point: bytes) -> bytes:
    """Multiplies a point of Curve25519 by a scalar (RFC 7748).

    Args:
        scalar: 32 bytes, which are clamped.
        point: The u-coordinate in 32 bytes, of which the top bit is ignored.

    Returns:
        The product's u-coordinate in 32 bytes. They are zero for a point of low order.
    """
    k = int.from_bytes(scalar, "little") & (2**254 - 8) | 2**254
    u = int.from_bytes(point, "little") % 2**255
    low, high = (1, 0), (u, 1)  # n and n + 1 times the point, for the bits of k so far.
    for t in reversed(range(255)):
        (x, z), (x_other, z_other) = (high, low) if k >> t & 1 else (low, high)
        plus, minus = (x + z) ** 2 % P, (x - z) ** 2 % P
        doubled = plus * minus % P, (plus - minus) * (plus + 121665 * (plus - minus)) % P
        f, g = (x - z) * (x_other + z_other) % P, (x + z) * (x_other - z_other) % P
        added = (f + g) ** 2 % P, u * (f - g) ** 2 % P
        low, high = (added, doubled) if k >> t & 1 else (doubled, added)
    return (low[0] * pow(low[1], P - 2, P) % P).to_bytes(32, "little")


def x25519_base(scalar: bytes) -> bytes:
    """Computes the X25519 public key of a scalar.

    Args:
        scalar: 32 bytes, which are clamped.

    Returns:
        The 32 bytes of `x25519` for the base point, u = 9.
    """
    return x25519(scalar, BASE)


def has_large_order(point: bytes) -> bool:
    return any(x25519(bytes(32), point))
