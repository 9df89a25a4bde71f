"""The copies within host memory write their target, and nothing beside it."""

import pytest
import torch

from torchpqc import _C

from ..support.schemes import seeded


@pytest.mark.parametrize("size", [0, 1, 63, 64, 129, 2**20 + 77])
@pytest.mark.parametrize("start", [0, 1, 48])
def test_a_copy_at_any_alignment(size, start):
    source, room = seeded((), size + 3)[3:], torch.zeros(size + 128, dtype=torch.uint8)
    expected = room.clone()
    expected[start : start + size] = source
    _C.copy_on_host(room[start : start + size], source)
    assert torch.equal(room, expected)


def test_operands_that_do_not_fit_are_refused():
    room, growing = torch.zeros(4, dtype=torch.uint8), bytearray(b"abc")
    for message, function, *args in [
        ("one size", _C.copy_on_host, room, room[:3] + 1),
        ("has gaps", _C.copy_on_host, room[::2], room[:2] + 1),
        ("neither a CPU nor a GPU", _C.copy_on_host, room, room.to("meta")),
        ("do not fill", _C.join_bytes, room, [growing]),
        ("differ in length", _C.join_bytes, room, [b"ab", growing]),
    ]:
        with pytest.raises(ValueError, match=message):
            function(*args)
    assert not room.any()
    growing += b"d"  # It could not grow if a refusal had kept hold of it.
