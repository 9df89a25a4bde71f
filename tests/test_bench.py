"""The benchmark runs, checks what it times, and reports what it saved. No test looks at a speed."""

import numpy as np
import pytest
import torch

from bench import clock, leakage, report
from bench.__main__ import SUITES, main
from bench.results import Figure, Run


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_saves_figures_with_their_environment(suite, device, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(clock, "MOST_RUNS", 2)
    monkeypatch.setattr(leakage, "MEASUREMENTS", 50)
    monkeypatch.setattr(leakage, "faults", lambda _: [])
    arguments = [suite, "--device", device, "--batch", "4", "--out", str(tmp_path)]
    arguments += ["--scheme", "LWE-512"] * (suite == "lwe")
    if device not in SUITES[suite].batch:
        with pytest.raises(SystemExit):
            main(arguments)
        assert f"on {device}, got {suite}" in capsys.readouterr().err
        return
    main(arguments)
    run = Run.load(tmp_path / f"{suite}-{device}.json")
    assert run.environment.keys() >= {"device", "commit", "torch", "torchpqc"}
    assert max(figure.batch for figure in run.figures) == 4
    assert report.table(run) in capsys.readouterr().out
    assert (tmp_path / f"{suite}-{device}.png").exists() == report.is_sweep(run)


def test_a_wrong_result_has_no_time():
    with pytest.raises(RuntimeError, match="wrong result"):
        clock.median(lambda: 1, torch.device("cpu"), lambda result: result == 2)


def test_welchs_t():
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
