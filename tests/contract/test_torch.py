"""KEMs under torch.compile, vmap, CUDA graphs and streams."""

import threading

import pytest
import torch

import torchpqc
from torchpqc.families.operations import OPERATIONS

from ..support.facts import FACTS
from ..support.schemes import distinct, every_family, every_scheme, exchange, keygen_waits


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("name", OPERATIONS)
def test_opcheck(name, kem, device):
    x = exchange(kem, 2, device=device)._asdict()
    x |= {"message": x["seed"], "coins": x["seed"], "scheme": kem.name, "batch": [2]}
    x |= {"token": torch.empty(0, dtype=torch.int64, device=device)}
    if name.startswith("keygen_from_seed"):
        x["seed"] = x["keygen_seed"]
    op = OPERATIONS[name].op
    for key in ("public_key", "secret_key") if OPERATIONS[name].mode.prepared else ():
        x[key] = OPERATIONS[f"prepare_{key}"](kem.name, x[key])
    tests = ["test_schema", "test_autograd_registration", "test_faketensor"]
    if torch.Tag.nondeterministic_seeded not in op.tags:  # This one compares two runs.
        tests.append("test_aot_dispatch_dynamic")
    args = [x[argument.name] for argument in op._schema.arguments]
    assert set(torch.library.opcheck(op, args, test_utils=tests).values()) == {"SUCCESS"}


@every_family
def test_each_operation_is_one_node_and_the_batch_stays_dynamic(kem):
    graphs = []

    def record(graph, _):
        graphs.append([str(n.target) for n in graph.graph.nodes if "torchpqc" in str(n.target)])
        return graph

    @torch.compile(backend=record, fullgraph=True, dynamic=True)
    def round_trip(seed):
        pk, sk = kem.keygen_from_seed(seed)
        ss, ct = kem.encapsulate(pk)
        return ss, kem.decapsulate(sk, ct, check=False)

    for rows in (3, 5):
        assert torch.equal(*round_trip(exchange(kem, rows).keygen_seed))
    names = [
        "keygen_from_seed" + "_waiting" * keygen_waits(kem),
        "encapsulate",
        "decapsulate_unchecked",
    ]
    assert graphs == [[f"torchpqc.{name}.default" for name in names]]


@every_family
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
@pytest.mark.parametrize("mode", [None, "reduce-overhead"])
def test_compilation_neither_merges_nor_replays_draws(kem, device, mode):
    pk = exchange(kem, device=device).public_key

    @torch.compile(mode=mode, fullgraph=True)
    def step(x):
        keys = [kem.keygen(device=device).public_key for _ in range(2)]
        secrets = [kem.encapsulate(pk, check=check)[0] for check in (True, True, False, False)]
        filled = [torchpqc.fill_random_(pk.new_zeros(32)) for _ in range(2)]
        filled += [kem.keygen_seed(device=device) for _ in range(2)]
        rows = [row[:16] for row in keys + secrets + filled]
        return [torch.stack(rows[:5]) + 1, torch.stack(rows[5:]) + 1], x.sin()

    x, draws = torch.ones(4, device=device, requires_grad=True), []
    for _ in range(5):
        torch.compiler.cudagraph_mark_step_begin()
        draws += (rows.cpu() for rows in step(x)[0])
    assert distinct(*draws)


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_the_documented_options_keep_a_long_stack_whole(kem):
    @torch.compile(options={"triton.cudagraphs": True, "force_pointwise_cat": True}, fullgraph=True)
    def step():
        return torch.stack([kem.keygen(device="cuda").public_key[:16] for _ in range(10)]) + 1

    assert distinct(*(step().cpu() for _ in range(5)))


def test_compiled_code_still_checks_its_input(kem, device):
    x = exchange(kem, 3, device=device)
    send = torch.compile(lambda pk, seed: kem.encapsulate_from_seed(pk, seed), fullgraph=True)
    assert torch.equal(send(x.public_key, x.seed).shared_secret, x.shared_secret)
    FACTS[kem.name].spoilers["public_key"](x.public_key[2])
    with pytest.raises(torchpqc.InvalidInputError, match="1 of 3 rows"):
        send(x.public_key, x.seed)
    one_seed = torch.compile(lambda pk, seed: kem.encapsulate_from_seed(pk, seed.expand(3, -1)))
    with pytest.raises((ValueError, RuntimeError), match="Seeds never broadcast"):
        one_seed(x.public_key, x.seed[0])


@every_family
def test_vmap_draws_for_each_row(kem, device):
    x, ticks = exchange(kem, 3, device=device), torch.ones(4, device=device)

    def mapped(function, **kwargs):
        return torch.vmap(function, randomness="different", **kwargs)

    closed_over = mapped(mapped(lambda _: kem.encapsulate(x.public_key)))(ticks.view(2, 2))
    by_key = mapped(lambda pk: kem.encapsulate(pk, batch=2), in_dims=1, out_dims=1)(x.public_key.T)
    for (ss, ct), batch in ((closed_over, (2, 2, 3)), (by_key, (2, 3))):
        assert ss.shape[:-1] == batch
        assert distinct(ss)
        assert torch.equal(kem.decapsulate(x.secret_key, ct), ss)
    assert distinct(mapped(lambda _: kem.keygen(2, device=device))(ticks).public_key)
    assert distinct(mapped(torchpqc.fill_random_)(torch.zeros_like(x.seed)))
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(kem.encapsulate)(x.public_key)


@every_family
def test_vmap_of_the_seeded_operations_gives_the_batched_results(kem, device):
    x = exchange(kem, 3, device=device)
    assert torch.equal(torch.vmap(kem.keygen_from_seed)(x.keygen_seed).secret_key, x.secret_key)
    assert torch.equal(torch.vmap(kem.encapsulate_from_seed)(x.public_key, x.seed)[1], x.ciphertext)
    assert torch.vmap(kem.check_secret_key)(x.secret_key).tolist() == [True] * 3
    crossed = torch.vmap(lambda sk: kem.decapsulate(sk, x.ciphertext))(x.secret_key)
    assert torch.equal(crossed.diagonal().T, x.shared_secret)
    with pytest.raises(ValueError, match="Seeds never broadcast"):
        torch.vmap(lambda pk: kem.encapsulate_from_seed(pk, x.seed[0]))(x.public_key)


@every_scheme
def test_meta_tensors_give_the_shapes(kem):
    pk, sk = kem.keygen((2, 1), device="meta")
    ss, ct = kem.encapsulate(pk, batch=5)
    assert ct.shape == (2, 5, kem.ciphertext_bytes)
    assert kem.decapsulate(sk, ct).shape == ss.shape == (2, 5, kem.shared_secret_bytes)
    assert kem.check_public_key(pk).shape == (2, 1)


def test_threads_do_not_wipe_each_others_scratch(kem, device):
    x, agreed = exchange(kem, 40, device=device), []

    def work():
        for _ in range(20):
            agreed.append(torch.equal(kem.decapsulate(x.secret_key, x.ciphertext), x.shared_secret))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert agreed == [True] * 80


@pytest.mark.cuda
@every_scheme
def test_a_graph_replays_with_new_seeds(kem):
    x = exchange(kem, 5, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        if keygen_waits(kem):
            with pytest.raises(RuntimeError, match=r"keygen of .* waits .* before the capture"):
                kem.keygen_from_seed(x.keygen_seed)
        pk, sk = x[2:4] if keygen_waits(kem) else kem.keygen_from_seed(x.keygen_seed)
        ok = kem.check_public_key(pk)
        ss, ct = kem.encapsulate_from_seed(pk, x.seed, check=False)
        received = kem.decapsulate(sk, ct, check=False)
    graph.replay()
    assert torch.equal(ss, x.shared_secret)
    secrets = [ss.clone()]
    for _ in range(2):
        torchpqc.fill_random_(x.keygen_seed)
        torchpqc.fill_random_(x.seed)
        graph.replay()
        assert ok.all()
        assert torch.equal(received, ss)
        secrets.append(ss.clone())
    assert distinct(*secrets)


@pytest.mark.cuda
def test_capture_refuses_what_would_draw_or_sync(kem):
    x = exchange(kem, 5, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for cause, call in [
            ("keygen draws", lambda: kem.keygen(device="cuda")),
            ("encapsulate draws", lambda: kem.encapsulate(x.public_key, check=False)),
            ("fill_random_ draws", lambda: torchpqc.fill_random_(x.seed)),
            ("encapsulate waits", lambda: kem.encapsulate_from_seed(x.public_key, x.seed)),
            ("decapsulate waits", lambda: kem.decapsulate(x.secret_key, x.ciphertext)),
        ]:
            with pytest.raises(RuntimeError, match=rf"(?s){cause}.*check=False.*fill_random_\("):
                call()
        secrets = kem.decapsulate(x.secret_key, x.ciphertext, check=False)
    graph.replay()
    assert torch.equal(secrets, x.shared_secret)


@pytest.mark.cuda
@every_scheme
def test_a_side_stream_waits_for_its_producer_and_nothing_syncs(kem):
    x = exchange(kem, 5, device="cuda")
    seed = torch.zeros_like(x.keygen_seed)
    torch.cuda.synchronize()
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(50_000_000)
            torch.cuda.set_sync_debug_mode("default" if keygen_waits(kem) else "error")
            pk, sk = kem.keygen_from_seed(seed.copy_(x.keygen_seed))
            torch.cuda.set_sync_debug_mode("error")
            ss, ct = kem.encapsulate(pk, check=False)
            received = kem.decapsulate(sk, ct, check=False)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    assert torch.equal(sk, x.secret_key)
    assert torch.equal(received, ss)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@every_family
def test_a_second_gpu_works_and_the_current_device_stays(kem):
    x = exchange(kem, 5, device="cuda:1")
    assert torch.equal(kem.keygen_from_seed(x.keygen_seed).secret_key, x.secret_key)
    assert torch.equal(kem.decapsulate(x.secret_key, x.ciphertext), x.shared_secret)
    assert torch.cuda.current_device() == 0
