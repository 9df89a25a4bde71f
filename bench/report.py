"""Tables and plots from saved figures."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from .results import ROOT, Figure, Run

T = TypeVar("T")

PUBLISHED = ROOT / "bench" / "results"
DOCS = ROOT / "docs"
_SCALES: dict[str, list[tuple[float, str]]] = {
    "/s": [(1e6, "M/s"), (1e3, "k/s"), (1, "/s")],
    "s": [(1e-3, "ms"), (1e-6, "µs")],
    "B": [(2**20, "MiB"), (2**10, "KiB")],
}
_SLOT = re.compile(r"(<!-- figures: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _distinct(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))


def _three_digits(value: float) -> str:
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0) if value else 0}f}"


def shown(figure: Figure) -> str:
    if figure.unit == "t":
        return f"{figure.value:.1f}"
    scales = _SCALES[figure.unit]
    scale, name = next((each for each in scales if figure.value >= each[0]), scales[-1])
    return f"{_three_digits(figure.value / scale)} {name}"


def caption(run: Run) -> str:
    facts = dict(run.environment)
    device, date = facts.pop("device"), facts.pop("date")
    return f"{device}; {', '.join(f'{name} {value}' for name, value in facts.items())}; {date}."


def table(run: Run) -> str:
    """Markdown with a row for each subject, at its largest batch, and a column for each case."""
    cases = _distinct(figure.case for figure in run.figures)
    lines = [["", "rows", *cases], ["---", *["---:"] * (len(cases) + 1)]]
    for subject in _distinct(figure.subject for figure in run.figures):
        own = [figure for figure in run.figures if figure.subject == subject]
        last = {figure.case: figure for figure in own}
        cells = (shown(last[case]) if case in last else "" for case in cases)
        lines.append([subject, f"{own[-1].batch:,}", *cells])
    if all(case.endswith(" rows") for case in cases):
        lines = [[line[0], *line[2:]] for line in lines]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{caption(run)}\n"


def is_sweep(run: Run) -> bool:
    return len({(figure.subject, figure.case) for figure in run.figures}) < len(run.figures)


def plot(run: Run, path: Path) -> None:
    """Rate against batch: a panel for each case, and a line for each subject."""
    from matplotlib.figure import Figure as Canvas
    from matplotlib.ticker import EngFormatter

    cases = _distinct(figure.case for figure in run.figures)
    canvas = Canvas(figsize=(3.6 * len(cases) + 1.5, 3.6), layout="constrained")
    panels = canvas.subplots(1, len(cases), sharey=True, squeeze=False)[0]
    for panel, case in zip(panels, cases, strict=True):
        for subject in _distinct(figure.subject for figure in run.figures):
            points = [f for f in run.figures if (f.subject, f.case) == (subject, case)]
            panel.loglog([f.batch for f in points], [f.value for f in points], ".-", label=subject)
        panel.set(title=case, xlabel="rows in a call")
        panel.grid(alpha=0.3)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(EngFormatter())
    panels[0].set_ylabel("rows per second")
    canvas.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    canvas.suptitle(run.environment["device"])
    canvas.savefig(path, dpi=110)


def with_tables(page: str) -> str:
    """The page with each of its slots filled from the published figures."""
    return _SLOT.sub(lambda m: m[1] + table(Run.load(PUBLISHED / f"{m[2]}.json")) + m[3], page)


def write_docs() -> None:
    for page in DOCS.glob("*.md"):
        page.write_text(with_tables(page.read_text()))
    for path in PUBLISHED.glob("*.json"):
        if is_sweep(run := Run.load(path)):
            plot(run, DOCS / f"{path.stem}.png")
