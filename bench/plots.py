"""Plots from saved figures. What others measured is dashed or hatched."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import EngFormatter, NullFormatter

from .results import Figure, Run
from .tables import distinct, of_table, shown

_GPU, _CPU, _PEER = "#1f6fb2", "#8fbbdd", "#b0b0b0"


def _is_foreign(subject: str) -> bool:
    return subject.endswith(("(published)", "(measured separately)"))


def _panels(cases: Sequence[str]) -> tuple[Canvas, list[Any]]:
    across = min(len(cases), 4)
    down = -(-len(cases) // across)
    canvas = Canvas(figsize=(max(3.1 * across + 0.8, 7.5), 2.9 * down + 1.3), layout="constrained")
    panels = list(canvas.subplots(down, across, sharey=True, squeeze=False).flat)
    for panel, case in itertools.zip_longest(panels, cases):
        panel.set_title(case, fontsize=10)
        panel.set_visible(case is not None)
        panel.grid(alpha=0.3)
    return canvas, panels


def _lines(figures: Sequence[Figure], x_label: str, y_label: str, y_unit: str = "") -> Canvas:
    """A panel for each case, and a line for each subject."""
    cases, subjects = distinct(f.case for f in figures), distinct(f.subject for f in figures)
    canvas, panels = _panels(cases)
    legend = {}
    for panel, case in zip(panels, cases, strict=False):
        for i, subject in enumerate(subjects):
            if points := [f for f in figures if (f.subject, f.case) == (subject, case)]:
                xs, ys = [f.batch for f in points], [f.value for f in points]
                style = ".--" if _is_foreign(subject) else ".-"
                (legend[subject],) = panel.loglog(xs, ys, style, color=f"C{i}")
        panel.set_xlabel(x_label)
        for axis, unit in ((panel.xaxis, ""), (panel.yaxis, y_unit)):
            axis.set_major_formatter(EngFormatter(unit))
            axis.set_minor_formatter(NullFormatter())
    for panel in panels[::4]:
        panel.set_ylabel(y_label)
    across = 4 if len(cases) > 2 else 2
    canvas.legend(
        legend.values(), legend, loc="outside lower center", ncols=across, frameon=False, fontsize=9
    )
    return canvas


def by_batch(run: Run) -> Canvas:
    return _lines(of_table(run), "rows in a call", "rows per second")


def by_dimension(run: Run) -> Canvas:
    """A subject is LWE-n and then who ran it."""
    figures = []
    for figure in of_table(run):
        scheme, _, who = figure.subject.partition(", ")
        figures.append(figure._replace(subject=who, batch=int(scheme.removeprefix("LWE-"))))
    return _lines(figures, "n", "time", "s")


def _bars(panel: Any, figures: Sequence[Figure], styles: Sequence[dict[str, Any]]) -> None:
    """A subject is a heading and then a bar's label."""
    place, ticks = 0.0, {}
    for group in distinct(figure.subject.partition(", ")[0] for figure in figures):
        ticks[place] = group
        for figure, style in zip(figures, styles, strict=True):
            if (parts := figure.subject.partition(", "))[0] == group:
                ticks[place := place + 1] = parts[2]
                bar = panel.barh(place, figure.value, height=0.8, **style)
                panel.bar_label(bar, [shown(figure._replace(note=""))], padding=3, fontsize=8)
        place += 1.3
    panel.set_yticks(list(ticks), list(ticks.values()), fontsize=8.5)
    groups = {figure.subject.partition(", ")[0] for figure in figures}
    for label in panel.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() in groups else "normal")
    panel.set_ylim(place - 0.5, -0.7)
    panel.tick_params(axis="y", length=0)
    panel.spines[["top", "right"]].set_visible(False)


def against_peers(run: Run) -> Canvas:
    everything = of_table(run)
    case = "encapsulate" if "encapsulate" in {f.case for f in everything} else everything[0].case
    figures, styles = [], []
    for figure in sorted((f for f in everything if f.case == case), key=lambda f: -f.value):
        scheme, _, who = figure.subject.partition(", ")
        color = {"GPU": _GPU, "CPU": _CPU}.get(who[:3], _PEER)
        label = f"{who}, 1 thread" if color == _PEER and not _is_foreign(who) else who
        figures.append(
            figure._replace(subject=f"{scheme}, {'torchpqc, ' * (color != _PEER)}{label}")
        )
        styles.append({"color": color, "hatch": "///" * _is_foreign(who), "edgecolor": "white"})
    order = distinct(figure.subject.partition(", ")[0] for figure in everything)
    pairs = sorted(
        zip(figures, styles, strict=True),
        key=lambda p: order.index(p[0].subject.partition(", ")[0]),
    )
    canvas = Canvas(figsize=(9, 0.2 * len(figures) + 2.2), layout="constrained")
    panel = canvas.subplots()
    _bars(panel, *zip(*pairs, strict=True))
    panel.set(xscale="log", xlabel=f"{case}, rows per second, each with its own key")
    panel.set_xlim(right=4 * max(figure.value for figure in figures))
    panel.xaxis.set_major_formatter(EngFormatter())
    return canvas


def tuned_beside_fixed(run: Run) -> Canvas:
    """The paper's three measures, as multiples of those at its fixed batch."""
    values = {(f.subject, f.case): f for f in of_table(run, "sides")}
    subjects = distinct(subject for subject, _ in values)
    canvas = Canvas(figsize=(9, 0.3 * len(subjects) + 1.6), layout="constrained")
    titles = "latency l", "throughput c", "l/c, which tuning minimises"
    for i, panel in enumerate(canvas.subplots(1, 3, sharey=True)):
        figures = []
        for subject in subjects:
            ratios = [
                values[subject, f"{x}, tuned"].value / values[subject, f"{x}, fixed"].value
                for x in "lc"
            ]
            figures.append(Figure(subject, "", 0, [*ratios, ratios[0] / ratios[1]][i], "%"))
        _bars(panel, figures, [{"color": _GPU}] * len(figures))
        panel.axvline(1, color="black", linewidth=0.6, zorder=0)
        panel.margins(x=0.25)
        panel.locator_params(axis="x", nbins=4)
        panel.set(title=titles[i], xlabel="tuned over fixed")
    return canvas


_DRAWINGS: dict[str, Callable[[Run], Canvas]] = {
    **dict.fromkeys(("batches", "tmvp", "saber", "karatsuba", "mceliece"), by_batch),
    "lwe": by_dimension,
    "peers": against_peers,
    "tuning": tuned_beside_fixed,
}


def draw(run: Run, path: Path) -> None:
    """Does nothing for a suite that has no plot."""
    drawable = run.suite != "tuning" or of_table(run, "sides")
    if run.suite in _DRAWINGS and drawable:
        canvas = _DRAWINGS[run.suite](run)
        host = run.environment.get("host")
        canvas.suptitle(
            run.environment["device"] + f", in a host with {host}" * bool(host), fontsize=10
        )
        canvas.savefig(path, dpi=110, metadata={"Software": None})
