"""The calls that stand for each op. One line here puts an op through every generic check: the
reference, layouts, opcheck, the emulator with its sanitizers, and the constant-time check."""

import numpy as np
import torch

from harness import cases
from harness.cases import LENGTH, NONCE, VERDICTS, Permutation, i8, i16, i32, plain, u8
from torchpqc import reference


class Case(cases.Case):
    def check(self, tensors, results):
        """Compares each row of the results with the reference."""
        pairs = [(t.cpu(), row) for t, row in zip(tensors, self.rows, strict=True)]
        batch = torch.broadcast_shapes(*(t.shape[: t.dim() - len(row.shape)] for t, row in pairs))
        assert all(result.device == tensors[0].device for result in results)
        assert all(result.shape[: len(batch)] == batch for result in results)
        for index in np.ndindex(*batch):
            expected = self.expected([t.expand((*batch, *row.shape))[index] for t, row in pairs])
            if expected is not None:
                assert plain([result[index] for result in results]) == expected, (self, index)

    def verify(self, *tensors):
        self.check(tensors, self.results(*tensors))


POLY = i16(256)
KPKE = {2: 768, 3: 1088, 4: 1568}  # The bytes of a ciphertext, by k.
SABER = {  # Bytes of the matrix, the noise, b, s and the ciphertext.
    (sable, k): (32 * eq * k * k, 32 * mu * k, 32 * ep * k, 32 * es * k, 32 * (ep * k + et))
    for (sable, k), (eq, ep, et, mu, es) in reference.rings.SABER.items()
}
RINGS = (64, 2147483137), (128, 3329, 17**3)  # n, q and perhaps a root.

CASES = [
    Case("sha3_256", u8(200)),
    Case("sha3_256", u8(5), u8(0), u8(170), u8(24), suffix=7),
    Case("sha3_512", u8(32), u8(48)),
    Case("sha3_512", u8(71), suffix=255),
    Case("shake128", u8(34), length=344),
    Case("shake256", u8(32), u8(136), length=141),
    Case("shake256", u8(0), length=0),
    Case("shake256", u8(300), u8(96), length=32, prefix=1),
    Case("sha3_256", u8(134), prefix=0, suffix=9),
    Case("prf", u8(32), count=3, length=128),
    Case("prf", u8(33), count=1, length=192, first=255),
    *(Case(op, u8(200)) for op in ("sha256", "sha384", "sha512")),
    *(Case(op, u8(5), u8(0), u8(83), u8(24)) for op in ("sha256", "sha512")),
    Case("hmac", u8(32), u8(23)),
    Case("hmac", u8(131), u8(0), hash="sha384"),
    Case("hkdf_expand", u8(32), u8(87), length=12),
    Case("hkdf_expand", u8(64), u8(5), length=130, hash="sha512"),
    *(
        case
        for cipher, key in (("chacha20_poly1305", u8(32)), ("aes_gcm", u8(16)))
        for op, tag in ((f"{cipher}_seal", 0), (f"{cipher}_open", 16))
        for case in (
            Case(op, key, NONCE, u8(288 + tag), u8(13)),
            Case(op, u8(32), NONCE, u8(100 + tag), u8(0), LENGTH),
            Case(op, key, NONCE, u8(tag)),
        )
    ),
    Case("chacha20_poly1305_open", u8(32), NONCE, u8(30_016)),  # For segments and tensor cores.
    Case("chacha20_poly1305_seal", u8(32), NONCE, u8(13_000)),
    Case("row_lengths", u8(8), VERDICTS, size=1024),
    Case("row_lengths", u8(0), VERDICTS, size=77),
    Case("concat", u8(32), u8(288)),
    Case("concat", u8(3), u8(0), u8(40), u8(16)),
    *(Case("equal", u8(n), u8(n)) for n in (32, 0, 1, 1100, 65552)),
    *(
        Case("select_if_equal", u8(n), u8(n), u8(m), u8(m))
        for n, m in ((77, 99), (0, 3), (4352, 32))
    ),
    *(Case(op, POLY) for op in ("ntt", "intt")),
    *(Case(op, POLY, POLY) for op in ("ntt_mul", "poly_add", "poly_sub")),
    *(Case("ntt_dot", i16(k, 256), i16(k, 256)) for k in (3, 0, 1, 12)),
    *(Case("pack", POLY, bits) for bits in range(1, 17)),
    *(Case("unpack", u8(32 * bits), bits) for bits in range(1, 17)),
    *(Case(op, POLY, bits) for op in ("compress", "decompress") for bits in range(1, 12)),
    *(Case("is_reduced", u8(384 * k)) for k in (3, 0)),
    Case("sample_uniform", u8(32), 2),
    Case("sample_uniform", u8(32), 3, transposed=True),
    *(Case("sample_binomial", u8(64 * eta), eta) for eta in range(1, 9)),
    *(
        case
        for k, size in KPKE.items()
        for key in [(i16(k, k, 256), u8(384 * k))]
        for case in (
            Case("kpke_keygen", i16(k, k, 256), u8(32), k),
            Case("kpke_encrypt", *key, u8(32), u8(32), k),
            Case("kpke_reencrypt", u8(size), u8(32), u8(32), *key, u8(32), u8(32), k),
            Case("kpke_decrypt", u8(384 * k), u8(size), k),
        )
    ),
    # A GPU has a kernel for each n, and tests/ops/test_modular.py tries the others.
    *(Case(op, i32(n), *ring) for op in ("ntt_mod", "intt_mod") for n, *ring in RINGS),
    *(Case("polymul_mod", i32(n), i32(n), q) for n, q, *_ in RINGS),
    *(
        Case(op, i32(n), i32(n), q)
        for op in ("add_mod", "sub_mod", "mul_mod")
        for n, q in ((141, 2**31 - 1), (0, 2), (3, 2**30))
    ),
    *(
        case
        for n, q, bits in (
            (136, 12289, 14),
            (8, 2**31 - 1, 30),
            (24, 2**31 - 1, 31),
            (8, 3, 1),
            (0, 2, 1),
        )
        for case in (
            Case("pack_mod", i32(n), q, bits),
            Case("unpack_mod", u8(n // 8 * bits), q, bits),
        )
    ),
    *(
        Case("sample_binomial_mod", u8(n // 4 * eta), q, eta)
        for n, q, eta in ((136, 12289, 3), (8, 5, 16), (16, 2**31 - 1, 15))
    ),
    *(Case("sample_uniform_mod", u8(8 * n), q) for n, q in ((136, 12289), (8, 2**31 - 1))),
    Case("x25519", u8(32), u8(32)),
    Case("x25519_base", u8(32)),
    Case("has_large_order", u8(32)),
    Case("tmvp", i16(2, 2, 256), i16(2, 256), 13),
    Case("tmvp", i16(1, 3, 256), i16(3, 256), 16),
    Case("tmvp", i16(1, 5, 256), i16(1, 256), 1, transposed=True),
    Case("tmvp", i16(2, 3, 256), i16(2, 256), 16, transposed=True),
    Case("tmvp", i16(2, 0, 256), i16(0, 256), 10),
    Case("tmvp", i16(0, 2, 256), i16(2, 256), 10),
    *(Case("add_scaled", POLY, POLY, scale) for scale in (-512, 65535)),
    Case("round_bits", POLY, 13, 10, offset=4),
    Case("round_bits", POLY, 16, 16, offset=-65535),
    Case("round_bits", POLY, 1, 1),
    *(
        case
        for (sable, k), (matrix, noise, b, s, c) in SABER.items()
        for encryption in [(u8(matrix), u8(b), u8(32), u8(noise), k)]
        for case in (
            Case("saber_keygen", u8(matrix), u8(noise), k, sable=sable),
            Case("saber_encrypt", *encryption, sable=sable),
            Case("saber_reencrypt", u8(c), u8(32), u8(32), *encryption, sable=sable),
            Case("saber_decrypt", u8(s), u8(c), k, sable=sable),
        )
    ),
    *(Case("gf2_mul", u8((n + 7) // 8), u8((n + 7) // 8), n) for n in (131, 1, 2600)),
    *(Case("gf2_mul_add", u8(21), u8(21), u8(size), 163) for size in (21, 0, 9)),
    *(Case("spare_bits_clear", u8(size), n) for size, n in ((6, 15), (0, 3), (2, 16), (70, 15))),
    *(Case("sample_weight", u8(4 * w), n, w) for n, w in ((600, 33), (1, 1), (65536, 160))),
    *(Case("sample_weight_pair", u8(32), n, w) for n, w in ((600, 33), (1, 1), (60001, 160))),
    Case("sample_weight_pair", u8(32), 99, 5, suffix=1),
    *(
        Case(op, u8(k + 2 * errors * (op == "rs_decode")), errors, **field)
        for op in ("rs_encode", "rs_decode")
        for k, errors, field in (
            (16, 15, {}),
            (1, 1, {}),
            (17, 2, {"modulus": 0x11D, "alpha": 2}),
            (32, 31, {}),
        )
    ),
    Case("rm_encode", u8(18), u8(18 * 48), 3),
    Case("rm_encode", u8(1), u8(240), 15, flip=127),
    Case("rm_decode", u8(18 * 48), 3),
    Case("rm_decode", u8(2 * 240), 15, flip=0),
    Case("rm_decode", u8(5 * 32), 2, flip=127),
    Case("sample_error", u8(32), 600, 33),
    *(Case("sample_error", u8(32), n, w) for n, w in ((1, 1), (256, 31), (65535, 160))),
    Case("fixed_weight", u8(3, 4 * 33), 600, 33),
    Case("fixed_weight", u8(1, 2 * 5), 16, 5),
    Case("syndrome", u8(70, 13), u8(22), 99, systematic=True),
    Case("syndrome", u8(1, 1), u8(1), 1),
    Case("syndrome", u8(128, 132), u8(132), 1056),
    Case("syndrome", u8(3, 1001), u8(1002), 8007, systematic=True),
    *(Case("gf2_transpose", u8(h, (w + 7) // 8), w) for h, w in ((70, 43), (1, 1), (64, 96))),
    *(
        Case("gf2_inverse", u8(h, (w + 7) // 8), w)
        for h, w in ((43, 75), (1, 1), (32, 64), (64, 64))
    ),
    Case("benes", u8(128), u8(19 * 64), 10),
    Case("benes", u8(96), u8(23 * 256), 12, count=763, inverse=True),
    Case("benes", u8(1024), u8(25 * 512), 13, length=870),
    Case("argsort", u8(4 << 10), 10),
    Case("control_bits", Permutation(torch.uint8, (2 << 10,)), 10),
    Case("swap_pivots", u8(128), u8(8)),
    *(Case("additive_fft", u8(2 * k), m) for m, k in ((12, 128), (13, 255))),
    *(Case("additive_fft_transposed", u8(m, 2**m // 8), m, k) for m, k in ((12, 5), (13, 256))),
    *(
        Case(op, u8(2 * t), m)
        for op in ("goppa_weights", "find_roots")
        for m, t in ((12, 64), (13, 1))
    ),
    Case("goppa_syndrome", u8(12, 512), u8(512), 12, 64),
    *(Case("berlekamp_massey", u8(4 * t), m) for m, t in ((12, 33), (12, 1), (13, 96), (13, 119))),
    Case("select_if_decoded", u8(70), u8(38), u8(38), u8(70), 560),
    Case("select_if_decoded", u8(1), u8(0), u8(0), u8(1), 4),
    Case("power_terms", u8(2 * 5), 12, 0b10010, 2),
    Case("power_terms", u8(2 * 35), 13, 2**31, 8191),
    *(Case("parity_checks", u8(2 * t), u8(2 * n), m) for m, t, n in ((12, 3, 70), (13, 1, 1))),
    Case("matmul_mod", i8(4, 70), i32(70, 9), 65537),
    Case("matmul_mod", i8(1, 1), i32(1, 1), 2),
    Case("matmul_mod", i8(35, 264), i32(66, 264), 3329, transposed=True),
    Case("matmul_mod", i8(257, 3), i32(3, 9), 65536),
    *(Case("matmul_mod", i8(2, 72), i32(72, 72), 256, transposed=t) for t in (False, True)),
    Case("matmul_mod", i8(136, 144), i32(144, 68), 2**15),
    Case("matmul_mod", i8(128, 80), i32(80, 8), 2**16),
    Case("matmul_mod", i8(2, 1100), i32(1100, 9), 65537),
    Case("matmul_mod", i8(17, 2050), i32(2, 2050), 65537, transposed=True),
    Case("expand_matmul", i8(3, 64), u8(32), 65537),
    Case("expand_matmul", i8(1, 128), u8(32), 3329, transposed=True),
    *(
        Case("expand_matmul", i8(lines, n), u8(16), q, generator=generator, transposed=transposed)
        for generator, lines, n, q in (("frodo_shake", 9, 136, 2**15), ("frodo_aes", 2, 72, 2**16))
        for transposed in (False, True)
    ),
    Case("frodo_matrix", u8(16), 88, "frodo_shake"),
    Case("frodo_matrix", u8(16), 8, "frodo_aes"),
    Case("frodo_start", u8(32), 0x96, 24, 128),
    Case("frodo_start", u8(134), 0, 17, 256),
    *(  # At n = 17 or 21, S' ends with a block. In the last two, so does k or the padding.
        Case(
            "frodo_finish",
            u8(200),
            i32(8 * n),
            i32(64),
            u8(8 * b),
            u8(salt),
            u8(k),
            table,
            d,
            shake,
        )
        for n, b, salt, k, table, d, shake in (
            (24, 2, 32, 16, [4643, 13363, 20579], 15, 128),
            (17, 3, 48, 24, [0, 32767], 16, 256),
            (21, 4, 64, 64, [9], 4, 128),
            (1, 0, 0, 1, [], 15, 256),
            (9, 1, 0, 17, [20000], 7, 256),
            (9, 1, 0, 16, [20000], 7, 256),
        )
    ),
    Case("sample_table", u8(2 * 70), [4643, 13363, 20579, 32767], 2),
    Case("sample_table", u8(4 * 67), [0, 2**30, 2**31 - 2], 4),
    Case("sample_table", u8(2 * 272), [0, 4643, 20579, 32766, 32767], 2),
    Case("sample_table", u8(4 * 264), [0, 2**30, 2**31 - 2], 4),
    Case("sample_table", u8(2 * 5), [9], 2, as_bytes=True),
    Case("sample_table", u8(0), [], 4),
    *(
        Case("pack_noisy", i32(24), i8(24), u8(3 * b), q)
        for b, q in ((3, 65537), (0, 2), (1, 3329), (4, 65536))
    ),
    Case("pack_noisy", i32(264), i8(264), u8(0), 12289),
    *(
        Case(op, u8(size), q)
        for op in ("unpack_residues", "residues_in_range")
        for size, q in ((34, 65537), (12, 4000), (0, 3), (300, 2))
    ),
    Case("lwe_decrypt", u8(2 * 40), u8(16 * 5 * 17), u8(2 * 17), 65537, 40, 1),
    *(
        Case("lwe_decrypt", u8(2 * 72 * k), u8(8 // k * 9 * 12), u8(12), 3329, 72, 2)
        for k in (2, 4)
    ),
    Case("lwe_decrypt", u8(2 * 8 * 8), u8(2 * 15), u8(2 * 15), 2**15, 8, 3),
]

BY_OP = {op: [case for case in CASES if case.op == op] for op in dict.fromkeys(c.op for c in CASES)}
