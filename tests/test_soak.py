"""The checks of the soak pass on a small scale, and planted faults show."""

import ctypes
import random
from unittest import mock

import pytest
import torch

from soak import fuzz, sizes
from soak.__main__ import CHECKS, NEED_GPU, main
from soak.scope import Scope
from torchpqc import KEM, keyfiles
from torchpqc._engine import chunks, plans
from torchpqc._engine.trace import Trace
from torchpqc._runtime import native
from torchpqc.hpke import Suite


def soak(check, device="cpu", scale="0.0001"):
    main([check, "--device", device, "--scale", scale, "--seed", "1", "--scheme", "ML-KEM-512"])


@pytest.mark.parametrize("check", [name for name in CHECKS if name not in ("scaling", "timing")])
def test_a_check_passes(check, device, capsys, monkeypatch):
    monkeypatch.setattr(sizes, "BOUNDARY", 2**22)
    soak(check, device, "0.02" if check in ("calls", "files") else "0.0001")
    expected = "skipped" if check in NEED_GPU and device == "cpu" else "ok"
    assert capsys.readouterr().out.endswith(f" {expected}\n")


def fails(check, capsys, device="cpu", scale="0.0001"):
    with pytest.raises(SystemExit, match="1"):
        soak(check, device, scale)
    return f"FAILED  {check}" in capsys.readouterr().out


def test_one_wrong_secret_shows(capsys, monkeypatch):
    decapsulate = KEM.decapsulate

    def faulty(*args, **kwargs):
        secrets = decapsulate(*args, **kwargs)
        secrets.view(-1)[-1] ^= len(secrets) == 64
        return secrets

    monkeypatch.setattr(KEM, "decapsulate", faulty)
    assert fails("exchanges", capsys)


@pytest.mark.usefixtures("stepwise")
def test_a_back_end_that_differs_shows(capsys, monkeypatch):
    launch = native.launch

    def faulty(kernel, outputs, *rest):
        unusable = launch(kernel, outputs, *rest)
        if kernel == "kpke_reencrypt" and rest[-1] == "portable":
            outputs[0][-1] ^= 1
        return unusable

    monkeypatch.setattr(native, "launch", faulty)
    assert fails("agreement", capsys)


def test_a_forgery_that_opens_shows(capsys, monkeypatch):
    try_open = Suite.try_open

    def faulty(*args, **kwargs):
        (opened := try_open(*args, **kwargs)).ok.fill_(True)
        return opened

    monkeypatch.setattr(Suite, "try_open", faulty)
    assert fails("messages", capsys)


def test_a_leak_shows(capsys, monkeypatch):
    kept, run = [], chunks.run
    monkeypatch.setattr(chunks, "run", lambda *args: kept.append(torch.ones(2**16)) or run(*args))
    assert fails("growth", capsys, scale="0.01")


def test_a_launch_leaks_nothing_and_a_few_bytes_would_show():
    scope, rows = Scope(torch.device("cpu"), [], 1, random.Random()), torch.zeros(1, 32).byte()
    assert sizes.growth_of(scope, [lambda: native.launch("wipe", [rows])]).passed
    malloc = ctypes.CDLL(None).malloc
    assert not sizes.growth_of(scope, [lambda: malloc(16)]).passed


def test_a_write_past_an_operand_shows(capsys, monkeypatch):
    launch = native._launch

    def faulty(kernel, outputs, *rest):
        unusable = launch(kernel, outputs, *rest)
        if (out := outputs[0]).storage_offset():
            out.as_strided((1,), (1,), out.storage_offset() - 1).zero_()
        return unusable

    monkeypatch.setattr(fuzz, "SIZES", {"": fuzz.SIZES["ML-KEM-768"][:1]})
    monkeypatch.setattr(Scope, "kems", lambda *_: [])
    monkeypatch.setattr(native, "_launch", faulty)
    assert fails("calls", capsys, scale="0.1")


@pytest.mark.parametrize("size", [64, 32], ids=["a seed", "a message"])
def test_scratch_that_is_not_wiped_shows(capsys, device, monkeypatch, size):
    empty = Trace.empty

    def careless(trace, shape, dtype, device, public=False):
        return empty(trace, shape, dtype, device, public or shape[-1] == size)

    monkeypatch.setattr(Trace, "empty", careless)
    monkeypatch.setattr(plans, "get", plans.build)
    assert fails("leftovers", capsys, device)


def test_a_check_that_disagrees_with_its_operation_shows(capsys, monkeypatch):
    monkeypatch.setattr(
        KEM, "check_secret_key", lambda _, sk: torch.ones(len(sk), dtype=torch.bool)
    )
    assert fails("random", capsys)


def test_a_loaded_key_that_fails_its_check_shows(capsys, monkeypatch):
    load = keyfiles.load_secret_keys

    def faulty(*args, **kwargs):
        (keys := load(*args, **kwargs)).secret_key[:, -40] ^= 1
        return keys

    monkeypatch.setattr(keyfiles, "load_secret_keys", faulty)
    assert fails("files", capsys, scale="0.1")


def test_a_wrong_key_past_the_boundary_shows(monkeypatch):
    keygen = KEM.keygen_from_seed

    def wrapping(kem, seed):
        return keygen(kem, seed[torch.arange(len(seed)) % 64])

    monkeypatch.setattr(sizes, "BOUNDARY", 2**16)
    assert sizes._is_right_to_the_end(KEM("ML-KEM-512"), 99, torch.device("cpu"))
    monkeypatch.setattr(KEM, "keygen_from_seed", wrapping)
    assert not sizes._is_right_to_the_end(KEM("ML-KEM-512"), 99, torch.device("cpu"))


def test_an_error_of_another_kind_ends_the_run(monkeypatch):
    monkeypatch.setattr(native, "_launch", mock.Mock(side_effect=[0, RuntimeError("ASSERT")] * 9))
    with pytest.raises(RuntimeError, match="ASSERT"):
        soak("calls", scale="0.1")


def test_wrong_arguments_are_refused_with_what_was_expected(capsys):
    for arguments in (["everything"], ["--scale", "0"], ["--scheme", "ML-KEM"]):
        with pytest.raises(SystemExit, match="2"):
            main(arguments)
        assert ": expected " in capsys.readouterr().err
