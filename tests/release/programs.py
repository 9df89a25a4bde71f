"""Exports a program that takes a batch of seeds."""

import torch


def seeds(rows=2):
    """For key generation and for encapsulation."""
    return (torch.arange(rows * size).view(rows, size).to(torch.uint8) for size in (64, 32))


def export(program, path):
    batch = {0: torch.export.Dim("rows")}
    exported = torch.export.export(program, tuple(seeds()), dynamic_shapes=(batch, batch))
    for node in exported.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds the paths of this checkout.
    torch.export.save(exported, path)
