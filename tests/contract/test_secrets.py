"""Randomness is never repeated, scratch is wiped, and nothing prints a secret."""

import contextlib
import functools
import itertools
import re
import subprocess
import sys
from unittest import mock

import pytest
import torch

import torchpqc
from torchpqc import ops
from torchpqc._engine import plans
from torchpqc._runtime import native

from ..support.facts import FACTS
from ..support.layouts import LAYOUTS, offset
from ..support.memory import allocations, holding_secrets, public_words
from ..support.schemes import (
    QUICK,
    budget_for,
    distinct,
    every_family,
    every_path,
    every_scheme,
    exchange,
    has_hazmat,
    keygen_waits,
)


@every_scheme
def test_every_row_of_every_call_and_chunk_has_its_own_secrets(kem, device):
    keys, secrets = [], []
    pk = exchange(kem, device=device).public_key
    with budget_for(4):
        for _ in range(2):
            torch.manual_seed(0)
            keys.append(kem.keygen((3, 5), device=device).public_key)
            secrets.append(kem.encapsulate(pk, batch=(3, 5)).shared_secret)
    secrets.append(kem.encapsulate(pk.expand(4, 50, -1)).shared_secret)
    assert distinct(*keys)
    assert distinct(*secrets)


def test_keygen_seeds_are_fresh_and_make_keys(kem, device):
    seeds = [kem.keygen_seed((2, 3), device=device) for _ in range(2)]
    assert distinct(*seeds)
    assert kem.keygen_from_seed(seeds[0]).public_key.shape == (2, 3, kem.public_key_bytes)


def test_torchs_generator_is_left_alone(kem, device):
    state = torch.get_rng_state if device == "cpu" else torch.cuda.get_rng_state
    before = state()
    kem.encapsulate(kem.keygen(3, device=device).public_key)
    torchpqc.fill_random_(torch.empty(9, dtype=torch.uint8, device=device))
    assert torch.equal(state(), before)


FORKING = """
import os, sys, torch, torchpqc
torch.set_num_threads(1)
for name in sys.argv[1:]:
    kem = torchpqc.kem(name)
    pk = kem.keygen().public_key
    for _ in range(2):
        child = os.fork()
        drawn = kem.keygen().public_key[:32], kem.encapsulate(pk).shared_secret
        os.write(1, b"".join(torchpqc.to_bytes(row).hex().encode() + b"\\n" for row in drawn))
        if child == 0:
            os._exit(0)
        os.waitpid(child, 0)
"""


def test_forked_workers_draw_their_own():
    command = [sys.executable, "-c", FORKING, *QUICK]
    rows = subprocess.run(command, capture_output=True, check=True).stdout.split()
    assert len(set(rows)) == len(rows) == 8 * len(QUICK)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(32,), (0, 32), (17, 32), (3, 7, 64), (100, 137)], ids=str)
def test_fill_random_writes_every_byte_afresh(device, layout, shape):
    seeds = LAYOUTS[layout](torch.zeros(shape, dtype=torch.uint8, device=device))
    draws = []
    for _ in range(16):
        assert torchpqc.fill_random_(seeds.zero_()) is seeds
        draws.append(seeds.clone())
    assert distinct(*draws)
    assert torch.stack(draws).any(0).all()


def test_fill_random_is_uniform_and_never_repeats(device):
    data = torchpqc.fill_random_(torch.empty(2**20, dtype=torch.uint8, device=device))
    counts = torch.bincount(data.int(), minlength=256).double()
    assert ((counts - 4096) ** 2 / 4096).sum() < 500  # Chi-squared, 255 degrees: 11 sigma.
    assert distinct(data.view(-1, 16))


def test_fill_random_refuses_what_cannot_hold_seeds():
    with pytest.raises(ValueError, match="seeds: expected rows that share no memory"):
        torchpqc.fill_random_(torch.zeros(32, dtype=torch.uint8).expand(4, 32))
    with pytest.raises(TypeError, match="seeds: expected dtype uint8, got float32"):
        torchpqc.fill_random_(torch.zeros(32))


def operations(kem, x):
    seed, _, pk, sk, _, ct = x
    prepared = kem.prepare_secret_key(sk)
    found = [
        lambda: kem.keygen(len(pk), device=pk.device),
        lambda: kem.keygen_from_seed(seed),
        lambda: kem.encapsulate(pk),
        lambda: [kem.decapsulate(sk, ct)],
        lambda: [kem.decapsulate(sk[0], ct)],
        lambda: [kem.decapsulate(prepared, ct)],
        lambda: kem.prepare_secret_key(sk).zero_() or [],
    ]
    if has_hazmat(kem):
        found.append(lambda: [kem.hazmat.decrypt(sk, ct[:, : kem.hazmat.ciphertext_bytes])])
    return found


def left_by(operation, kem, x):
    """The allocations that hold secrets after an operation, other than its results."""
    with allocations() as kept:
        results = operation()
    keys = results[0] if isinstance(results, torchpqc.KeyPair) else x.public_key
    return holding_secrets(kept, public_words(kem, keys)) - {t.data_ptr() for t in results}


@every_scheme
@pytest.mark.parametrize("method", ["native", "composed"])
@pytest.mark.parametrize("chunk", [2, 1000], ids=["in chunks", "whole"])
def test_all_scratch_is_wiped(kem, device, method, chunk):
    x = exchange(kem, 3, device=device)
    x = x._make(map(offset, x))
    with ops.use_method(method), budget_for(chunk):
        assert not any(left_by(operation, kem, x) for operation in operations(kem, x))


@every_family
@pytest.mark.usefixtures("stepwise")
def test_without_the_wipe_that_test_would_fail(kem, monkeypatch):
    x, launch = exchange(kem, 3), native.launch
    monkeypatch.setattr(native, "launch", lambda k, *rest: k != "wipe" and launch(k, *rest))
    assert all(left_by(operation, kem, x) for operation in operations(kem, x)[:6])


@every_path
@pytest.mark.parametrize("chunk", [2, 1000], ids=["in chunks", "whole"])
def test_scratch_and_results_are_wiped_when_a_kernel_fails(kem, device, chunk, monkeypatch):
    monkeypatch.setattr(plans, "get", functools.cache(plans.get_stepwise))
    launch, x = native.launch, exchange(kem, 3, device=device)
    public = public_words(kem, x.public_key)
    for operation in operations(kem, x)[1:]:  # The first makes public keys that nobody learns.
        # Every launch of a whole call, and a few of a longer one.
        for failing in itertools.count(0, 1 if chunk > 3 and not keygen_waits(kem) else 5):
            launches = itertools.count()

            def faulty(kernel, *args, launches=launches, failing=failing):
                if next(launches) == failing:
                    raise KeyboardInterrupt
                return launch(kernel, *args)

            with (
                allocations() as kept,
                budget_for(chunk),
                mock.patch.object(native, "launch", faulty),
                contextlib.suppress(KeyboardInterrupt),
            ):
                operation()
                break
            assert not holding_secrets(kept, public)
        assert failing > 0


@pytest.mark.parametrize("chunk", [1, 1000], ids=["in chunks", "whole"])
def test_results_are_wiped_when_a_check_fails(kem, device, chunk):
    x = exchange(kem, 3, device=device)
    FACTS[kem.name].spoilers["secret_key"](x.secret_key[1])
    with allocations() as kept, budget_for(chunk), pytest.raises(torchpqc.InvalidInputError):
        kem.decapsulate(x.secret_key, x.ciphertext)
    assert kept
    assert not holding_secrets(kept, public_words(kem, x.public_key))


def test_reprs_show_no_bytes(kem):
    keys = kem.keygen(2)
    shown = "KeyPair(public_key=<[2, 1184] on cpu>, secret_key=<[2, 2400] on cpu>)"
    assert repr(keys) == str(keys) == f"{keys}" == shown
    assert re.findall(r"\d+", repr(kem.encapsulate(keys.public_key))) == ["2", "32", "2", "1088"]
