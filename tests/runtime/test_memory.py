"""The advice on huge pages covers a whole allocation, and so splits no mapping."""

import mmap
import re
from pathlib import Path

import pytest
import torch

from torchpqc._runtime.memory import with_huge_pages


def mapping_at(address):
    """Its end and its flags."""
    listing = Path("/proc/self/smaps").read_text()
    for start, end, flags in re.findall(r"(?ms)^(\w+)-(\w+) .*?^VmFlags:(.*?)$", listing):
        if int(start, 16) <= address < int(end, 16):
            return int(end, 16), flags.split()
    raise LookupError("the address is not mapped")


@pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="needs huge pages"
)
@pytest.mark.parametrize("size", [2 << 20, (4 << 20) + 1000])
def test_a_large_tensor_lies_in_one_mapping_with_huge_pages(size):
    header = 64  # An allocator keeps its own data in front of the tensor.
    room = mmap.mmap(-1, header + size, mmap.MAP_PRIVATE)
    tensor = with_huge_pages(torch.frombuffer(room, dtype=torch.uint8, offset=header))
    end, flags = mapping_at(tensor.data_ptr() - header)
    assert "hg" in flags
    assert end >= tensor.data_ptr() + size
