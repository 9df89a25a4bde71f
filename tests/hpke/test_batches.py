"""A suite behaves like a KEM: in any batch, under torch's transforms, in graphs and in `stream`."""

import io
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchpqc
from torchpqc import InvalidInputError
from torchpqc.hpke import Suite
from torchpqc.streaming import staging
from torchpqc.testing import batch_shapes, broadcastable

from ..support.facts import FACTS
from ..support.hpke import BOTH, both_suites, sealed
from ..support.layouts import laid_out
from ..support.schemes import budget_for, distinct, exchange, seeded, work_done
from ..support.tools import needs_jit

X_WING = BOTH[0]


@both_suites
def test_any_batch_layout_and_chunk_size_gives_the_same_messages(suite, device):
    @given(st.data(), batch_shapes(), st.sampled_from([0, 33, 64]), st.sampled_from([2, 1000]))
    def check(data, batch, size, chunk):
        x = exchange(suite.kem, *data.draw(broadcastable(batch)), device=device)
        seed = seeded(batch, suite.kem.encapsulation_seed_bytes, device)
        rows = [seeded(data.draw(broadcastable(batch)), n, device) for n in (size, 7, 20)]
        whole = [t.expand(*batch, t.shape[-1]).contiguous() for t in (x.public_key, *rows)]
        expected = suite.seal_from_seed(*whole[:2], seed, info=whole[2], aad=whole[3])
        pk, sk, text, info, aad = (
            laid_out(data, t, (*batch, t.shape[-1])) for t in (x.public_key, x.secret_key, *rows)
        )
        with budget_for(chunk):
            message = suite.seal_from_seed(pk, text, laid_out(data, seed), info=info, aad=aad)
            assert torch.equal(message, expected)
            assert suite.open(sk, laid_out(data, message), info=info, aad=aad).equal(whole[1])

    check()


@both_suites
def test_every_row_gets_its_own_encapsulation(suite, device):
    x = sealed(suite, device=device)
    with budget_for(4):
        messages = [
            suite.seal(x.public_key, x.plaintext, batch=(3, 5)),
            suite.seal(x.public_key, x.plaintext.expand(9, -1)),
            suite.seal(x.public_key.expand(9, -1), x.plaintext),
            torch.vmap(lambda row: suite.seal(x.public_key, row), randomness="different")(
                x.plaintext.expand(4, -1)
            ),
        ]
    assert distinct(*(message[..., -56:] for message in messages))
    assert all((suite.open(x.secret_key, message) == x.plaintext).all() for message in messages)
    secret, enc = suite.send_export(x.public_key, b"c", 32, batch=7)
    assert distinct(secret)
    assert torch.equal(suite.receive_export(x.secret_key, enc, b"c", 32), secret)


def test_a_shared_key_and_a_shared_info_are_hashed_once():
    x = sealed(X_WING)
    one, many = (
        work_done(lambda n=n: X_WING.seal(x.public_key, x.plaintext, info=b"app", batch=n))
        for n in (1, 11)
    )
    assert many["sample_uniform"] == one["sample_uniform"]
    assert many["sha2"] - one["sha2"] == 10 * (32 + 32 + 12)  # The secret, the key and the nonce.


@both_suites
def test_prepared_keys_give_the_same_results(suite, device):
    x = sealed(suite, 3, device=device)
    pk, sk = suite.kem.prepare_public_key(x.public_key), suite.kem.prepare_secret_key(x.secret_key)
    assert torch.equal(suite.seal_from_seed(pk, x.plaintext, x.seed), x.message)
    assert torch.equal(suite.open(sk, suite.seal(pk, x.plaintext)), x.plaintext)
    assert suite.try_open(sk[1], x.message).ok.tolist() == [False, True, False]
    secret, enc = suite.send_export(pk, None, 16)
    assert torch.equal(suite.receive_export(sk, enc, b"", 16), secret)
    assert torch.equal(suite.receive_export(x.secret_key, enc, b"", 16), secret)


class RoundTrip(torch.nn.Module):
    def forward(self, pk, sk, text, lengths):
        message = X_WING.seal(pk, text, info=b"app v1", aad=text[..., :3], lengths=lengths)
        opened = X_WING.try_open(sk, message, info=b"app v1", aad=text[..., :3], lengths=lengths)
        return message, opened, X_WING.send_export(pk, b"context", 24)


def exported(module, arguments):
    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(module, arguments, dynamic_shapes=[batch] * 4)
    torch.export.save(program, saved := io.BytesIO())
    return torch.export.load(io.BytesIO(saved.getvalue())).module()


TRANSFORMS = {
    "compile": lambda module, _: torch.compile(module, fullgraph=True, backend="aot_eager"),
    "export": exported,
    "vmap": lambda module, _: torch.vmap(module, randomness="different"),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_transformed_round_trip_draws_afresh_for_any_batch(transform, device):
    def arguments(rows):
        x = sealed(X_WING, rows, device=device)
        return x.public_key, x.secret_key, x.plaintext, torch.arange(rows, device=device) + 9

    torch.compiler.reset()
    run, messages = TRANSFORMS[transform](RoundTrip(), arguments(5)), []
    for rows in (5, 5, 7):
        _, sk, text, lengths = inputs = arguments(rows)
        message, opened, (secret, enc) = run(*inputs)
        kept = text * (torch.arange(40, device=device) < lengths[:, None])
        assert opened.ok.all()
        assert torch.equal(opened.plaintext, kept)
        assert X_WING.open(sk, message, info=b"app v1", aad=text[:, :3], lengths=lengths).equal(
            kept
        )
        assert torch.equal(X_WING.receive_export(sk, enc, b"context", 24), secret)
        messages.append(message)
    assert distinct(*messages)


def test_a_compiled_open_takes_any_size_and_still_refuses(device):
    torch.compiler.reset()
    compiled = torch.compile(
        lambda *args: Suite("X-Wing").open(*args), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for size in (40, 50):
        x = sealed(X_WING, 3, size=size, device=device)
        assert torch.equal(compiled(x.secret_key, x.message), x.plaintext)
    x.message[2, -1] ^= 1
    with pytest.raises(InvalidInputError, match=r"message: 1 of 3 .*: 2\."):
        compiled(x.secret_key, x.message)


class Accepts(torch.nn.Module):
    """It relies on the error of `open`, and uses no plaintext."""

    def forward(self, sk, message, aad):
        X_WING.open(sk, message, aad=aad)
        return aad.clone()


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "trace",
    [
        lambda _: torch.compile(Accepts(), fullgraph=True, backend="aot_eager"),
        pytest.param(lambda _: torch.compile(Accepts(), fullgraph=True), marks=pytest.mark.slow),
        lambda arguments: torch.export.export(Accepts(), arguments).run_decompositions().module(),
        pytest.param(lambda arguments: torch.jit.trace(Accepts(), arguments), marks=needs_jit),
    ],
    ids=["aot_eager", "inductor", "export", "jit"],
)
def test_no_tracer_drops_an_open_whose_plaintext_is_unused(trace, device):
    x, aad = sealed(X_WING, size=0, device=device, aad=b"aad"), torchpqc.from_bytes(b"aad", device)
    torch.compiler.reset()
    accepts = trace((x.secret_key, x.message, aad))
    for _ in range(3):  # TorchScript optimises after its first runs.
        assert accepts(x.secret_key, x.message, aad).equal(aad)
    with pytest.raises((InvalidInputError, RuntimeError), match="message: 1 of 1 rows"):
        accepts(x.secret_key, x.message, aad ^ 1)


@pytest.mark.cuda
@both_suites
def test_a_cuda_graph_holds_the_seeded_calls_and_refuses_the_others(suite):
    x = sealed(suite, 5, device="cuda", info=b"app")
    seed, lengths = torch.zeros_like(x.seed), torch.full((5,), 40, device="cuda")

    def both_sides():
        options = {"info": b"app", "lengths": lengths}
        message = suite.seal_from_seed(x.public_key, x.plaintext, seed, check=False, **options)
        return message, *suite.try_open(x.secret_key, message, **options)

    both_sides()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        message, opened, ok = both_sides()
        with pytest.raises(RuntimeError, match=r"seal draws randomness.*Capture try_open"):
            suite.seal(x.public_key, x.plaintext)
        with pytest.raises(RuntimeError, match="open waits for its input check"):
            suite.open(x.secret_key, message)
    seed.copy_(x.seed)
    graph.replay()
    assert ok.all()
    assert torch.equal(message, x.message)
    assert torch.equal(opened, x.plaintext)


@pytest.mark.cuda
def test_try_open_does_not_wait_for_the_device():
    x = sealed(X_WING, 5, device="cuda", info=b"app")
    lengths = torch.full((5,), 40, device="cuda")
    for _ in range(2):
        torch.cuda._sleep(200_000_000)
        opened = X_WING.try_open(x.secret_key, x.message, info=b"app", lengths=lengths)
    assert not torch.cuda.current_stream().query()
    assert opened.ok.all()


@both_suites
def test_stream_takes_a_suites_methods_in_pieces(suite, device, monkeypatch):
    monkeypatch.setattr(staging, "piece_bytes", lambda _: 10_000)
    options = {"info": b"app", "aad": seeded((11,), 4), "lengths": torch.arange(30, 41)}
    x = sealed(suite, 11, **options)
    expected, options = suite.open(x.secret_key, x.message, **options), options | {"device": device}
    message = torchpqc.stream(suite.seal_from_seed, x.public_key, x.plaintext, x.seed, **options)
    assert torch.equal(message, x.message)
    torchpqc.stream(suite.seal, x.public_key, x.plaintext, out=message, **options)
    assert distinct(message, x.message)
    key = suite.kem.prepare_secret_key(x.secret_key)
    assert torch.equal(torchpqc.stream(suite.open, key, message, **options), expected)
    secret, enc = torchpqc.stream(
        suite.send_export, x.public_key[0], b"c", 8, batch=9, device=device
    )
    assert distinct(secret)
    assert torchpqc.stream(
        suite.receive_export, x.secret_key[0], enc, b"c", 8, device=device
    ).equal(secret)

    message[[2, 9], 0] ^= 1
    opened = torchpqc.stream(suite.try_open, x.secret_key, message, **options)
    assert (~opened.ok).nonzero().flatten().tolist() == [2, 9]
    assert torch.equal(opened.plaintext, expected * opened.ok[:, None])
    with pytest.raises(InvalidInputError, match=r"message: 2 of 11 .*: 2, 9\."):
        torchpqc.stream(suite.open, x.secret_key, message, out=expected, **options)
    assert not expected.any()
    options["lengths"][10] = 41
    with pytest.raises(InvalidInputError, match=r"lengths: 1 of 11 .*: 10\."):
        torchpqc.stream(suite.seal, x.public_key, x.plaintext, **options)
    FACTS[suite.kem.name].spoilers["public_key"](x.public_key[7])
    with pytest.raises(InvalidInputError, match=r"public_key: 1 of 11 .*: 7\."):
        torchpqc.stream(suite.seal, x.public_key, x.plaintext, device=device)


def test_a_suite_is_a_value_and_its_results_show_no_bytes():
    suite = Suite(torchpqc.kem("mlkem768-x25519"), "hkdf_sha256", "chacha20poly1305")
    assert suite == X_WING == pickle.loads(pickle.dumps(suite)) == eval(repr(suite))
    assert len({suite, X_WING, BOTH[1]}) == 2
    x = sealed(suite, 2)
    opened = suite.try_open(x.secret_key, x.message)
    assert repr(opened) == "Opened(plaintext=<[2, 40] on cpu>, ok=<[2] on cpu>)"
    exported = suite.send_export(x.public_key, b"", 32)
    assert repr(exported) == "Export(secret=<[2, 32] on cpu>, enc=<[2, 1120] on cpu>)"
    meta = suite.seal(x.public_key.to("meta"), x.plaintext.to("meta"), info=b"app")
    assert meta.shape == (2, 40 + suite.overhead_bytes)
