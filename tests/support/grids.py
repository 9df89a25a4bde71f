"""Calls that take each loop over a grid, or over a warp's queue of rows, past its first pass."""

from typing import NamedTuple

from torchpqc import ops

from .cases import BY_OP, Case, i8, i32, u8
from .host import FORWARD, Gpu

TINY = Gpu(tiny=True)


class Loop(NamedTuple):
    case: Case
    batches: list  # One for each operand. Rows share an operand along a dimension of 1.
    gpu: Gpu = TINY

    def run(self, host):
        """Returns the results in that host, and those of the CPU kernel."""
        pairs = enumerate(zip(self.case.rows, self.batches, strict=True))
        inputs = [row.random(batch, seed) for seed, (row, batch) in pairs]
        with host.serving(self.gpu), ops.use_method("thread"):  # As a large batch would choose.
            emulated = self.case.results(*inputs)
        return emulated, self.case.results(*inputs)


# By the file that has the loop.
LOOPS = {
    "residues/cuda.cu": [
        Loop(Case("pack_noisy", i32(264), i8(264), u8(0), 12289), [(2,)] * 3),
        Loop(Case("sample_table", u8(2 * 272), [0, 4643, 20579], 2), [(2,)]),
        Loop(Case("unpack_residues", u8(40 * 12), 3329), [(2,)]),
    ],
    "modular/cuda.cu": [
        Loop(Case("mul_mod", i32(300), i32(300), 12289), [(2,), (1,)]),
        Loop(Case("pack_mod", i32(264), 12289, 3), [(2,)]),
        Loop(Case("sample_binomial_mod", u8(66), 12289, 1), [(2,)]),
    ],
    "kpke/noise.cuh": [  # Blocks that are full and then one that is not, or two smaller ones.
        Loop(case, [(rows,)] * len(case.rows))
        for op in ("kpke_keygen", "kpke_encrypt", "kpke_reencrypt")
        for case, rows in zip([*BY_OP[op], BY_OP[op][1]], (65, 43, 33, 13), strict=True)
    ],
    "kpke/blocks.cuh": [Loop(BY_OP["kpke_decrypt"][0], [(rows,)] * 2) for rows in (65, 13)],
    # The unrolled loops of HQC-1's own kernel, in a block that is full and one that is not.
    "gf2/cuda.cu": [Loop(Case("gf2_mul_add", u8(2209), u8(2209), u8(2208), 17669), [(3,)] * 3)],
    "matrix/syndrome.cuh": [
        Loop(Case("syndrome", u8(5, 130), u8(130), 1040), [(3, 1), (3, 400)]),
        Loop(Case("syndrome", u8(3, 1001), u8(1001), 8007), [(1,), (260,)]),
    ],
    "products/resident.cuh": [
        Loop(Case("matmul_mod", i8(8, 144), i32(144, 8), 2**15), [(3, 40), (3, 1)])
    ],
    "products/rows.cuh": [
        Loop(Case("frodo_matrix", u8(16), 136, "frodo_shake"), [(1,)]),
        Loop(
            Case(
                "expand_matmul", i8(2, 136), u8(16), 2**15, generator="frodo_aes", transposed=True
            ),
            [(1,), (1,)],
        ),
    ],
    "products/tiles.cuh": [
        Loop(Case("matmul_mod", i8(520, 3), i32(3, 9), 65537), [(3,), (3,)]),
        Loop(Case("matmul_mod", i8(17, 1100), i32(1100, 9), 65537), [(1,), (1,)], FORWARD),
    ],
    # One polynomial in 120 needs a fourth block, and this batch has two of those in one warp.
    "sample/cuda.cu": [Loop(Case("sample_uniform", u8(32), 1), [(160,)])],
    "weight/cuda.cu": [
        Loop(Case("sample_error", u8(32), 16, 8), [(70,)]),  # Most attempts at these fail.
        Loop(Case("sample_weight", u8(4 * 33), 600, 33), [(35,)]),
        Loop(Case("sample_weight_pair", u8(32), 99, 5), [(35,)]),
    ],
}
