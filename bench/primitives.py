"""The rate of every op by each of its methods, at the sizes of one scheme that uses it."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from harness.cases import NONCE, VERDICTS, Case, Permutation, i8, i16, i32, plain, u8
from torchpqc import ops
from torchpqc._runtime.shapes import as_tuple
from torchpqc.families.frodo import PARAMS

from . import clock
from .options import Options
from .results import Figure

_POLY, _VECTOR, _N, _Q = i16(256), u8(2209), 17669, 2**15
_RING = i32(1024)
_RING_SIZES = 64, 128, 256, 512, 1024, 2048, 4096
_RING_PRIME = 2**31 - 13 * 8192 + 1  # It suits every size. No kernel's time depends on the prime.
_CIPHERS = "chacha20_poly1305", "aes_gcm"
SIZES = {
    "ML-KEM-768": [
        Case("sha3_256", u8(1184)),
        Case("sha3_512", u8(32), u8(32)),
        Case("shake256", u8(32), u8(1088), length=32),
        Case("prf", u8(32), count=7, length=128),
        Case("concat", u8(1184), u8(32), u8(32)),
        Case("equal", u8(32), u8(32)),
        Case("select_if_equal", u8(1088), u8(1088), u8(32), u8(32)),
        *(Case(op, _POLY) for op in ("ntt", "intt")),
        *(Case(op, _POLY, _POLY) for op in ("ntt_mul", "poly_add", "poly_sub")),
        Case("ntt_dot", i16(3, 256), i16(3, 256)),
        *(Case(op, _POLY, 10) for op in ("pack", "compress", "decompress")),
        Case("unpack", u8(320), 10),
        Case("is_reduced", u8(1152)),
        Case("sample_uniform", u8(32), 3),
        Case("sample_binomial", u8(128), 2),
        Case("kpke_keygen", i16(3, 3, 256), u8(32), 3),
        Case("kpke_encrypt", i16(3, 3, 256), u8(1152), u8(32), u8(32), 3),
        Case("kpke_reencrypt", u8(1088), *[u8(32)] * 2, i16(3, 3, 256), u8(1152), *[u8(32)] * 2, 3),
        Case("kpke_decrypt", u8(1152), u8(1088), 3),
    ],
    "NewHope-1024": [
        *(Case(op, _RING, 12289) for op in ("ntt_mod", "intt_mod")),
        *(Case(op, _RING, _RING, 12289) for op in ("polymul_mod", "add_mod", "sub_mod", "mul_mod")),
        Case("pack_mod", _RING, 12289, 14),
        Case("unpack_mod", u8(1792), 12289, 14),
        Case("sample_binomial_mod", u8(2048), 12289, 8),
        Case("sample_uniform_mod", u8(8192), 12289),
    ],
    "X-Wing": [
        Case("x25519", u8(32), u8(32)),
        Case("x25519_base", u8(32)),
        Case("has_large_order", u8(32)),
    ],
    "HPKE": [
        *(Case(op, u8(1024)) for op in ("sha256", "sha384", "sha512")),
        Case("hmac", u8(32), u8(23)),
        Case("hkdf_expand", u8(32), u8(87), length=32),
        *(Case(f"{cipher}_seal", u8(32), NONCE, u8(1024)) for cipher in _CIPHERS),
        *(Case(f"{cipher}_open", u8(32), NONCE, u8(1040)) for cipher in _CIPHERS),
        Case("row_lengths", u8(8), VERDICTS, size=1024),
    ],
    "Saber": [
        Case("shake128", u8(32), length=3744),
        Case("tmvp", i16(3, 3, 256), i16(3, 256), 13),
        Case("add_scaled", _POLY, _POLY, -512),
        Case("round_bits", _POLY, 13, 10, offset=4),
        Case("saber_keygen", u8(3744), u8(768), 3),
        Case("saber_encrypt", u8(3744), u8(960), u8(32), u8(768), 3),
        Case("saber_reencrypt", u8(1088), u8(32), u8(32), u8(3744), u8(960), u8(32), u8(768), 3),
        Case("saber_decrypt", u8(1248), u8(1088), 3),
    ],
    "HQC-1": [
        Case("gf2_mul", _VECTOR, _VECTOR, _N),
        Case("gf2_mul_add", _VECTOR, _VECTOR, _VECTOR, _N),
        Case("spare_bits_clear", _VECTOR, _N),
        Case("sample_weight", u8(4 * 76), _N, 76),
        Case("sample_weight_pair", u8(32), _N, 67),
        Case("rs_encode", u8(16), 15),
        Case("rs_decode", u8(46), 15),
        Case("rm_encode", u8(46), u8(2208), 3),
        Case("rm_decode", u8(2208), 3),
    ],
    "McEliece-348864": [
        Case("sample_error", u8(32), 3488, 64),
        Case("fixed_weight", u8(4, 256), 3488, 64),
        Case("syndrome", u8(768, 340), u8(436), 2720, systematic=True),
        Case("gf2_transpose", u8(768, 340), 2720),
        Case("gf2_inverse", u8(768, 100), 800),
        Case("benes", u8(512), u8(5888), 12),
        Case("argsort", u8(4 << 12), 12),
        Case("control_bits", Permutation(torch.uint8, (2 << 12,)), 12),
        Case("swap_pivots", u8(128), u8(8)),
        *(Case(op, u8(128), 12) for op in ("additive_fft", "goppa_weights", "find_roots")),
        Case("additive_fft_transposed", u8(12, 512), 12, 128),
        Case("goppa_syndrome", u8(12, 512), u8(512), 12, 64),
        Case("berlekamp_massey", u8(256), 12),
        Case("select_if_decoded", u8(436), u8(256), u8(256), u8(436), 64),
        Case("power_terms", u8(128), 12, 0b1010, 2),
        Case("parity_checks", u8(128), u8(2 * 2720), 12),
    ],
    "FrodoKEM-640": [
        Case("matmul_mod", i8(8, 640), i32(640, 8), _Q),
        Case("expand_matmul", i8(8, 640), u8(16), _Q, generator="frodo_shake"),
        Case("frodo_matrix", u8(16), 640, "frodo_shake"),
        Case("frodo_start", u8(32), 0x96, 640, 128),
        Case(
            "frodo_finish",
            u8(200),
            i32(8 * 640),
            i32(64),
            u8(16),
            u8(32),
            u8(16),
            list(PARAMS[0].table),
            15,
            128,
        ),
        Case("sample_table", u8(16 * 640), list(PARAMS[0].table), 2),
        Case("pack_noisy", i32(8 * 640), i8(8 * 640), u8(0), _Q),
        *(Case(op, u8(15 * 640), _Q) for op in ("unpack_residues", "residues_in_range")),
        Case("lwe_decrypt", u8(16 * 640), u8(15 * 640), u8(120), _Q, 640, 2),
    ],
}
_DISTINCT_ROWS = 64
_BYTES = 2**30, 2**22  # That a call reads and writes, on a GPU and on a CPU.
_MAX_ROWS = 2**20, 2**14
_HEAVY = {"control_bits": 2**12, "power_terms": 2**16, "expand_matmul": 2**13}  # For their bytes.


class Operands:
    """Rows for a case, each in its own memory, and the reference's results for the last."""

    def __init__(self, case: Case, device: torch.device) -> None:
        self.case, self.device = case, device
        self._distinct = case.inputs([_DISTINCT_ROWS], device)
        self._expected = case.expected([tensor[-1] for tensor in self._distinct])

    def row_bytes(self) -> int:
        row = [tensor[0] for tensor in self._distinct]
        return sum(tensor.nbytes for tensor in (*row, *self.case.results(*row)))

    def usual_rows(self, options: Options) -> int:
        on_cpu = self.device.type == "cpu"
        fitting = min(_BYTES[on_cpu] // self.row_bytes(), _MAX_ROWS[on_cpu])
        fitting = min(fitting, _HEAVY.get(self.case.op, fitting))
        return options.rows(limit := 1 << fitting.bit_length() - 1, limit)

    def _is_right(self, results: Any) -> bool:
        return bool(plain([result[-1] for result in as_tuple(results)]) == self._expected)

    def rates(
        self, rows: int, methods: Sequence[str], replayed: bool = False
    ) -> Iterator[tuple[str, float]]:
        picked = torch.arange(-rows, 0, device=self.device) % _DISTINCT_ROWS
        inputs: list[Tensor] = [tensor[picked] for tensor in self._distinct]
        for method in methods:
            call = functools.partial(self.case, *inputs, method=method)
            timed = clock.replayed(call) if replayed else call
            yield method, rows / clock.median(timed, self.device, self._is_right)


def rings(options: Options) -> Iterator[Figure]:
    """The transforms of each size, and their rates over that of a copy of the same tensor."""
    device = options.device
    for n in _RING_SIZES:
        rows = options.rows(2**27 // n, 2**22 // n)
        (source,) = Case("ntt_mod", i32(n)).inputs([1], device)
        source = source.repeat(rows, 1)
        copying = rows / clock.median(source.clone, device, source.equal)
        for op, count in (("ntt_mod", 1), ("intt_mod", 1), ("polymul_mod", 2)):
            if not options.wants(op):
                continue
            operands = Operands(Case(op, *[i32(n)] * count, _RING_PRIME), device)
            for method, rate in operands.rates(rows, options.among(ops.methods(device, op))):
                figure = Figure(f"n = {n}, {method}", op, rows, rate, "/s")
                yield figure
                if count == 1:
                    yield figure._replace(case=f"{op} over a copy", value=rate / copying, unit="%")


def every_op(options: Options) -> Iterator[Figure]:
    for scheme, cases in SIZES.items():
        for case in cases:
            methods = options.among(ops.methods(options.device, case.op))
            if not (methods and options.wants(case.op)):
                continue
            operands = Operands(case, options.device)
            rows = operands.usual_rows(options)
            for method, rate in operands.rates(rows, methods):
                yield Figure(f"{case.op}, {scheme}", method, rows, rate, "/s")
