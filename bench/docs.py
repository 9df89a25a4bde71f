"""Fills the tables and plots of docs/ from the figures in bench/results."""

import re

from . import plots, tables
from .results import ROOT, Run
from .workloads import EACH_FAMILY

PUBLISHED = ROOT / "bench" / "results"
DOCS = ROOT / "docs"

# A file, and then a table of it. A star keeps one scheme of each family.
_SLOT = re.compile(r"(<!-- figures: (\S+)(?: (\w+))?( \*)? -->\n).*?(<!-- end -->)", re.DOTALL)


def _filled(slot: re.Match[str]) -> str:
    run = Run.load(PUBLISHED / f"{slot[2]}.json")
    if slot[3] == "environment":
        return f"{slot[1]}{tables.caption(run)}\n{slot[5]}"
    figures = tables.of_table(run, slot[3] or "")
    kept = [figure for figure in figures if not slot[4] or figure.subject in EACH_FAMILY]
    return slot[1] + tables.markdown(kept) + slot[5]


def with_tables(page: str) -> str:
    return _SLOT.sub(_filled, page)


def write() -> None:
    for page in DOCS.glob("*.md"):
        page.write_text(with_tables(page.read_text()))
    for path in PUBLISHED.glob("*.json"):
        plots.draw(Run.load(path), DOCS / f"{path.stem}.png")
