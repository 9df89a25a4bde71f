"""A prepared key serves wherever its key does, with the same results and none of the key's work."""

import copy
import io
import pickle
from unittest import mock

import pytest
import torch
from torch.utils._pytree import tree_map

import torchpqc
from torchpqc import InvalidInputError, ops

from ..support.backends import REAL
from ..support.facts import FACTS
from ..support.layouts import LAYOUTS
from ..support.schemes import (
    SMALLEST,
    budget_for,
    distinct,
    every_family,
    every_scheme,
    exchange,
    has_hazmat,
    on_backends,
    work_done,
)


def prepared(kem, x):
    return kem.prepare_public_key(x.public_key), kem.prepare_secret_key(x.secret_key)


def serves(kem, x, pk, sk, **options):
    sent = kem.encapsulate_from_seed(pk, x.seed, **options)
    received = kem.decapsulate(sk, x.ciphertext, **options)
    return all(map(torch.equal, (*sent, received), (*x[4:], x.shared_secret)))


@every_scheme
@pytest.mark.parametrize("chunk", [2, 1000])
def test_the_results_are_those_of_the_key(kem, device, chunk):
    x = exchange(kem, 3, device=device)
    rejected = x.ciphertext.clone()
    rejected[:, 0] ^= 1
    with budget_for(chunk):
        pk, sk = prepared(kem, x)
        assert serves(kem, x, pk, sk)
        assert serves(kem, x, pk, sk, check=False)
        ss, ct = kem.encapsulate(pk[1:, None], batch=3)
        assert torch.equal(kem.decapsulate(sk[1:, None], ct), ss)
        expected = kem.decapsulate(x.secret_key[0], rejected, check=False)
        assert torch.equal(kem.decapsulate(sk[0], rejected, check=False), expected)
    assert distinct(ss)
    assert torch.equal(kem.decapsulate(x.secret_key[1:, None], ct), ss)
    assert kem.check_public_key(pk).tolist() == kem.check_secret_key(sk).tolist() == [True] * 3
    if has_hazmat(kem):
        inner = x.ciphertext[:, : kem.hazmat.ciphertext_bytes]
        assert torch.equal(kem.hazmat.decrypt(sk, inner), kem.hazmat.decrypt(x.secret_key, inner))


@on_backends(REAL, on_gpu=SMALLEST, on_slow=[])
def test_a_key_that_one_method_prepared_serves_another(backend, kem):
    x = exchange(kem, 2, device=backend.device)
    own = prepared(kem, x)
    with ops.use_method("native"):
        usual = prepared(kem, x)
        assert serves(kem, x, *own)
    assert serves(kem, x, *usual)


@every_family
def test_keys_in_any_layout_and_empty_batches_can_be_prepared(kem, device):
    x = exchange(kem, 2, 2, device=device)
    for lay in LAYOUTS.values():
        assert serves(kem, x, *prepared(kem, x._make(map(lay, x))))
    none = x._make(tensor[:0] for tensor in x)
    assert serves(kem, none, *prepared(kem, none))
    assert serves(kem, x, *prepared(kem, x._replace(public_key=prepared(kem, x)[0])))


@every_family
def test_no_work_is_left_that_depends_on_the_key_alone(kem):
    x = exchange(kem)
    pk, sk = prepared(kem, x)

    def work(rows):
        return work_done(lambda: kem.decapsulate(sk, kem.encapsulate(pk, batch=rows).ciphertext))

    assert work(3) == {kernel: 3 * amount for kernel, amount in work(1).items()}


@every_family
def test_keys_are_checked_once_and_ciphertexts_always(kem, device):
    for field, spoil in FACTS[kem.name].spoilers.items():
        x = exchange(kem, 3, device=device)
        spoil(getattr(x, field)[1])
        with pytest.raises(InvalidInputError, match="1 of 3 rows") as caught:
            serves(kem, x, *prepared(kem, x))
        assert (caught.value.argument, caught.value.rows) == (field, [1])
        assert ("check=False" in str(caught.value)) == (field == "ciphertext")


def test_it_holds_its_own_copy_until_it_is_zeroed(kem, device):
    x = exchange(kem, 2, device=device)
    with torch.inference_mode():
        pk, sk = prepared(kem, x)
    x.secret_key.zero_()
    assert serves(kem, x, pk, sk)
    with pytest.raises(ValueError, match="got a view of it"):
        (view := sk[0]).zero_()
    sk.zero_()
    assert not sk._rows.any()
    for use in (
        lambda: kem.decapsulate(sk, x.ciphertext, check=False),
        lambda: kem.decapsulate(view, x.ciphertext),
        lambda: kem.check_secret_key(sk),
        lambda: kem.hazmat.decrypt(sk, x.ciphertext),
        lambda: torchpqc.stream(kem.decapsulate, sk, x.ciphertext.cpu()),
        lambda: sk[0],
    ):
        with pytest.raises(ValueError, match="secret_key: this prepared key has been zeroed"):
            use()
    assert repr(view) == "PreparedKey(<secret_key [] of ML-KEM-768, zeroed>)"


def test_no_alias_outlives_zeroing(kem):
    pk = kem.prepare_public_key(exchange(kem, 2).public_key)
    aliases = tree_map(lambda rows: rows.to("cpu"), pk), torch.vmap(lambda key: key[None])(pk)
    pk.zero_()
    for alias in aliases:
        with pytest.raises(ValueError, match="has been zeroed"):
            kem.encapsulate(alias)


def test_no_compiler_drops_the_wipe_of_a_key_that_it_saw_made(kem):
    x, made, zeros = exchange(kem, 2), [], torch.zeros

    class Once(torch.nn.Module):
        def forward(self, secret_key, ciphertext):
            key = kem.prepare_secret_key(secret_key)
            secrets = kem.decapsulate(key, ciphertext)
            key.zero_()
            return secrets

    torch.compiler.reset()
    compiled = torch.compile(Once(), backend="aot_eager")
    compiled(x.secret_key, x.ciphertext)
    with mock.patch.object(torch, "zeros", lambda *a, **k: made.append(zeros(*a, **k)) or made[-1]):
        assert torch.equal(compiled(x.secret_key, x.ciphertext), x.shared_secret)
    assert [bool(rows.any()) for rows in made] == [False]
    with pytest.raises(RuntimeError, match="could drop zero_"):
        torch.export.export(Once(), (x.secret_key, x.ciphertext), strict=False)


def test_it_knows_its_scheme_kind_and_device(kem):
    x = exchange(kem, 2)
    pk, sk = prepared(kem, x)
    assert (sk.scheme, sk.kind, sk.device, sk.batch) == (kem.name, "secret_key", x[0].device, (2,))
    assert sk.nbytes > x.secret_key.nbytes
    assert repr(sk) == "PreparedKey(<secret_key [2] of ML-KEM-768, on cpu>)"
    for error, message, call in [
        (
            ValueError,
            "of Kyber768, got a prepared public key of ML-KEM-768",
            lambda: torchpqc.kem("Kyber768").encapsulate(pk),
        ),
        (
            ValueError,
            "expected a public key .* got a prepared secret key",
            lambda: kem.encapsulate(sk),
        ),
        (TypeError, "ciphertext: .* serves only as the key", lambda: kem.decapsulate(sk, pk)),
        (TypeError, "seed: .* serves only as the key", lambda: kem.keygen_from_seed(sk)),
        (
            ValueError,
            "on cpu, like secret_key, got one on meta",
            lambda: kem.decapsulate(sk, x.ciphertext.to("meta")),
        ),
        (ValueError, r"broadcasts with \[3\]", lambda: kem.encapsulate(pk, batch=3)),
        (TypeError, "would copy the keys", lambda: sk[torch.tensor([0])]),
        (IndexError, r"index: .* within the batch \[2\]", lambda: sk[0, 0]),
        (TypeError, "cannot be pickled", lambda: pickle.dumps(sk)),
        (TypeError, "cannot be pickled", lambda: copy.deepcopy(sk)),
        (TypeError, "cannot be pickled", lambda: torch.save(pk, io.BytesIO())),
    ]:
        with pytest.raises(error, match=message):
            call()


@every_family
def test_prepared_keys_work_under_torch_compile_until_zeroed(kem, device):
    torch.compiler.reset()
    x = exchange(kem, 3, device=device)
    pk, sk = prepared(kem, x)

    @torch.compile(backend="aot_eager", fullgraph=True)
    def round_trips(sk, secret_key):
        ss, ct = kem.encapsulate(pk[:, None], batch=2)
        inside = kem.prepare_secret_key(secret_key)
        return ss, kem.decapsulate(sk[:, None], ct), kem.decapsulate(inside[:, None], ct)

    runs = [round_trips(sk, x.secret_key) for _ in range(2)]
    assert all(torch.equal(ss, a) and torch.equal(ss, b) for ss, a, b in runs)
    assert distinct(*(run[0] for run in runs))
    sk.zero_()
    with pytest.raises(Exception, match="has been zeroed"):
        round_trips(sk, x.secret_key)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_relies_on_the_key_alone(kem, strict):
    x = exchange(kem, 3)

    class Receiver(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.key = kem.prepare_secret_key(x.secret_key)

        def forward(self, secret_key, ct):
            return kem.decapsulate(self.key, ct), kem.decapsulate(
                kem.prepare_secret_key(secret_key), ct
            )

    exported = torch.export.export(Receiver(), (x.secret_key, x.ciphertext), strict=strict)
    assert "_prepared" not in str(exported.graph)
    torch.export.save(exported, file := io.BytesIO())
    results = torch.export.load(io.BytesIO(file.getvalue())).module()(x.secret_key, x.ciphertext)
    assert [torch.equal(result, x.shared_secret) for result in results] == [True, True]


def test_prepared_keys_work_with_vmap_and_meta_tensors(kem, device):
    x = exchange(kem, 3, device=device)
    sk = torch.vmap(kem.prepare_secret_key)(x.secret_key)
    assert torch.equal(torch.vmap(kem.decapsulate)(sk, x.ciphertext), x.shared_secret)
    pk = kem.prepare_public_key(x.public_key[0])
    assert distinct(torch.vmap(lambda _: kem.encapsulate(pk)[0], randomness="different")(x.seed))
    outline = kem.prepare_secret_key(x.secret_key.to("meta"))
    assert outline.nbytes == sk.nbytes
    assert kem.decapsulate(outline, x.ciphertext.to("meta")).shape == (3, 32)


@every_family
@pytest.mark.parametrize("on_device", [False, True])
def test_stream_takes_prepared_keys(kem, device, on_device):
    x = exchange(kem, 3)
    pk, sk = prepared(kem, exchange(kem, 3, device=device if on_device else "cpu"))
    ss, ct = torchpqc.stream(kem.encapsulate, pk[:, None], batch=2, device=device)
    assert torch.equal(torchpqc.stream(kem.decapsulate, sk[:, None], ct, device=device), ss)
    assert torch.equal(kem.decapsulate(x.secret_key[:, None], ct), ss)


@pytest.mark.cuda
@every_scheme
def test_a_cuda_graph_takes_keys_that_were_prepared_before_its_capture(kem):
    x = exchange(kem, 3, device="cuda")
    pk, sk = prepared(kem, x)
    seed = torch.zeros_like(x.seed)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        ss, ct = kem.encapsulate_from_seed(pk, seed)
        received = kem.decapsulate(sk, ct, check="ciphertext" not in FACTS[kem.name].spoilers)
        with pytest.raises(RuntimeError, match="encapsulate draws"):
            kem.encapsulate(pk)
        if "public_key" in FACTS[kem.name].spoilers:
            with pytest.raises(RuntimeError, match="Prepare it before the capture"):
                kem.prepare_public_key(x.public_key)
    seed.copy_(x.seed)
    graph.replay()
    assert [torch.equal(secret, x.shared_secret) for secret in (ss, received)] == [True, True]
