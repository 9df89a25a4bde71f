"""How often ML-KEM fails once it is weakened: measured with the ops, and computed exactly.

This is ML-KEM-512's encryption with wider noise and shorter ciphertexts. Each trial makes a key,
encrypts a random message and decrypts it. Needs `matplotlib`.
"""

import argparse
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from tqdm import tqdm

from torchpqc import ops, reference

N, Q, K = 256, 3329, 2
U_BITS, V_BITS = 8, 3  # ML-KEM-512 keeps 10 and 4.
ETAS = range(3, 9)  # It has 3 for the key and y, and 2 for the rest. Here all noise is alike.
Z = 1.96  # For intervals of 95%.

Array = Any  # Of NumPy. A distribution has the probability of each residue modulo q.


def trials(seeds: Tensor, eta: int) -> tuple[Tensor, Tensor]:
    """For each seed, the noise in its first coefficient and how many bits come out wrong."""
    rho, sigma, message = seeds.split(32, -1)
    small = ops.sample_binomial(ops.prf(sigma, count=4 * K + 1, length=64 * eta), eta)
    s_hat, e_hat, y_hat = ops.ntt(small[:, : 3 * K]).split(K, 1)
    e1, e2 = small[:, 3 * K : -1], small[:, -1]
    a_hat, bits = ops.sample_uniform(rho, K), ops.unpack(message, 1)
    t_hat = ops.poly_add(ops.ntt_dot(a_hat, s_hat[:, None]), e_hat)

    mu = ops.decompress(bits, 1)
    u = ops.poly_add(ops.intt(ops.ntt_dot(a_hat.transpose(1, 2), y_hat[:, None])), e1)
    v = ops.poly_add(ops.poly_add(ops.intt(ops.ntt_dot(t_hat, y_hat)), e2), mu)
    u, v = (ops.decompress(ops.compress(f, d), d) for f, d in ((u, U_BITS), (v, V_BITS)))

    w = ops.poly_sub(v, ops.intt(ops.ntt_dot(s_hat, ops.ntt(u))))
    return (w[:, 0] - mu[:, 0]).long() % Q, (ops.compress(w, 1) != bits).sum(-1)


def measure(eta: int, count: int, device: torch.device, bar: Any) -> list[Tensor]:
    """Histograms of both results. They stay on the device, so the host never waits for a batch."""
    batch = 2**18 if device.type == "cuda" else 2**9  # A CPU's batch stays near its cache.
    histograms = [torch.zeros(size, dtype=torch.int64, device=device) for size in (Q, N + 1)]
    for done in range(0, count, batch):
        rows = min(batch, count - done)
        # Torch's generator makes a study repeatable. It must never make a real key.
        seeds = torch.randint(256, (rows, 96), dtype=torch.uint8, device=device)
        for histogram, values in zip(histograms, trials(seeds, eta), strict=True):
            histogram.index_add_(0, values, torch.ones_like(values))  # bincount would wait.
        bar.update(rows)
    return histograms


def distribution(values: Array, weights: Array) -> Array:
    return np.bincount(values.ravel() % Q, weights.ravel(), Q) / weights.sum()


def plus(a: Array, b: Array) -> Array:
    """Of the sum of independent terms. An FFT's rounding would drown the tails."""
    return distribution(np.arange(2 * Q - 1), np.convolve(a, b))


def times(a: Array, b: Array) -> Array:
    x, y = np.flatnonzero(a), np.flatnonzero(b)
    return distribution(np.outer(x, y), np.outer(a[x], b[y]))


def rounded(bits: int) -> Array:
    """What compression makes of each residue."""
    residues = np.arange(-(-Q // N) * N).reshape(-1, N)
    return np.ravel([reference.decompress(reference.compress(f, bits), bits) for f in residues])[:Q]


@functools.cache
def exact(eta: int) -> tuple[Array, float]:
    """The distribution of e y - s (e1 + du) + e2 + dv, and the probability of a wrong bit.

    The rounding errors du and dv are those of independent uniform residues.
    """
    weights = np.array([math.comb(2 * eta, i) for i in range(2 * eta + 1)])
    small = distribution(np.arange(-eta, eta + 1), weights)
    du, dv = (distribution(rounded(d) - np.arange(Q), np.ones(Q)) for d in (U_BITS, V_BITS))
    noise = plus(times(small, small), times(small, plus(small, du)))
    for _ in range(int(math.log2(K * N))):  # A coefficient is the sum of k n such terms.
        noise = plus(noise, noise)
    noise = plus(plus(noise, small), dv)
    wrong = [np.roll(noise, mu)[rounded(1) != mu].sum() for mu in (0, (Q + 1) // 2)]
    return noise, float(np.mean(wrong))


def wilson(hits: Array, count: Array) -> tuple[Array, Array, Array]:
    """A rate with the ends of its Wilson score interval, which holds for few hits or none too."""
    spread = Z * np.sqrt(hits * (1 - hits / count) + Z**2 / 4)
    low, high = ((hits + Z**2 / 2 + sign * spread) / (count + Z**2) for sign in (-1, 1))
    return hits / count, low, high


def rates(wrong_bits: Array) -> tuple[Any, Any]:
    """Of wrong bits and of failed messages, from the number of trials with each count of errors."""
    errors, count = np.arange(N + 1), wrong_bits.sum()
    total = wrong_bits @ errors
    # The bits of a trial share their noise, so errors cluster and count as fewer samples.
    cluster = max(wrong_bits @ errors**2 / total - total / count, 1) if total else 1
    return wilson(total / cluster, N * count / cluster), wilson(count - wrong_bits[0], count)


def points(axes: Any, x: Array, rate: Array, low: Array, high: Array, **style: Any) -> None:
    """Where nothing was counted, a triangle marks the interval's upper end."""
    seen = rate > 0
    bars = (rate - low)[seen], (high - rate)[seen]
    axes.errorbar(x[seen], rate[seen], bars, fmt="o", markersize=3, capsize=2, **style)
    axes.plot(x[~seen], high[~seen], "v", markersize=4, fillstyle="none", color=style["color"])


def plot(measured: dict[int, list[Array]], title: str) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    # 52 bins of 64 values each, which leave out only the residue that is farthest from zero.
    bins = np.arange(-(Q // 2), Q // 2).reshape(-1, 64)
    for eta, color in ((ETAS[0], "C2"), (ETAS[-1], "C4")):
        counts = measured[eta][0][bins].sum(-1)
        left.plot(
            bins.mean(-1), exact(eta)[0][bins].sum(-1), color=color, label=f"η = {eta}, exact"
        )
        seen, count = counts > 0, measured[eta][0].sum()
        x, label = bins.mean(-1)[seen], f"η = {eta}, measured"
        points(left, x, *wilson(counts[seen], count), color=color, label=label)
    for edge in (-Q / 4, Q / 4):
        left.axvline(edge, color="gray", linestyle=":")
    left.set(xlabel="noise in a coefficient (a bit is wrong beyond ±q/4)", yscale="log")
    left.set(ylabel="probability of a bin of 64 values", xlim=(-1300, 1300), ylim=(0.1 / count, 1))
    left.legend(loc="lower center")

    etas, p = np.array(ETAS), np.array([exact(eta)[1] for eta in ETAS])
    bits, messages = np.array([rates(measured[eta][1]) for eta in ETAS]).transpose(1, 2, 0)
    right.plot(etas, 1 - (1 - p) ** N, "--", color="C1", label="message, if bits were independent")
    right.plot(etas, p, color="C0", label="bit, exact")
    points(right, etas, *messages, color="C1", label="message, measured")
    points(right, etas, *bits, color="C0", label="bit, measured")
    if not (bits[0] > 0).all():  # For some η, no bit and so no message was wrong.
        right.plot([], [], "v", fillstyle="none", color="gray", label="none seen: the upper limit")
    right.set(xlabel="η, the width of the noise", ylabel="failure rate", yscale="log")
    right.legend(loc="lower right")
    figure.suptitle(title)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--trials", type=int, help="for each eta; default: 10^8, or 10^5 on a CPU")
    parser.add_argument("--plot", default="failure_rate.png", help="default: %(default)s")
    args = parser.parse_args(argv)
    if args.trials is not None and args.trials < 1:
        parser.error(f"--trials: expected 1 or more, got {args.trials}")
    device = torch.device(args.device)
    count = args.trials or (10**8 if device.type == "cuda" else 10**5)

    torch.manual_seed(0)
    with tqdm(total=count * len(ETAS), unit=" trials", unit_scale=True, disable=None) as bar:
        measured = {e: [h.cpu().numpy() for h in measure(e, count, device, bar)] for e in ETAS}
    for eta in ETAS:
        bit, message = ("{:.2e} ({:.2e} to {:.2e})".format(*x) for x in rates(measured[eta][1]))
        print(f"eta {eta}: bit {bit}, exactly {exact(eta)[1]:.2e}; message {message}")
    title = f"ML-KEM with k = {K}, du = {U_BITS}, dv = {V_BITS}: {count:,} trials for each η"
    plot(measured, f"{title}, with 95% intervals").savefig(args.plot, dpi=100)
    print(f"wrote {args.plot}")


if __name__ == "__main__":
    main()
