"""Batch shapes, and the ways in which a tensor can lie in memory."""

import torch
from hypothesis import strategies as st

batches = st.one_of(
    st.lists(st.integers(1, 3), max_size=3).map(tuple),
    st.sampled_from([(0,), (2, 0), (0, 1, 2), (9,), (17,), (2, 2, 2, 2)]),
)


def broadcastable(batch):
    """Shapes that broadcast to the batch."""
    ones = st.tuples(*(st.sampled_from([size, size, 1]) for size in batch))
    return st.tuples(ones, st.integers(0, 3 * len(batch))).map(
        lambda drawn: drawn[0][drawn[1] :] if drawn[1] <= len(batch) else drawn[0]
    )


def offset(tensor, elements=1):
    return tensor.new_zeros(tensor.numel() + elements)[elements:].view(tensor.shape).copy_(tensor)


def padded(tensor, elements):
    if tensor.dim() == 0:
        return tensor
    wide = tensor.new_zeros(*tensor.shape[:-1], tensor.shape[-1] + elements)
    return wide[..., elements:].copy_(tensor)


def spread(tensor):
    return torch.stack([tensor, tensor], -1)[..., 0]


def every_other_row(tensor):
    return torch.stack([tensor, tensor], 1)[:, 0] if tensor.dim() else tensor


def reversed_dims(tensor):
    order = list(reversed(range(tensor.dim())))
    return tensor.permute(order).contiguous().permute(order)


def swapped_batch(tensor):
    return tensor.transpose(0, 1).contiguous().transpose(0, 1) if tensor.dim() > 2 else tensor


LAYOUTS = {
    "dense": torch.clone,
    "odd offset": offset,
    "offset by 8": lambda tensor: offset(tensor, 8),
    "odd row stride": lambda tensor: padded(tensor, 3),
    "aligned slice": lambda tensor: padded(tensor, 32),
    "spread": spread,
    "every other row": every_other_row,
    "reversed dims": reversed_dims,
    "swapped batch": swapped_batch,
}


def laid_out(data, tensor, expand_to=None):
    """The same values in a drawn layout, perhaps expanded to a larger shape."""
    tensor = LAYOUTS[data.draw(st.sampled_from(list(LAYOUTS)), label="layout")](tensor)
    if expand_to is not None and data.draw(st.booleans(), label="expanded"):
        return tensor.expand(expand_to)
    return tensor
