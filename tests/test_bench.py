"""The benchmark runs, checks what it times, and reports what it saved. No test looks at a speed."""

import threading
from unittest import mock

import numpy as np
import pytest
import torch

from bench import ceilings, clock, docs, energy, leakage, plots, primitives, tables
from bench.__main__ import SUITES, main
from bench.results import Figure, Run
from bench.workloads import Workloads
from native_build import ROOT, Build, cuda
from torchpqc._runtime.methods import EXTRA_METHODS

from .support.tools import cuobjdump, nvcc

SCHEMES = {"saber": "LightSable", "mceliece": "*348864f", "lwe": "LWE-512"}


@pytest.fixture(autouse=True)
def _hasty(monkeypatch):
    monkeypatch.setattr(clock, "QUICK", clock.Effort(1, 0.02))
    monkeypatch.setattr(ceilings, "_PROBE_BYTES", {"cpu": 2**20, "cuda": 2**20})
    monkeypatch.setattr(leakage, "MEASUREMENTS", 50)
    monkeypatch.setattr(leakage, "CONTROL_MEASUREMENTS", 50)


def run(folder, suite, *options, device="cpu"):
    with mock.patch.object(leakage, "faults", return_value=[]):
        main(
            [
                suite,
                "--quick",
                *["--batch=4"] * (suite != "tuning"),
                "--device",
                device,
                "--out",
                str(folder),
                *options,
            ]
        )
    return Run.load(next(path for path in folder.iterdir() if path.suffix != ".png"))


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_saves_figures_with_their_environment(suite, device, tmp_path, capsys):
    options = ["--scheme", SCHEMES.get(suite, "ML-KEM-768")] * ("scheme" in SUITES[suite].filters)
    if suite == "triton":  # Each op takes seconds to compile.
        options += ["--op=gf2_mul", "--op=syndrome", "--op=keygen"]
    if device == "cpu" and SUITES[suite].needs_gpu:
        with pytest.raises(SystemExit):
            run(tmp_path, suite, *options)
        assert "suites on cpu: expected some of" in capsys.readouterr().err
        return
    saved = run(tmp_path, suite, *options, device=device)
    assert saved.environment.keys() >= {"device", "commit", "torch", "torchpqc", "quick"}
    assert suite == "tuning" or max(figure.batch for figure in saved.figures) == 4
    assert tables.report(saved) in capsys.readouterr().out
    plain = (
        "throughput",
        "latency",
        "serving",
        "streaming",
        "host",
        "energy",
        "hpke",
        "age",
        "ops",
        "rings",
        "triton",
        "leakage",
        "forgery",
    )
    assert (tmp_path / f"{suite}-{device}.png").exists() == (suite not in plain)


def test_the_host_suite_divides_threads_by_processes(tmp_path):
    figures = run(tmp_path, "host", "--scheme=ML-KEM-512", "--op=keygen").figures
    threads = torch.get_num_threads()
    assert [f.case for f in figures] == [f"{threads} threads", f"{threads} processes", "ratio"]
    assert figures[2].value == figures[0].value / figures[1].value


def test_every_op_has_a_benchmark():
    measured = [case.op for cases in primitives.SIZES.values() for case in cases]
    assert sorted(measured) == sorted(EXTRA_METHODS)


def test_filters_choose_what_is_measured(tmp_path):
    options = ["--scheme", "kyber*2", "--op", "keygen", "--method", "portable"]
    figures = run(tmp_path / "a", "throughput", *options).figures
    assert [f[:2] for f in figures if not f.table] == [("Kyber512, portable", "keygen")]
    figures = run(tmp_path / "b", "ops", "--op", "ntt", "--method", "native").figures
    assert [f[:2] for f in figures] == [("ntt, ML-KEM-768", "native")]
    with pytest.raises(SystemExit, match="Nothing was measured"):
        run(tmp_path, "lwe", "--scheme", "Saber")
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path, "latency", "--method", "portable")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--scheme=ML-KEM-769", "Did you mean"),
        ("--op=encaps", "op: expected some of keygen"),
        ("--method=dp2a", "method: expected some of native"),
        ("--batch=0", "batch: expected 1 or more"),
        (f"--show={__file__}", "holds no saved figures"),
    ],
)
def test_wrong_options_are_refused_with_their_cause(tmp_path, capsys, option, message):
    with pytest.raises(SystemExit):
        run(tmp_path, "throughput", option)
    assert message in capsys.readouterr().err


def test_csv_holds_all_that_the_tables_and_plots_need(tmp_path, capsys):
    saved = run(tmp_path, "karatsuba", "--format", "csv", "--batch", "16")
    saved.save(tmp_path / "again.json")
    capsys.readouterr()
    main(["--show", str(tmp_path / "again.json")])
    assert Run.load(tmp_path / "again.json") == saved
    assert "on an A100 (published)" in capsys.readouterr().out
    assert (tmp_path / "again.png").exists()


@pytest.mark.parametrize(
    ("name", "permutations"),
    [("keygen", 43 + 64 / 136), ("encapsulate", 44 + 32 / 136), ("decapsulate", 53)],
)
def test_the_floor_counts_ml_kems_permutations_and_the_draw(kem, name, permutations):
    launches = ceilings.launches(Workloads(kem, torch.device("cpu"))(name, 2).call)
    limits = {"Keccak": ceilings.Limit(2, ""), "memory": ceilings.Limit(1, "")}
    assert ceilings.floor(launches, 10, limits) == ("Keccak", pytest.approx(permutations))
    assert ceilings.floor(launches, 99, limits) == ("memory", 99)


def test_power_comes_from_the_counters_steps(monkeypatch):
    """This counter moves at every third reading, by 60 J, and 0.1 s pass between readings."""
    readings, enough = [], threading.Event()

    def millijoules():
        readings.append(None)
        if len(readings) > 10:
            enough.set()
        return len(readings) // 3 * 60_000

    monkeypatch.setattr(energy, "time", mock.Mock(perf_counter=lambda: len(readings) / 10))
    assert energy.watts(millijoules, enough.wait) == pytest.approx(200)
    with pytest.raises(RuntimeError, match="did not move"):
        energy.watts(lambda: 5, lambda: None)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [(999_700, "/s", "1.00 M/s"), (99.96e-6, "s", "100 µs"), (0.5, "/s", "0.500 /s")],
)
def test_figures_are_shown_with_three_digits(value, unit, text):
    assert tables.shown(Figure("", "", 1, value, unit)) == text


def published_plot(suite):
    return plots.plot(Run.load(docs.PUBLISHED / f"{suite}-cuda.json"))


@pytest.mark.parametrize("suite", ["batches", "tmvp", "saber", "karatsuba", "mceliece", "lwe"])
def test_line_plots_have_ticks_at_measured_points_and_markers_that_hide_nothing(suite):
    for panel in published_plot(suite).axes:
        measured = {x for line in panel.lines for x in line.get_xdata()}
        assert len(panel.get_xticks()) >= 3
        assert set(panel.get_xticks()) <= measured
        assert len({line.get_marker() for line in panel.lines}) == len(panel.lines)
        assert {line.get_markerfacecolor() for line in panel.lines} == {"none"}


def test_the_plot_of_peers_has_no_bars_and_says_who_takes_a_row_at_a_time():
    (panel,) = published_plot("peers").axes
    assert not panel.patches
    for label in (tick.get_text() for tick in panel.get_yticklabels()):
        assert ("one row at a time" in label) == label.startswith(("cryptography", "pqcrypto"))


def test_the_plot_of_tuning_prints_the_ratios_that_it_draws():
    for panel in published_plot("tuning").axes:
        printed = [float(text.get_text()) for text in panel.texts]
        assert printed
        assert printed == pytest.approx([text.xy[0] for text in panel.texts], abs=0.05)


def test_a_wrong_result_has_no_time():
    with pytest.raises(RuntimeError, match="wrong result"):
        clock.median(lambda: 1, torch.device("cpu"), lambda result: result == 2)


def test_welchs_t_matches_its_formula():
    a, b = np.array([1.0, 2, 3, 4]), np.array([2.0, 4, 6])
    assert leakage.welch(a, b) == pytest.approx(-1.5 / (5 / 12 + 4 / 3) ** 0.5)
    assert leakage.welch(np.ones(3), np.ones(3)) == 0
    assert leakage.welch(np.ones(3), np.zeros(3)) == np.inf


def test_outliers_do_not_hide_a_leak():
    generator = np.random.default_rng(0)
    second = generator.random(20_000) < 0.5
    times = generator.normal(100, 1, len(second)) + 1e4 * (generator.random(len(second)) < 0.01)
    assert leakage.largest_t(times, second) < leakage.THRESHOLD
    assert leakage.largest_t(times + 0.2 * second, second) > leakage.THRESHOLD


def test_a_leak_and_a_missed_control_both_fail():
    cases = [("a", 1), ("b", 9), ("a, leaky control", 9), ("b, leaky control", 1)]
    figures = [Figure("KEM", case, 1, t, "t") for case, t in cases]
    assert leakage.faults(figures) == ["KEM, b: |t| is 9.0", "KEM, b, leaky control: |t| is 1.0"]


@pytest.mark.host
def test_the_program_for_the_ceilings_has_a_loop_of_each_instruction(tmp_path):
    build = Build(tmp_path)
    code = cuda.cubin(build, cuda.command(nvcc()), ROOT / "bench" / "ceilings.cu", "9.0")
    build.run()
    listing = cuobjdump(code, "--dump-sass")
    assert all(listing.count(name) >= 8 for name in ("IMMA", "BMMA", "CLMAD", "LOP3"))


@pytest.mark.parametrize("page", sorted(docs.DOCS.glob("*.md")), ids=lambda page: page.name)
def test_the_tables_of_the_docs_match_the_saved_figures(page):
    assert docs.with_tables(page.read_text()) == page.read_text()
