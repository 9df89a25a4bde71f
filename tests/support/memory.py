"""What a call leaves in the memory that it allocated."""

import contextlib
from unittest import mock

import torch

from .schemes import budget_for, seeded


@contextlib.contextmanager
def allocations():
    """Keeps hold of every tensor that torch.empty gives inside, and first fills it with ones."""
    kept, empty = [], torch.empty

    def keeping(*args, **kwargs):
        kept.append(empty(*args, **kwargs).fill_(1))
        return kept[-1]

    with mock.patch.object(torch, "empty", keeping):
        yield kept


def words(tensors):
    """Every eight bytes that are more than zeros, verdicts and the filling."""
    rows = [tensor.view(torch.uint8).reshape(-1).cpu() for tensor in tensors if tensor.dim()]
    groups = torch.cat([torch.zeros(8, dtype=torch.uint8), *(r[: len(r) // 8 * 8] for r in rows)])
    groups = groups.view(-1, 8)
    return groups[(groups > 1).any(-1)].view(torch.int64).view(-1)


def public_words(kem, public_keys):
    """What anyone who has these keys finds in the scratch of an encapsulation."""
    seed = seeded(public_keys.shape[:-1], kem.encapsulation_seed_bytes, public_keys.device, "other")
    with allocations() as kept, budget_for(len(public_keys)):
        results = kem.encapsulate_from_seed(public_keys, seed, check=False)
    return words(tensor for tensor in kept if not any(tensor is result for result in results))


def holding_secrets(tensors, public=None):
    """The addresses of those with words that are not public."""
    public = words([]) if public is None else public
    return {t.data_ptr() for t in tensors if not torch.isin(words([t]), public).all()}
