"""The examples run, and do what they say."""

import asyncio
import runpy
from unittest import mock

import numpy as np
import pytest
import torch
from tqdm import tqdm

from examples import failure_rate, gateway
from native_build import ROOT

from .support.hybrid import registrations_undone


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gateway", ["200 of 200 clients", "4 of 4 bad ones"]),
        ("sealed_checkpoint", ["step: 1000", "the outputs are the same: True"]),
        ("sealed_records", ["cryptography opened 10,000 of 10,000 records"]),
        ("own_kem", ["agree on 50 batches"]),
    ],
)
def test_it_runs_as_a_script(capsys, name, expected):
    with registrations_undone():
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert [words for words in expected if words not in printed] == []


def against(server, clients):
    async def run():
        batches = asyncio.create_task(server.run_batches())
        async with await asyncio.start_server(server.serve, gateway.HOST, 0) as listener:
            result = await asyncio.wait_for(clients(listener.sockets[0].getsockname()[1]), 120)
        batches.cancel()
        return result

    return asyncio.run(run())


def test_bad_clients_fail_alone_and_a_full_batch_does_not_wait(device):
    server = gateway.Gateway(device, budget=1000, max_batch=4, patience=1000)

    async def clients(port):
        _, stalled = await asyncio.open_connection(gateway.HOST, port)
        stalled.write(b"slow")
        unreduced, low_order = b"\xff" * 1216, bytes(1216)
        bad = [gateway.request(port, share) for share in (unreduced, low_order, b"short")]
        results = await asyncio.gather(*bad, *(gateway.client(port) for _ in range(2)))
        stalled.close()
        return results

    assert against(server, clients) == [b"", b"", b"", True, True]
    assert server.batch_sizes == [4]


def test_a_lone_client_is_answered_when_the_budget_ends(device):
    server = gateway.Gateway(device)
    assert against(server, gateway.client)
    assert server.batch_sizes == [1]


def test_the_study_prints_its_rates_and_plots_them(capsys, tmp_path):
    with torch.random.fork_rng():
        failure_rate.main(["--trials", "100", "--plot", str(plot := tmp_path / "rates.png")])
    assert "eta 3: bit 0.00e+00 (0.00e+00 to 1.50e-04), exactly 2.60e-09" in capsys.readouterr().out
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_measured_noise_and_failures_agree_with_the_exact_ones(device):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        histograms = failure_rate.measure(8, 5000, torch.device(device), tqdm(disable=True))
    noise, wrong_bits = (histogram.cpu().numpy() for histogram in histograms)
    assert noise.sum() == wrong_bits.sum() == 5000
    exact_noise, exact_rate = failure_rate.exact(8)
    (rate, low, high), _ = failure_rate.rates(wrong_bits)
    assert abs(rate - exact_rate) < high - low < 0.2 * exact_rate  # About four deviations.
    assert np.abs(np.cumsum(noise / 5000 - exact_noise)).max() < 0.03  # Kolmogorov-Smirnov.


@pytest.mark.parametrize("failures", [0, 5])
def test_the_legend_explains_upper_limits_only_if_the_plot_has_one(failures):
    noise, wrong_bits = np.ones(failure_rate.Q, int), np.zeros(failure_rate.N + 1, int)
    wrong_bits[:2] = 1000, failures
    with mock.patch.object(failure_rate, "exact", return_value=(noise / noise.sum(), 1e-3)):
        figure = failure_rate.plot(dict.fromkeys(failure_rate.ETAS, (noise, wrong_bits)), "")
    labels = [text.get_text() for text in figure.axes[1].get_legend().texts]
    assert ("none seen: the upper limit" in labels) == (failures == 0)


def test_errors_that_come_together_widen_the_interval():
    alone, together = np.zeros((2, 257), dtype=int)
    alone[[0, 1]], together[[0, 4]] = (99_600, 400), (99_900, 100)
    (rate, low, high), (same, *wider) = (failure_rate.rates(x)[0] for x in (alone, together))
    assert same == pytest.approx(rate)
    assert wider[1] - wider[0] == pytest.approx(2 * (high - low), rel=0.01)


def test_the_study_reads_no_value_while_it_runs():
    """A meta tensor has none, so whatever would wait for a GPU raises here."""
    histograms = failure_rate.measure(3, 600, torch.device("meta"), tqdm(disable=True))
    assert [histogram.shape for histogram in histograms] == [(3329,), (257,)]
