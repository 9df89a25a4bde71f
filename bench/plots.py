"""Plots of saved figures. Figures from outside the run are dashed lines or hollow dots."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, StrMethodFormatter

from .results import Figure, Run
from .tables import distinct, of_table, shown

_GPU, _CPU, _OTHERS = "#1f6fb2", "#e08214", "#555555"
# Each line has its own hollow shape, so that points which coincide all stay visible.
_MARKERS = "os^vD<>dxH"
_MAX_TICK_INTERVALS = 6


def _is_external(subject: str) -> bool:
    return subject.endswith(("(published)", "(measured separately)"))


def _ticks(xs: Iterable[int]) -> list[int]:
    """Some of the measured xs, from the largest down, spread evenly on a logarithmic axis."""
    largest, *others = sorted(set(xs), reverse=True)
    ticks, smallest = [largest], min(others, default=largest)
    for x in others:
        if (ticks[-1] / x) ** _MAX_TICK_INTERVALS >= largest / smallest:
            ticks.append(x)
    return ticks


def _panels(cases: Sequence[str]) -> tuple[Canvas, list[Any]]:
    """A panel for each case. A single one needs no title besides the plot's."""
    columns = 2 if len(cases) == 4 else min(len(cases), 4)
    rows = -(-len(cases) // columns)
    height = 6.4 if len(cases) == 1 else 3.1 * rows + 1.8
    canvas = Canvas(figsize=(min(max(3.9 * columns + 0.7, 8.5), 13), height), layout="constrained")
    panels = list(canvas.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for panel, case in itertools.zip_longest(panels, cases):
        panel.set_title(case if len(cases) > 1 else "", fontsize=10)
        panel.set_visible(case is not None)
        panel.grid(alpha=0.3)
    return canvas, panels[: len(cases)]


def _line_style(subject: str, index: int, points: int) -> dict[str, Any]:
    line_style = "--" if _is_external(subject) else "-"
    return {
        "color": _OTHERS if _is_external(subject) else f"C{index}",
        "linestyle": line_style if points > 1 else "none",
        "linewidth": 1.2,
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 5.5,
        "markerfacecolor": "none",
    }


def _lines(figures: Sequence[Figure], x_label: str, y_label: str, y_unit: str = "") -> Canvas:
    """A panel for each case, and a line for each subject. Both axes are logarithmic."""
    cases, subjects = distinct(f.case for f in figures), distinct(f.subject for f in figures)
    canvas, panels = _panels(cases)
    legend = {}
    for panel, case in zip(panels, cases, strict=True):
        for i, subject in enumerate(subjects):
            if points := [f for f in figures if (f.subject, f.case) == (subject, case)]:
                xs, ys = [f.batch for f in points], [f.value for f in points]
                (legend[subject],) = panel.loglog(xs, ys, **_line_style(subject, i, len(points)))
        ticks = _ticks(f.batch for f in figures if f.case == case)
        panel.set_xticks(ticks, [f"{x:,}" for x in ticks], fontsize=8)
        panel.set_xticks([], minor=True)
        panel.set_xlabel(x_label)
        panel.yaxis.set_major_formatter(EngFormatter(y_unit))
        panel.yaxis.set_minor_formatter(NullFormatter())
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel(y_label)
    columns = 5 if len(cases) > 4 else 4 if len(subjects) <= 4 else 3
    canvas.legend(
        legend.values(),
        legend,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=9,
    )
    return canvas


def by_batch(run: Run) -> Canvas:
    return _lines(of_table(run), "batch size (rows in a call)", "rows per second")


def by_dimension(run: Run) -> Canvas:
    """Each subject is "LWE-n, " followed by who ran it."""
    figures = []
    for figure in of_table(run):
        scheme, _, who = figure.subject.partition(", ")
        figures.append(figure._replace(subject=who, batch=int(scheme.removeprefix("LWE-"))))
    return _lines(figures, "dimension n", "time for one row", "s")


class _Dot(NamedTuple):
    heading: str
    label: str
    value: float
    text: str  # The value, as it is printed beside the dot.
    color: str = _GPU
    hollow: bool = False
    text_on_left: bool = False


def _dot_style(color: str, hollow: bool) -> dict[str, Any]:
    face = "white" if hollow else color
    return {"marker": "o", "linestyle": "none", "color": color, "markerfacecolor": face}


def _dots(panel: Any, dots: Sequence[_Dot]) -> None:
    """A line for each dot, under its heading. The axis is logarithmic, where a bar has no zero."""
    y, labels = 0.0, {}
    headings = distinct(dot.heading for dot in dots)
    for heading in headings:
        labels[y] = heading
        for dot in (dot for dot in dots if dot.heading == heading):
            y += 1
            labels[y] = dot.label
            panel.axhline(y, color="0.9", linewidth=0.7, zorder=0)
            panel.plot(dot.value, y, **_dot_style(dot.color, dot.hollow))
            panel.annotate(
                dot.text,
                (dot.value, y),
                (-7 if dot.text_on_left else 7, 0),
                textcoords="offset points",
                ha="right" if dot.text_on_left else "left",
                va="center",
                fontsize=8,
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
            )
        y += 1.3
    panel.set_yticks(list(labels), list(labels.values()), fontsize=8.5)
    for label in panel.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in headings else "normal")
    panel.set(xscale="log", ylim=(y - 0.5, -0.7))
    panel.xaxis.set_major_locator(LogLocator(numticks=12))
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.grid(axis="x", alpha=0.3)
    panel.tick_params(axis="y", length=0)
    panel.spines[["top", "right"]].set_visible(False)


def _peer_dot(figure: Figure) -> _Dot:
    scheme, _, who = figure.subject.partition(", ")
    dot = _Dot(scheme, who, figure.value, shown(figure._replace(note="")), _OTHERS)
    if who.startswith(("GPU", "CPU")):
        return dot._replace(label=f"torchpqc, {who}", color=_GPU if who == "GPU" else _CPU)
    if _is_external(who):
        return dot._replace(hollow=True)
    return dot._replace(label=f"{who}, 1 thread, one row at a time")


def against_peers(run: Run) -> Canvas:
    figures = of_table(run)
    case = "encapsulate" if "encapsulate" in {f.case for f in figures} else figures[0].case
    dots = [_peer_dot(figure) for figure in figures if figure.case == case]
    schemes = distinct(dot.heading for dot in dots)
    dots.sort(key=lambda dot: (schemes.index(dot.heading), -dot.value))
    canvas = Canvas(figsize=(9.5, 0.2 * (len(dots) + len(schemes)) + 2), layout="constrained")
    panel = canvas.subplots()
    _dots(panel, dots)
    values = [dot.value for dot in dots]
    panel.set_xlim(min(values) / 3, 6 * max(values))
    panel.set_xlabel(f"{case}, rows per second (logarithmic)")
    panel.xaxis.set_major_formatter(EngFormatter())
    kinds = {
        (_GPU, False): "torchpqc on the GPU, in batches",
        (_CPU, False): "torchpqc on the CPU, in batches",
        (_OTHERS, False): "a package from PyPI, called once for each row",
        (_OTHERS, True): "another library, not timed in this run",
    }
    drawn = {(dot.color, dot.hollow) for dot in dots}
    handles = [
        Line2D([], [], label=label, **_dot_style(*kind))
        for kind, label in kinds.items()
        if kind in drawn
    ]
    canvas.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return canvas


def tuned_beside_fixed(run: Run) -> Canvas:
    """The paper's three measures, each as the ratio of tuned to fixed."""
    values = {(f.subject, f.case): f.value for f in of_table(run, "sides")}
    subjects = distinct(subject for subject, _ in values)
    latency, throughput = (
        [values[s, f"{measure}, tuned"] / values[s, f"{measure}, fixed"] for s in subjects]
        for measure in "lc"
    )
    measures = {
        "latency l\n(lower is better)": latency,
        "throughput c\n(higher is better)": throughput,
        "l/c, which tuning minimises\n(lower is better)": [
            time / rate for time, rate in zip(latency, throughput, strict=True)
        ],
    }
    canvas = Canvas(figsize=(9.5, 0.3 * len(subjects) + 2.2), layout="constrained")
    panels = canvas.subplots(1, len(measures), sharey=True, gridspec_kw={"wspace": 0.06})
    for panel, (title, ratios) in zip(panels, measures.items(), strict=True):
        dots = []
        for subject, ratio in zip(subjects, ratios, strict=True):
            scheme, _, side = subject.partition(", ")
            text = f"{ratio:.{1 if ratio >= 1 else 2}f}"
            # Each text stands on the side of its dot that is away from the line at 1.
            dots.append(_Dot(scheme, side, ratio, text, text_on_left=ratio < 1))
        _dots(panel, dots)
        panel.axvline(1, color="black", linewidth=0.8, zorder=1)
        panel.set_xlim(min(*ratios, 1) / 3.5, 3.5 * max(*ratios, 1))
        panel.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        panel.set_title(title, fontsize=10)
        panel.set_xlabel("ratio, tuned / fixed")
    return canvas


_PLOTS: dict[str, tuple[Callable[[Run], Canvas], str]] = {
    "batches": (by_batch, "KEM throughput by batch size, with a key for each row"),
    "tmvp": (by_batch, "Saber's polynomial products (ops.tmvp), by method"),
    "saber": (by_batch, "Saber and Sable, by the method of their polynomial products"),
    "karatsuba": (by_batch, "Polynomial products in HQC-1's ring (ops.gf2_mul), by method"),
    "mceliece": (by_batch, "Classic McEliece under one key, by batch size"),
    "lwe": (by_dimension, "Plain LWE, by dimension"),
    "peers": (against_peers, "torchpqc and other libraries, with a key for each row"),
    "tuning": (tuned_beside_fixed, "The tuned batch size and settings, against a fixed batch size"),
}


def plot(run: Run) -> Canvas | None:
    """None for a run that has no plot."""
    if run.suite not in _PLOTS or (run.suite == "tuning" and not of_table(run, "sides")):
        return None
    make, title = _PLOTS[run.suite]
    machine = run.environment["device"]
    if host := run.environment.get("host"):
        machine += f", in a host with {host}"
    canvas = make(run)
    canvas.suptitle(f"{title}\n{machine}", fontsize=11)
    return canvas


def draw(run: Run, path: Path) -> None:
    """Saves the run's plot, if it has one."""
    if canvas := plot(run):
        canvas.savefig(path, dpi=110, metadata={"Software": None})
