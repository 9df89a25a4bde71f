"""An interrupt, a signal's handler or a fork in the middle of a call finds no state to spoil."""

import functools
import itertools
import signal
import subprocess
import sys
import weakref
from unittest import mock

import pytest
import torch
from torch.utils._pytree import tree_leaves

import torchpqc
from torchpqc import keyfiles, ops, to_bytes
from torchpqc._engine import chunks, plans
from torchpqc._runtime.scratch import Scratch
from torchpqc.streaming import host, staging

from ..support.interrupts import at_point, interrupt
from ..support.layouts import offset, spread
from ..support.memory import allocations, holding_secrets, public_words
from ..support.schemes import RETRYING, budget_for, exchange, seeded


def calls():
    """Each gives a call whose results are no secret to look for, and a key whose words may stay."""
    kem = torchpqc.kem("ML-KEM-512")
    x, rows = exchange(kem, 3), seeded((2, 16), 2)
    matrix, ct = seeded((32,), 4), offset(x.ciphertext)
    seed = exchange(torchpqc.kem(RETRYING), 2).keygen_seed
    return {
        "decapsulate": lambda: kem.decapsulate(x.secret_key, ct),
        "prepare": lambda: kem.prepare_secret_key(x.secret_key),
        "composed op": lambda: ops.fused.kpke_decrypt(
            x.secret_key[:, :768], ct, 2, method="composed"
        ),
        "staged op": lambda: ops.concat(rows.flatten(-2)[:, ::2], out=spread(x.seed[:2, :16])),
        "work area": lambda: ops.gf2_inverse(matrix, 32),
        "fill": lambda: torchpqc.fill_random_(spread(x.seed)),
        "retries": lambda: torchpqc.kem(RETRYING).keygen_from_seed(seed),
    }, public_words(kem, x.public_key)


@pytest.mark.parametrize(
    "name", ["decapsulate", "prepare", "composed op", "staged op", "work area", "fill", "retries"]
)
@pytest.mark.parametrize("chunk", [2, 1000], ids=["in chunks", "whole"])
def test_no_interrupt_skips_a_wipe(name, chunk):
    found, public = calls()
    with budget_for(chunk):
        found[name]()
        with allocations() as kept:
            results = found[name]()
        # Results come first. The caller of an op that is interrupted may lose them unwiped.
        count = (
            len(results)
            if isinstance(results, tuple)
            else int(name in ("decapsulate", "composed op"))
        )
        assert len(kept) > count
        for point in itertools.count(0, 41 if name == "retries" else 1):
            with allocations() as kept:
                reached = at_point(point, interrupt, found[name])
            assert not holding_secrets(kept[count:], public), point
            if not reached:
                break
    assert point > 20


def streamed(name):
    """The method that a user streams, the one that `stream` calls for a piece, and the inputs."""
    kem = torchpqc.kem("ML-KEM-512")
    suite, x = torchpqc.hpke.Suite(kem, "HKDF-SHA256", "ChaCha20-Poly1305"), exchange(kem, 2)
    message = suite.seal(x.public_key, seeded((2,), 16))
    return {
        "decapsulate": (kem, "decapsulate", (x.secret_key, x.ciphertext)),
        "encapsulate": (kem, "encapsulate", (x.public_key,)),
        "open": (suite, "try_open", (x.secret_key, message)),
        "send_export": (suite, "send_export", (x.public_key, b"context", 32)),
    }[name]


@pytest.mark.parametrize("name", ["decapsulate", "encapsulate", "open", "send_export"])
def test_no_interrupt_skips_a_wipe_of_stream(name, monkeypatch):
    """Its buffers and outputs count, and a piece's results once the method has returned them."""
    owner, inner, inputs = streamed(name)
    held = []

    def keeping(function):
        """No interrupt comes inside the function, and its results are held."""

        @functools.wraps(function)
        def call(*args, **kwargs):
            profile = sys.getprofile()
            sys.setprofile(None)
            results = function(*args, **kwargs)
            held.extend(t for t in tree_leaves(results) if t.dtype == torch.uint8 and not t.is_meta)
            sys.setprofile(profile)
            return results

        return call

    monkeypatch.setattr(type(owner), inner, keeping(getattr(type(owner), inner)))
    monkeypatch.setattr(torch.Tensor, "new_empty", keeping(torch.Tensor.new_zeros))
    outputs = host.outputs
    monkeypatch.setattr(host, "outputs", keeping(lambda *a: [t.zero_() for t in outputs(*a)]))
    monkeypatch.setattr(staging, "piece_bytes", lambda _: 1)

    def call():
        torchpqc.stream(getattr(owner, name), *inputs, device="cpu")

    call()
    for point in itertools.count():
        held.clear()
        reached = at_point(point, interrupt, call)
        if not reached:
            break
        assert not any(map(torch.any, held)), point
    assert point > 200


def test_no_interrupt_skips_the_wipe_of_a_key_files_text(kem, monkeypatch):
    data, held = keyfiles.dump_secret_keys(kem, seed=exchange(kem).keygen_seed), []
    buffer = Scratch.buffer
    monkeypatch.setattr(Scratch, "buffer", lambda *args: held.append(buffer(*args)) or held[-1])
    for point in itertools.count():
        held.clear()
        reached = at_point(point, interrupt, lambda: keyfiles.load_secret_keys(data))
        assert not any(map(any, held)), point
        if not reached:
            break
    assert held


def test_code_in_the_middle_of_a_first_call_is_no_part_of_it(kem):
    x = exchange(kem, 2)
    digest, outcomes = to_bytes(ops.sha3_256(x.seed)), []

    def handler():
        result = ops.sha3_256(x.seed)
        outcomes.append((result, kem.decapsulate(x.secret_key[0], x.ciphertext[0])))

    def call():
        assert torch.equal(kem.decapsulate(x.secret_key, x.ciphertext), x.shared_secret)

    for point in itertools.count(0, 29):
        plans.get.cache_clear()
        if not at_point(point, handler, call):
            break
    assert len(outcomes) > 20
    assert all(to_bytes(a) == digest and torch.equal(b, x.shared_secret[0]) for a, b in outcomes)


def test_an_interrupted_trace_leaves_nothing_open(kem):
    x = exchange(kem, 2)
    for point in itertools.count(0, 13):
        plans.get.cache_clear()
        reached = at_point(point, interrupt, lambda: kem.decapsulate(x.secret_key, x.ciphertext))
        result = weakref.ref(ops.sha3_256(x.seed))
        assert result() is None
        assert torch.equal(kem.decapsulate(x.secret_key, x.ciphertext), x.shared_secret)
        if not reached:
            break
    assert point > 500


def test_a_signal_stops_a_plan_between_its_kernels():
    """The first kernels take far longer than the timer, and the last one writes the secrets."""
    kem = torchpqc.kem("LWE-4096")
    pk = kem.keygen().public_key
    with mock.patch.object(chunks, "run", wraps=chunks.run) as run:
        kem.encapsulate(pk)
    (_, secret, _), *_ = plan_arguments = run.call_args.args[1:]
    secret.zero_()
    before = signal.signal(signal.SIGPROF, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_PROF, 0.01)
        with pytest.raises(KeyboardInterrupt):
            chunks.run(run.call_args.args[0], *plan_arguments)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    assert not secret.any()


FORKING = """
import os, signal, threading, torch, torchpqc
from torchpqc._engine import plans

torch.set_num_threads(1)
kems = [torchpqc.kem(name) for name in ("ML-KEM-512", "FrodoKEM-640-AES")]
keys = [kem.keygen().public_key for kem in kems]


def serve():
    for kem, pk in zip(kems, keys):
        plans.get.cache_clear()
        kem.encapsulate(kem.prepare_public_key(pk), batch=2)


def for_ever():
    while True:
        serve()


for _ in range(3):
    threading.Thread(target=for_ever, daemon=True).start()
for _ in range(40):
    if not (child := os.fork()):
        signal.alarm(60)
        serve()
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""


def test_a_child_that_is_forked_during_other_threads_calls_can_call():
    assert subprocess.run([sys.executable, "-c", FORKING], check=False).returncode == 0
