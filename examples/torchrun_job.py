"""Key exchanges sharded over ranks. No secret leaves the rank that made it.

Run it with one process for each GPU, or with any number on a machine that has none:

    torchrun --standalone --nproc-per-node 2 examples/torchrun_job.py
"""

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor

import torchpqc

ROWS = 1001  # It need not divide evenly.


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dist.init_process_group("nccl" if device == "cuda" else "gloo")
    mesh = init_device_mesh(device, (dist.get_world_size(),))
    kem = torchpqc.kem("ML-KEM-768")

    pk, sk = kem.keygen(ROWS, device=mesh)  # DTensors: each rank draws its own rows.
    sent, ct = kem.encapsulate(pk)
    received = kem.decapsulate(sk, ct)

    assert isinstance(sent, DTensor)
    assert isinstance(received, DTensor)
    agreed = (sent.to_local() == received.to_local()).all(-1).sum()
    dist.all_reduce(agreed)
    if dist.get_rank() == 0:
        print(f"{int(agreed)} of {ROWS} exchanges agree, in a job of size {mesh.size()}")
    dist.barrier()  # Gloo can abort a process that exits while a collective winds down.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
