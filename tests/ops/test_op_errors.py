"""Ops refuse bad arguments clearly, and so do the kernels behind them."""

import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch

from torchpqc import ops
from torchpqc._runtime import native

from ..support.cases import BY_OP, POLY, u8

F, B = POLY.random((3,), 0), u8(32).random((3,), 0)
S = B.view(torch.int8)
every_op = pytest.mark.parametrize("op", BY_OP)


@every_op
def test_each_operand_is_checked(op):
    case = BY_OP[op][0]
    good = case.inputs((3,))
    for i, tensor in enumerate(good):
        wrong = [
            (tensor.tolist(), TypeError, "expected a tensor( or None)?, got list"),
            (tensor.float(), TypeError, r"expected dtype \w+, got float32"),
        ]
        if case.rows[i].shape:
            wrong.append((tensor.flatten()[0], ValueError, r"expected shape \[\.\.\., .*got \[\]"))
        if len(good) > 1:
            wrong += [
                (tensor[:2], ValueError, "expected a batch that broadcasts"),
                (tensor.to("meta"), ValueError, "expected a tensor on"),
            ]
        for value, kind, message in wrong:
            with pytest.raises(kind, match=f"{op}: .*{message}"):
                case(*good[:i], value, *good[i + 1 :])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: ops.ntt(F[:, 1:]), ValueError, r"f: expected shape \[..., 256\], got \[3, 255\]"),
        (lambda: ops.ntt_dot(F, F[:2]), ValueError, r"b: expected shape \[..., 3, 256\]"),
        (lambda: ops.pack(F, 17), ValueError, "bits: expected 1 to 16, got 17"),
        (lambda: ops.pack(F, 1.0), TypeError, "bits: expected an int, got float"),
        (lambda: ops.pack(F), TypeError, "missing .*bits"),
        (lambda: ops.pack(F, 1, 2), TypeError, "too many"),
        (lambda: ops.pack(F, 1, width=2), TypeError, "unexpected .*width"),
        (lambda: ops.unpack(B, 2), ValueError, r"data: expected shape \[..., 64\]"),
        (lambda: ops.compress(F, 12), ValueError, "bits: expected 1 to 11, got 12"),
        (lambda: ops.decompress(F, 0), ValueError, "bits: expected 1 to 11, got 0"),
        (lambda: ops.is_reduced(B), ValueError, "a multiple of 384 bytes a row, got 32"),
        (lambda: ops.sample_binomial(B, 9), ValueError, "eta: expected 1 to 8, got 9"),
        (lambda: ops.sample_uniform(B, 17), ValueError, "k: expected 1 to 16, got 17"),
        (lambda: ops.fused.kpke_decrypt(B, B, 5), ValueError, "k: expected 2 to 4, got 5"),
        (lambda: ops.sha3_256(), ValueError, "parts: expected 1 to 4 tensors, got 0"),
        (lambda: ops.sha3_256(*[B] * 5), ValueError, "parts: expected 1 to 4 tensors, got 5"),
        (lambda: ops.sha3_256(B, suffix=256), ValueError, "suffix: expected 0 to 255"),
        (lambda: ops.shake128(B, 32), TypeError, "missing .*length"),
        (lambda: ops.shake128(B, length=-1), ValueError, "length: expected 0 to 268435456"),
        (lambda: ops.shake128(B, length=2**40), ValueError, "length: expected 0 to 268435456"),
        (lambda: ops.sha3_256(B[0].expand(2**40, -1)), ValueError, r"at most 2\^31 - 1 rows"),
        (lambda: ops.prf(B, count=7, length=1, first=250), ValueError, "count: expected 1 to 6"),
        (lambda: ops.equal(B, B[:, 1:]), ValueError, r"b: expected shape \[..., 32\]"),
        (lambda: ops.ntt(F, out=F[:2]), ValueError, r"out: expected shape \[3, 256\]"),
        (lambda: ops.ntt(F, out=B), TypeError, "out: expected dtype int16, got uint8"),
        (lambda: ops.ntt(F, out=[]), TypeError, "out: expected a tensor, got list"),
        (lambda: ops.ntt(F, out=F[0].expand(3, -1)), ValueError, "rows overlap"),
        (lambda: ops.ntt(F, out=F.as_strided((3, 256), (128, 1))), ValueError, "rows overlap"),
        (lambda: ops.ntt(F, out=(F,)), TypeError, "out: expected a tensor, got tuple"),
        (lambda: ops.ntt(F, out=F.to("meta")), ValueError, "out: expected a tensor on cpu"),
        (lambda: ops.fused.saber_keygen(B, B, 2, out=B), TypeError, "out: expected a tuple of 2"),
        (lambda: ops.tmvp(F[None], F, 17), ValueError, "bits: expected 1 to 16, got 17"),
        (lambda: ops.tmvp(F[None], F[:2], 9), ValueError, r"vector: expected shape \[..., 3, 256"),
        (lambda: ops.round_bits(F, 9, 10), ValueError, "kept: expected 1 to 9, got 10"),
        (lambda: ops.gf2_mul(B, B, 65537), ValueError, "n: expected 1 to 65536, got 65537"),
        (lambda: ops.gf2_mul(B, B, 257), ValueError, r"a: expected shape \[..., 33\]"),
        (
            lambda: ops.gf2_mul_add(B[:, :1], B[:, :1], B, 8),
            ValueError,
            "addend: expected at most 1",
        ),
        (lambda: ops.sample_weight(B, 7, 8), ValueError, "weight: expected 1 to 7, got 8"),
        (lambda: ops.rs_encode(B, 3, alpha=2), ValueError, "alpha: expected a generator"),
        (lambda: ops.rs_decode(B, 16), ValueError, "word: bytes in a row: expected 33 to 64"),
        (lambda: ops.rm_decode(B, 3), ValueError, "words: expected a multiple of 48 bytes"),
        (lambda: ops.shake256(B, length=1, prefix=-1), ValueError, "prefix: expected 0 to 255"),
        (lambda: ops.sample_error(B, 100, 21), ValueError, "weight: expected 1 to 20, got 21"),
        (lambda: ops.fixed_weight(B[:0], 99, 8), ValueError, "attempts: count: expected 1 to"),
        (lambda: ops.syndrome(B, B, 264), ValueError, r"matrix: expected shape \[..., n, 33\]"),
        (lambda: ops.syndrome(B, B, 256, systematic=True), ValueError, r"vector: .*\[..., 33\]"),
        (lambda: ops.gf2_inverse(B, 256), ValueError, "width: expected the height, 3, or 32 more"),
        (lambda: ops.benes(B, B, 9), ValueError, "m: expected 10 to 13, got 9"),
        (lambda: ops.additive_fft(B, 11), ValueError, "m: expected 12 to 13, got 11"),
        (lambda: ops.find_roots(B[:, 1:], 12), ValueError, "f: expected a multiple of 2 bytes"),
        (
            lambda: ops.fused.goppa_weights(B.repeat(1, 5), 12),
            ValueError,
            "g: bytes .* 2 to 128, got 160",
        ),
        (lambda: ops.fused.power_terms(B, 12, 3, 1), ValueError, "taps: expected bit 0 to be left"),
        (lambda: ops.matmul_mod(S, S.int(), 65538), ValueError, "q: expected 2 to 65537"),
        (lambda: ops.matmul_mod(S, S.int(), 7), ValueError, r"matrix: expected shape \[..., 32, n"),
        (lambda: ops.expand_matmul(S, B, 7), ValueError, "columns: expected 64 to 131072, got 32"),
        (lambda: ops.expand_matmul(S, B, 7, generator="aes"), ValueError, "one of uniform, frodo"),
        (lambda: ops.expand_matmul(S, B[:, :16], 7, generator="frodo_aes"), ValueError, "power of"),
        (lambda: ops.fused.frodo_matrix(B[:, :16], 12, "frodo_aes"), ValueError, "a multiple of 8"),
        (lambda: ops.sample_table(B, [1.5], 2), TypeError, "table: expected a list of ints"),
        (lambda: ops.sample_table(B, [32768], 2), ValueError, "table: expected 0 to 32767"),
        (lambda: ops.sample_table(B, [], 3), ValueError, "word_bytes: expected 2 or 4"),
        (
            lambda: ops.fused.pack_noisy(S.int(), S, B, 7),
            ValueError,
            "message: bytes .* 0 to 16, got 32",
        ),
        (
            lambda: ops.fused.unpack_residues(B, 7),
            ValueError,
            "data: expected a multiple of 3 bytes",
        ),
        (lambda: ops.fused.lwe_decrypt(B, B, B, 256, 8, 1), ValueError, "u: expected 128 residues"),
        (lambda: ops.ntt(F, method="fast"), ValueError, "method: expected one of native, .*'fast'"),
        (lambda: ops.pack(F, 1, method="triton"), ValueError, "method: expected one of native"),
        (lambda: ops.sha3_256(B, method="warp"), ValueError, "on cpu, got 'warp'"),
        (lambda: ops.use_method("fast").__enter__(), ValueError, "method: expected one of native"),
        (lambda: ops.methods("cpu", "fft"), ValueError, "op: expected one of .*'fft'"),
    ],
)
def test_bad_arguments(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_out_is_the_same_when_compiled_or_mapped():
    def into(f, out):
        return ops.ntt(f, out=out)

    compiled = torch.compile(into, backend="aot_eager")
    for function in (compiled, torch.vmap(into)):
        assert torch.equal(function(F, torch.empty_like(F)), ops.ntt(F))
        with pytest.raises(TypeError, match="out: expected dtype int16, got uint8"):
            function(F, F.to(torch.uint8))
    with pytest.raises(ValueError, match=r"out: expected shape \[256\]"):
        compiled(F[0], torch.empty_like(F))


def test_numpy_integers_are_integers():
    assert torch.equal(ops.pack(F, np.int8(12)), ops.pack(F, 12))


@pytest.mark.usefixtures("stepwise")
def test_use_method_reaches_into_a_kem_and_ends_with_its_block(kem):
    def launches(call):
        with mock.patch.object(native, "launch", wraps=native.launch) as spy:
            call()
        found = {(call.args[0], call.args[4]) for call in spy.call_args_list}
        return found - {("random_rows", "native"), ("wipe", "native")}  # Those are no ops.

    with ops.use_method("portable"):
        assert {method for _, method in launches(kem.keygen)} == {"portable"}
        assert launches(lambda: ops.ntt(F, method="native")) == {("ntt", "native")}
        with ops.use_method("composed"):
            assert ("ntt", "native") in launches(kem.keygen)
    assert ("kpke_keygen", "native") in launches(kem.keygen)


def test_a_forced_method_that_the_device_lacks_is_an_error(kem):
    with ops.use_method("warp"), pytest.raises(ValueError, match=r"use_method: .* got 'warp'"):
        kem.keygen()


def test_triton_is_imported_only_for_its_methods_and_says_what_it_needs():
    script = """
import sys, torch, torchpqc
torchpqc.kem("ML-KEM-512").keygen()
assert "triton" not in sys.modules and not torch.cuda.is_initialized()
torchpqc.ops.ntt(torch.zeros(256, dtype=torch.int16), method="triton")
"""
    env = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    run = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert "on a CPU also TRITON_INTERPRET=1" in run.stderr


@every_op
def test_a_kernel_checks_its_own_operands(op):
    case = BY_OP[op][0]
    with mock.patch.object(native, "launch", wraps=native.launch) as spy:
        case(*case.inputs((3,)))
    kernel, outputs, inputs, params, _ = spy.call_args.args  # A table may come before it.
    attempts = [
        ([], inputs, params),
        (outputs * 3, inputs, params),
        (outputs, inputs * 5, params),
        (outputs, inputs, params | {"surplus": 0}),
        ([out[:2] for out in outputs], inputs, params),
        ([out.float() for out in outputs], inputs, params),
        (outputs, [tensor.double() for tensor in inputs], params),
        (outputs, [tensor.flatten()[0] for tensor in inputs], params),
        *(
            (outputs, inputs, params | {name: bad})
            for name in params
            for bad in (-2, "", [-1], 2**64)
        ),
        *((outputs, inputs, {k: params[k] for k in params if k != name}) for name in params),
    ]
    if kernel not in ("sponge", "sha2"):  # Whose messages have any length.
        attempts.append((outputs, [inputs[0][..., 1:], *inputs[1:]], params))
    for attempt in attempts:
        with pytest.raises(ValueError, match=f"{kernel}: "):
            native.launch(kernel, *attempt)


@pytest.mark.parametrize("size", [0, 1, 15, 16, 513, 16 << 10, 70_001, 3 << 20])
@pytest.mark.parametrize("start", [16, 3])
def test_wipe_clears_a_whole_buffer_and_no_more(device, size, start):
    buffer = torch.ones(size + 32, dtype=torch.uint8, device=device)
    native.launch("wipe", [buffer[start : start + size]])
    assert not buffer[start : start + size].any()
    assert buffer.sum() == 32
    with pytest.raises(ValueError, match="wipe: a buffer has gaps"):
        native.launch("wipe", [buffer[::2]])


@pytest.mark.parametrize(
    ("kernel", "out", "message"),
    [
        ("fft", B, "no such kernel"),
        ("wipe", B.to("meta"), "neither a CPU nor a GPU"),
        ("random_rows", B.repeat(4, 3, 1)[:, ::2], "evenly spaced"),
    ],
)
def test_a_launch_that_would_go_wrong_is_refused(kernel, out, message):
    with pytest.raises(ValueError, match=f"{kernel}: .*{message}"):
        native.launch(kernel, [out])
