"""Tuning. Where a test needs to know the winner, a model of a device supplies the times."""

import itertools
import math
import random
import time
from unittest import mock

import pytest
import torch

import torchpqc
from torchpqc import ops
from torchpqc.__main__ import main
from torchpqc._engine import chunks, tuning_file
from torchpqc._runtime import native
from torchpqc._runtime import settings as _settings
from torchpqc._runtime.settings import DEFAULTS, Settings, Using
from torchpqc.tuning import search
from torchpqc.tuning.objectives import Measurement
from torchpqc.tuning.trials import TUNABLE, Exchanges, Trial

from ..support.schemes import every_family, exchange

CPU = torch.device("cpu")


@pytest.fixture
def model(monkeypatch):
    """A call takes 100 us and 1 us a row, times the factor that a test gives its settings."""
    noise = random.Random(0)

    class Model:
        spread, tried = 0, set()
        factor = staticmethod(lambda settings: 1)

    def measure(_, batch, settings):
        Model.tried.add(settings)
        seconds = (100 + batch) * 1e-6 * Model.factor(settings)
        seconds *= 1 + Model.spread * noise.uniform(-1, 1)
        return Measurement(batch, seconds, batch / seconds)

    monkeypatch.setattr(Trial, "measure", measure)
    monkeypatch.setattr(Trial, "max_rows", lambda _: 4096)
    monkeypatch.setattr(Trial, "is_right", lambda *_: True)
    return Model


def tune(**options):
    return torchpqc.tune("ML-KEM-512", **{"device": "cpu", "seconds": 600, **options})


def chosen(**options):
    return tune(operations=["encapsulate"], **options).operations["encapsulate"]


@pytest.mark.parametrize(
    ("options", "batch"),
    [
        ({}, 128),  # The optimum is 100, which gains less than the margin.
        ({"objective": "latency"}, 1),
        ({"objective": "throughput"}, 4096),
        ({"latency_budget": 0.0009}, 768),
        ({"objective": lambda latency, throughput: abs(math.log(latency / 612e-6))}, 512),
    ],
)
def test_each_objective_has_its_batch(model, options, batch):
    found = chosen(**options)
    assert (found.before.batch, found.after.batch, found.settings) == (128, batch, "")
    assert torchpqc.tuned_batch("mlkem512", "encapsulate", device="cpu") == batch
    assert torchpqc.tuned_batch("mlkem512", "encapsulate", device="cpu", one_key=True) is None


def test_a_budget_that_nothing_meets_is_reported(model):
    report = str(tune(latency_budget=1e-5, operations="keygen"))
    assert "keygen misses the latency budget" in report


def test_the_report_has_both_sides(model):
    tuning = tune(objective="throughput")
    alice, bob = tuning.sides["Alice"], tuning.sides["Bob"]
    assert bob.before == pytest.approx((228e-6, 128 / 228e-6))
    assert bob.after == pytest.approx((4196e-6, 4096 / 4196e-6))
    assert alice.after == pytest.approx((2 * bob.after.latency, bob.after.throughput / 2))
    assert "Bob 0.228 -> 4.196 561,404 -> 976,168 +958.4%" in " ".join(str(tuning).split())


@pytest.mark.usefixtures("stepwise")
def test_gains_add_up_and_are_used_from_then_on(model):
    def factor(settings):
        return 0.8 ** ((settings.chunk == 1 / 4) + (settings.method("kpke_encrypt") == "composed"))

    model.factor, model.spread = factor, 0.03
    assert chosen(objective="throughput").settings == "chunk=0.25, kpke_encrypt=composed"
    tuning_file.forget()  # As in a new process.
    kem = torchpqc.kem("ML-KEM-512")
    x = exchange(kem, 5000)

    def is_fused(rows, keys=slice(None)):
        with mock.patch.object(native, "launch", wraps=native.launch) as launch:
            sent = kem.encapsulate_from_seed(x.public_key[:rows][keys], x.seed[:rows])
        assert torch.equal(sent.ciphertext[0], x.ciphertext[0])
        return "kpke_encrypt" in [call.args[0] for call in launch.call_args_list]

    assert [is_fused(5000), is_fused(11), is_fused(4999, keys=0)] == [False, True, True]
    with ops.use_method("native"):
        assert is_fused(4998)


@pytest.mark.filterwarnings("ignore:tune cannot tell")
@pytest.mark.parametrize(("gain", "spread"), [(0, 0.1), (0.01, 0), (0.03, 0.3)])
def test_a_gain_within_the_noise_is_none(model, gain, spread):
    model.factor, model.spread = lambda settings: 1 - gain * (settings != DEFAULTS), spread
    assert chosen().settings == ""
    assert len(model.tried) > 5


@pytest.mark.parametrize("spread", [0.4, 0.9])
def test_a_busy_machine_is_reported_and_replaces_nothing(model, spread, capsys):
    assert tune(operations=["keygen"]).inconclusive == ()
    saved, model.spread = tuning_file.read(), spread
    with pytest.warns(RuntimeWarning, match="cannot tell the candidates apart for keygen, enc"):
        tuning = tune()
    assert (tuning.inconclusive, tuning.path, tuning_file.read()) == (TUNABLE, None, saved)
    main(["tune", "--device", "cpu", "--seconds", "600"])
    report = capsys.readouterr().out
    assert "cannot tell the candidates apart" in report
    assert "Saved" not in report
    assert "pass it these rows" not in report


def test_only_the_steady_operations_are_saved(model, monkeypatch):
    def is_right(trial, *_):
        model.spread = 0.5 if trial.operation == "encapsulate" else 0.1
        return True

    monkeypatch.setattr(Trial, "is_right", is_right)
    with pytest.warns(RuntimeWarning, match="apart for encapsulate, whose"):
        assert tune().path == tuning_file.path()
    assert [entry.operation for entry in tuning_file.read()] == ["keygen", "decapsulate"]


def test_a_wrong_candidate_is_not_timed(model, monkeypatch):
    model.factor = lambda settings: 0.5 if settings.methods else 1
    monkeypatch.setattr(Trial, "is_right", lambda _, batch, settings: not settings.methods)
    with pytest.warns(RuntimeWarning, match="gave wrong bytes"):
        assert chosen().settings == ""
    assert not any(settings.methods for settings in model.tried)


@pytest.mark.parametrize("operation", TUNABLE)
@pytest.mark.parametrize("row", [0, 69])
def test_the_check_sees_one_wrong_row(kem, operation, row):
    trial, run = Trial(Exchanges(kem, CPU, 600), operation, False), chunks.run

    def faulty(plan, arguments, *rest):
        passed = run(plan, arguments, *rest)
        arguments[-1][row, -1] ^= 1
        return passed

    assert trial.is_right(70, DEFAULTS)
    with mock.patch.object(chunks, "run", faulty):
        assert not trial.is_right(70, Settings(chunk=2))


@pytest.mark.parametrize("operation", TUNABLE)
def test_the_check_is_not_fooled_by_reused_memory(kem, operation):
    trial, empty, blocks = Trial(Exchanges(kem, CPU, 600), operation, False), torch.empty, {}

    def reusing(*shape, **options):
        is_result = shape[0] == 70 and shape[1:] in sizes
        fresh = empty(*shape, **options)
        return blocks.setdefault(shape, fresh) if is_result else fresh.fill_(1)

    sizes = [rows.shape[1:] for rows in trial._expected]
    assert trial.gives_known_bytes(70)
    with mock.patch.object(torch, "empty", reusing):
        assert trial.gives_known_bytes(70)
        with mock.patch.object(chunks, "run"):
            assert not trial.gives_known_bytes(70)


def test_a_scheme_too_slow_for_its_time_is_only_timed(monkeypatch):
    monkeypatch.setattr(Trial, "measure", lambda *_: pytest.fail("it searched"))
    with pytest.warns(RuntimeWarning, match="too few"):
        tuning = tune(seconds=1e-6)
    assert tuning_file.read() == []
    assert [found.after.batch for found in tuning.operations.values()] == [1, 1, 1]
    assert str(tuning).count("had no time to try every setting") == 3


@pytest.mark.parametrize("triton", [False, True])
def test_triton_is_tried_only_when_asked(kem, triton):
    trial = Trial(Exchanges(kem, CPU, 1), "encapsulate", False)
    trial.ops, trial.max_rows = lambda: ["kpke_encrypt"], lambda: 1
    trial.device = torch.device("cuda")
    changes = search.Search(trial, None, None, triton).changes()
    tried = {change(DEFAULTS).method("kpke_encrypt") for change in changes}
    assert tried == {None, "composed", *["triton"] * triton}


@every_family
@pytest.mark.filterwarnings("ignore:tune cannot tell")
@pytest.mark.parametrize("one_key", [False, True])
def test_a_real_search_and_no_candidate_changes_a_byte(kem, device, one_key):
    operations = ["decapsulate"] if one_key else TUNABLE
    tuning = torchpqc.tune(kem, device=device, seconds=0.3, one_key=one_key, operations=operations)
    assert list(tuning.operations) == list(operations)
    assert len(tuning_file.read()) == len(operations) - len(tuning.inconclusive)
    trial = Trial(Exchanges(kem, torch.empty(0, device=device).device, 1), "decapsulate", one_key)
    settings = DEFAULTS
    for change in search.Search(trial, None, None, False).changes():
        settings = change(settings)
        assert device == "cpu" or trial.is_right(3, settings)
    assert trial.is_right(3, settings._replace(chunk=2**-10))
    assert _settings.current.get() is None


def test_the_search_stops_with_its_time(model, monkeypatch):
    """Time passes only as the model measures."""
    now, measure = [0.0], Trial.measure

    def timed(*args):
        now[0] += (measured := measure(*args)).latency
        return measured

    model.factor = lambda settings: 1000 * (1 if settings == DEFAULTS else 0.9)
    monkeypatch.setattr(Trial, "measure", timed)
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    assert "had no time" in str(tune(seconds=30))
    assert 10 < now[0] <= 30
    model.factor, now[0] = lambda settings: 5 if settings == DEFAULTS else 15, 0
    tuning = tune(seconds=8, objective="throughput")
    assert [found.complete for found in tuning.operations.values()] == [True] * 3


def test_running_out_of_memory_ends_the_ladder(model, monkeypatch):
    def is_right(_, batch, settings):
        if batch > 512:
            raise torch.OutOfMemoryError
        return True

    monkeypatch.setattr(Trial, "is_right", is_right)
    assert chosen(objective="throughput").after.batch == 512


def test_ctrl_c_keeps_what_was_finished(model, monkeypatch, capsys):
    def is_right(trial, *_):
        if trial.operation == "decapsulate":
            raise KeyboardInterrupt
        return True

    monkeypatch.setattr(Trial, "is_right", is_right)
    with pytest.raises(SystemExit, match="130"):
        main(["tune", "--device", "cpu"])
    assert capsys.readouterr().err.startswith("Stopped. The operations that had finished are saved")
    assert [entry.operation for entry in tuning_file.read()] == ["keygen", "encapsulate"]


def test_the_command_prints_its_report_and_follows_its_flags(model, capsys):
    main(["tune", "--device", "cpu", "--no-save", "--scheme", "saber", "--scheme", "sable"])
    assert capsys.readouterr().out.count("Alice") == 2
    assert not tuning_file.path().parent.exists()
    main(["tune", "--device", "cpu", "--operation", "keygen", "--latency-budget", "0.001"])
    assert "throughput within 1 ms" in capsys.readouterr().out
    main(["info"])
    assert "ML-KEM-768 on cpu" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(["tune", "--seconds", "nan"])
    assert "--seconds: expected a finite number" in capsys.readouterr().err


def test_a_progress_bar_is_shown_when_asked_for(model, capsys):
    for progress in (None, True):
        tune(progress=progress, seconds=1e308)
        assert ("ML-KEM-512, keygen" in capsys.readouterr().err) == bool(progress)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"objective": "speed"}, ValueError, "objective: expected one of latency/throughput"),
        ({"objective": 3}, TypeError, "objective: expected a str or a function"),
        ({"objective": lambda *_: None}, TypeError, "return a number, got NoneType"),
        ({"objective": lambda *_: math.nan}, ValueError, "return a number, got nan"),
        ({"objective": lambda latency: latency}, TypeError, "of the latency and the throughput"),
        ({"seconds": 10**400}, ValueError, "seconds: expected a finite number"),
        ({"latency_budget": 0}, ValueError, "latency_budget: expected a finite number"),
        ({"seconds": "3"}, TypeError, "seconds: expected a number"),
        ({"operations": ["encaps"]}, ValueError, "operations: expected one of keygen"),
        ({"operations": []}, ValueError, "operations: expected one of keygen"),
        ({"operations": None}, ValueError, "operations: expected one of keygen"),
        ({"progress": "no"}, TypeError, "progress: expected True or False"),
        ({"device": "meta"}, ValueError, "device: expected cpu or cuda"),
        ({"triton": "no"}, TypeError, "triton: expected True or False"),
    ],
)
def test_wrong_arguments_are_refused_and_nothing_is_saved(model, options, error, message):
    with pytest.raises(error, match=message):
        tune(**options)
    assert not tuning_file.path().exists()


def test_a_forced_method_is_refused():
    with ops.use_method("portable"), pytest.raises(RuntimeError, match="use_method"):
        tune()


@pytest.mark.usefixtures("stepwise")
def test_each_setting_changes_the_launches(kem, device):
    x, seen = exchange(kem, 40, device=device), []
    variants = [
        Settings(few_states=1),
        Settings(few_states=99),
        Settings(few_states=1, chunk=2**-16),
    ]
    for settings in variants:
        with Using(settings), mock.patch.object(native, "launch", wraps=native.launch) as launch:
            assert torch.equal(kem.decapsulate(x.secret_key, x.ciphertext), x.shared_secret)
        seen.append([(call.args[0], call.args[3:4]) for call in launch.call_args_list])
    assert all(a != b for a, b in itertools.combinations(seen, 2))
