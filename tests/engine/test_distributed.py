"""KEMs on DTensors. Starting ranks is slow, so one launch runs all of support/ranks.py."""

import os
import socket
import subprocess
import sys

import pytest

from native_build import ROOT

GPU = pytest.param("cuda", 1, marks=pytest.mark.cuda)


def torchrun(device, ranks, *program):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "PYTHONPATH": path}
    if device == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    done = subprocess.run([*command, *program], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("device", "ranks"), [("cpu", 2), pytest.param("cpu", 4, marks=pytest.mark.slow), GPU]
)
def test_every_scenario_passes_on_every_rank(device, ranks):
    output = torchrun(device, ranks, "-m", "tests.support.ranks", device)
    assert all(f"rank {rank} passed" in output for rank in range(ranks))


@pytest.mark.parametrize(("device", "ranks"), [("cpu", 2), GPU])
def test_the_example(device, ranks):
    output = torchrun(device, ranks, "examples/torchrun_job.py")
    assert f"1001 of 1001 exchanges agree, in a job of size {ranks}" in output


def test_plain_tensors_load_nothing_for_dtensors_or_compilers():
    program = (
        "import sys, torch; before = set(sys.modules); import torchpqc\n"
        "kem = torchpqc.kem('ML-KEM-768')\n"
        "torchpqc.to_bytes(kem.encapsulate(kem.keygen(2).public_key).ciphertext)\n"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert "torchpqc" in loaded
    assert [name for name in loaded if "distributed" in name or "_dynamo" in name] == []
