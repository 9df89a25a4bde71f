"""Modules that make every call of a KEM, or of the ops, so that one trace covers them all."""

import torch

import torchpqc

from .cases import BY_OP
from .schemes import exchange, has_hazmat, seeded


def inner_results(kem, pk, sk, message, coins):
    if not has_hazmat(kem):
        return []
    inner = kem.hazmat.encrypt(pk, message, coins if kem.hazmat.coins_bytes else None)
    return [inner, kem.hazmat.decrypt(sk, inner)]


class KemProgram(torch.nn.Module):
    """Gives results that its inputs fix, pairs that must agree, and rows that must never repeat."""

    def __init__(self, name):
        super().__init__()
        self.name = name

    def inputs(self, rows, device="cpu"):
        kem = torchpqc.kem(self.name)
        x = exchange(kem, rows, device=device)
        sizes = (kem.hazmat.message_bytes, kem.hazmat.coins_bytes) if has_hazmat(kem) else (0, 0)
        one = exchange(kem, device=device)
        inner = [seeded((rows,), size, device) for size in sizes]
        return x.keygen_seed, x.seed, *inner, one.public_key, one.secret_key

    def forward(self, keygen_seed, seed, message, coins, one_pk, one_sk):
        kem, rows, device = torchpqc.kem(self.name), seed.shape[0], seed.device
        pk, sk = kem.keygen_from_seed(keygen_seed)
        ss, ct = kem.encapsulate_from_seed(pk, seed)
        fixed = [pk, sk, ss, ct, *inner_results(kem, pk, sk, message, coins)]
        fixed += [kem.check_public_key(pk), kem.check_secret_key(sk), kem.check_ciphertext(ct)]

        keys = kem.keygen(rows, device=device)
        each = kem.encapsulate(keys.public_key, check=False)
        many = kem.encapsulate(one_pk, batch=rows)
        pairs = [
            (each.shared_secret, kem.decapsulate(keys.secret_key, each.ciphertext)),
            (many.shared_secret, kem.decapsulate(one_sk, many.ciphertext, check=False)),
        ]
        drawn = [keys.public_key, each.shared_secret, many.shared_secret]
        drawn += [kem.keygen_seed(rows, device=device), kem.keygen_seed(rows, device=device)]
        drawn += [torchpqc.fill_random_(seed.clone()), torchpqc.fill_random_(seed.clone())]
        return fixed, pairs, drawn

    def check(self, inputs, results):
        """Compares with plain calls, and returns the draws."""
        kem, (fixed, pairs, drawn) = torchpqc.kem(self.name), results
        x = exchange(kem, len(inputs[0]), device=inputs[0].device)
        expected = [*x[2:], *inner_results(kem, x.public_key, x.secret_key, *inputs[2:4])]
        assert all(map(torch.equal, fixed, expected))
        assert [ok.tolist() for ok in fixed[-3:]] == [[True] * len(x.seed)] * 3
        assert all(torch.equal(*pair) for pair in pairs)
        return torch.cat([rows[:, :16] for rows in drawn]).cpu()


class OpsProgram(torch.nn.Module):
    """Calls each op on its first case: for new results, or with `out`."""

    def __init__(self, with_out=False):
        super().__init__()
        cases = [cases[0] for cases in BY_OP.values()]
        self.calls = [(case.function, case.params, case.kwargs) for case in cases]
        self.with_out = with_out

    def inputs(self, rows, device="cpu"):
        return ([cases[0].inputs((rows,), device) for cases in BY_OP.values()],)

    def forward(self, operands):
        results = []
        for (op, params, options), tensors in zip(self.calls, operands, strict=True):
            result = op(*tensors, *params, **options)
            several = isinstance(result, tuple)
            if self.with_out:
                out = tuple(map(torch.zeros_like, result)) if several else torch.zeros_like(result)
                op(*tensors, *params, **options, out=out)
                result = out
            results += result if several else [result]
        return results

    def check(self, inputs, results):
        """Compares with plain calls. Ops draw nothing."""
        expected = OpsProgram()(*inputs)
        assert [t.dtype for t in results] == [t.dtype for t in expected]
        assert all(map(torch.equal, results, expected))
        return torch.empty(0, 16, dtype=torch.uint8)
