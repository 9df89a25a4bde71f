"""Values that random rows would miss: whole domains, block boundaries and rare paths."""

import hashlib

import numpy as np
import pytest
import torch

from torchpqc import from_bytes, ops, reference, to_bytes

from ..support.backends import on_every_backend
from ..support.cases import BY_OP, POLY, Case, u8

Q = 3329


def every_value(backend):
    """Every int16, or on a slow back end every residue."""
    values = torch.arange(-256, 13 * 256 + 256) if backend.slow else torch.arange(-(2**15), 2**15)
    return values.to(backend.device, torch.int16).view(-1, 256)


@on_every_backend("compress")
def test_compression_is_exact_on_its_whole_domain(backend):
    f = every_value(backend)
    for bits in range(1, 12):
        for op in ("compress", "decompress"):
            expected = getattr(reference, op)(f.cpu().numpy(), bits)
            assert np.array_equal(getattr(ops, op)(f, bits).cpu(), expected), (op, bits)


@on_every_backend("ntt_mul")
def test_multiplying_by_one_reduces_every_value(backend):
    f = every_value(backend)
    one = torch.tensor([1, 0] * 128, dtype=torch.int16, device=backend.device)
    assert torch.equal(ops.ntt_mul(f, one), f % Q)
    assert torch.equal(ops.ntt_mul(one, f), f % Q)


@on_every_backend("ntt", "intt", "ntt_mul")
def test_transforms_multiply_in_the_ring(backend):
    a, b = (POLY.random((), seed) % Q for seed in (1, 2))
    product = np.append(np.convolve(a.long(), b.long()), 0)
    a_hat, b_hat = ops.ntt(torch.stack([a, b]).to(backend.device))
    result = ops.intt(ops.ntt_mul(a_hat, b_hat))
    assert result.tolist() == ((product[:256] - product[256:]) % Q).tolist()


@on_every_backend("ntt", "intt", "kpke_keygen", "kpke_encrypt")
def test_unreduced_sums_hold_the_most_extreme_inputs(backend):
    extremes = torch.tensor([[-(2**15)] * 2, [2**15 - 1] * 2, [-1, 255], [2**15 - 1, -(2**15)]])
    f = extremes.repeat(1, 128).to(backend.device, torch.int16)
    for op in ("ntt", "intt"):
        Case(op, POLY).verify(f)
    for case in (BY_OP["kpke_keygen"][-1], BY_OP["kpke_encrypt"][-1]):
        matrix, *others = case.inputs((4,), backend.device)
        assert matrix.shape[1] == 4
        case.verify(f[:, None, None].expand_as(matrix).contiguous(), *others)


@on_every_backend("shake256")
@pytest.mark.parametrize(("op", "rate"), [("sha3_512", 72), ("shake256", 136), ("shake128", 168)])
def test_messages_and_digests_of_every_length_around_a_block(backend, op, rate):
    lengths = [*range(10), *range(rate - 9, rate + 10), *range(2 * rate - 2, 2 * rate + 2)]
    for n in lengths[:: 2 if backend.slow else 1]:
        kwargs = {} if op == "sha3_512" else {"length": n}
        for case in (
            Case(op, u8(n), **kwargs),
            Case(op, u8(n // 3), u8(n - n // 3), suffix=n % 256, **kwargs),
        ):
            case.verify(*case.inputs((3,), backend.device))


@on_every_backend("sha3_256")
def test_a_part_past_the_limit_is_refused(backend):
    with pytest.raises(ValueError, match="a row exceeds 256 MiB"):
        ops.sha3_256(u8(1).random((), 0).to(backend.device).expand(2**28 + 1))


@on_every_backend("sha3_256")
def test_a_long_message_at_every_alignment(backend):
    data = u8(1008).random((), 0).to(backend.device)
    for start in range(8):
        message = data[start:]
        assert to_bytes(ops.sha3_256(message)) == hashlib.sha3_256(to_bytes(message)).digest()


@on_every_backend("sha3_256")
def test_a_message_of_several_long_parts_is_read_across_their_borders(backend):
    data = u8(1300).random((), 0).to(backend.device)
    for sizes in [(135, 290, 0, 875), (8, 416, 3, 873), (281, 1, 569, 449), (288, 272, 17, 723)]:
        parts = data.split(sizes)[::-1]
        expected = hashlib.sha3_256(b"".join(map(to_bytes, parts))).digest()
        assert to_bytes(ops.sha3_256(*parts)) == expected, sizes


def needs_a_fourth_block(seed):
    candidates = reference.unpack(hashlib.shake_128(seed + bytes(2)).digest(504), 12)
    return (candidates < Q).sum() < 256


@on_every_backend("sample_uniform")
def test_uniform_sampling_goes_on_past_three_blocks(backend):
    seeds = [i.to_bytes(32, "little") for i in range(1500)]
    unlucky = [seed for seed in seeds if needs_a_fourth_block(seed)]
    assert len(unlucky) >= 6
    # Several in one warp, at its first and last lane, and one that ends the batch.
    rows = [*unlucky[:3], *seeds[:28], unlucky[3], *seeds[28:62], *unlucky[4:6]]
    Case("sample_uniform", u8(32), 1).verify(from_bytes(rows, backend.device))


@on_every_backend("is_reduced")
@pytest.mark.parametrize("value", [Q - 1, Q, 4095])
def test_one_large_coefficient_is_found_at_every_position(backend, value):
    polys = np.full((512, 512), Q - 1)
    np.fill_diagonal(polys, value)
    data = from_bytes([reference.pack(f, 12) for f in polys], backend.device)
    assert ops.is_reduced(data).tolist() == [value < Q] * 512


@on_every_backend("select_if_equal")
@pytest.mark.parametrize("length", [1, 15, 23, 24, 25, 32, 77, 272, 1088])
def test_one_differing_bit_is_found_in_every_byte(backend, length):
    a = u8(length).random((), 0).to(backend.device)
    bits = (1 << torch.arange(length) % 8).to(backend.device, torch.uint8)
    b = torch.cat([a ^ torch.diag(bits), a[None]])
    value, otherwise = u8(32).random((2,), 1).to(backend.device)
    assert ops.equal(a, b).tolist() == [False] * length + [True]
    selected = ops.select_if_equal(a, b, value, otherwise)
    assert selected.tolist() == [otherwise.tolist()] * length + [value.tolist()]


@on_every_backend("kpke_reencrypt", "saber_reencrypt")
def test_a_reencryption_finds_one_differing_bit_in_every_byte(backend):
    for case in [*BY_OP["kpke_reencrypt"], *BY_OP["saber_reencrypt"]]:
        _, value, otherwise, *operands = case.inputs((), backend.device)
        encrypt = getattr(ops.fused, case.op.replace("_reencrypt", "_encrypt"))
        c = encrypt(*operands, *case.params, **case.kwargs)
        bits = (1 << torch.arange(len(c)) % 8).to(c)
        spoilt = (c ^ torch.diag(bits))[:: 101 if backend.slow else 1]
        selected = case(torch.cat([spoilt, c[None]]), value, otherwise, *operands)
        assert selected.tolist() == [otherwise.tolist()] * len(spoilt) + [value.tolist()], case


@on_every_backend("ntt")
def test_out_may_overlap_an_input(backend):
    f = POLY.random((41,), 0).to(backend.device)
    expected = ops.ntt(f)
    assert torch.equal(ops.ntt(same := f.clone(), out=same), expected)
    assert torch.equal(ops.ntt(f[:-1], out=f[1:]), expected[:-1])


@on_every_backend("concat")
def test_out_may_interleave_with_an_input(backend):
    rows = u8(96).random((40,), 0).to(backend.device)
    expected = torch.cat([rows[:, :32], rows[:, :64]], -1)
    ops.concat(rows[:, :64], out=rows[:, 32:])
    assert torch.equal(rows, expected)
