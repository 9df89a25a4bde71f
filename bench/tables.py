"""Markdown tables from saved figures."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

from .results import Figure, Run, others

T = TypeVar("T")

_PREFIXES = {12: "T", 9: "G", 6: "M", 3: "k", 0: "", -3: "m", -6: "µ", -9: "n"}
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_MAX_COLUMNS = 8


def distinct(values: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(values))


def _three_digits(value: float) -> str:
    return f"{value:,.{max(2 - math.floor(math.log10(float(f'{value:.3g}'))), 0) if value else 0}f}"


def shown(figure: Figure) -> str:
    value, unit = figure.value, figure.unit
    if unit in ("t", "%"):
        text = f"{value:.1f}" if unit == "t" else f"{value:.{0 if value >= 0.1 else 1}%}"
    elif unit == "x":
        text = f"{value:.2f}"
    elif unit == "B":
        text = (
            f"{_three_digits(value / 2**20)} MiB" if value >= 2**20 else f"{value / 1024:.0f} KiB"
        )
    else:
        lowest = 0 if unit.endswith("/s") else min(_PREFIXES)
        power = next((p for p in _PREFIXES if p >= lowest and value >= 0.9995 * 10**p), lowest)
        text = f"{_three_digits(value / 10**power)} {_PREFIXES[power]}{unit}"
    return f"{text}, {figure.note}" if figure.note else text


def _rows(batch: int) -> str:
    """Zero stands for a figure of others whose batch is not known."""
    if batch < 1024 or batch & batch - 1:
        return f"{batch:,}" if batch else ""
    return "2" + str(batch.bit_length() - 1).translate(_SUPERSCRIPTS)


def is_sweep(figures: Sequence[Figure]) -> bool:
    return len({(figure.subject, figure.case) for figure in figures}) < len(figures)


def _by_batch(figures: Sequence[Figure]) -> list[list[str]]:
    batches = sorted({figure.batch for figure in figures})
    if len(batches) > _MAX_COLUMNS:
        ends = {batches[0], *{figure.subject: figure.batch for figure in figures}.values()}
        batches = [b for b in batches if b in ends or b.bit_length() % 3 == 1]
    cases = distinct(figure.case for figure in figures)
    lines = [["rows in a call", *(f"{batch:,}" for batch in batches)]]
    for case in cases:
        if len(cases) > 1:
            lines.append([f"**{case}**", *[""] * len(batches)])
        for subject in distinct(f.subject for f in figures if f.case == case):
            own = {f.batch: shown(f) for f in figures if (f.subject, f.case) == (subject, case)}
            lines.append([subject, *(own.get(batch, "") for batch in batches)])
    return lines


def _by_case(figures: Sequence[Figure]) -> list[list[str]]:
    """Where the cells of a row differ in their batch, each has its own in brackets."""
    cases = distinct(figure.case for figure in figures)
    columns = cases if len(cases) <= _MAX_COLUMNS else cases[:1]
    subjects = distinct(figure.subject for figure in figures)
    groups = distinct(subject.partition(", ")[0] for subject in subjects)
    even = len({(figure.subject, figure.batch) for figure in figures}) == len(subjects)
    batched = even and any(figure.batch > 1 for figure in figures)
    head = ["", "rows", *columns] if batched else ["", *columns]
    if columns != cases:
        head.append("others")
    lines = [head]
    for subject in sorted(subjects, key=lambda subject: groups.index(subject.partition(", ")[0])):
        own = [figure for figure in figures if figure.subject == subject]
        cells = {
            f.case: shown(f) if even or not f.batch else f"{shown(f)} ({_rows(f.batch)})"
            for f in own
        }
        line = [subject, _rows(own[0].batch)] if batched else [subject]
        line += [cells.pop(case, "") for case in columns]
        if columns != cases:
            line.append("; ".join(map(" ".join, cells.items())))
        lines.append(line)
    return lines


def markdown(figures: Sequence[Figure]) -> str:
    head, *body = _by_batch(figures) if is_sweep(figures) else _by_case(figures)
    lines = [head, ["---", *["---:"] * (len(head) - 1)], *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def caption(run: Run) -> str:
    facts = dict(run.environment)
    device, date = facts.pop("device"), facts.pop("date")
    return f"{device}; {', '.join(f'{name} {value}' for name, value in facts.items())}; {date}."


def of_table(run: Run, table: str = "") -> list[Figure]:
    """Returns a table's figures. The main table also gets those of others that bear on it."""
    own = [figure for figure in run.figures if figure.table == table]
    if table:
        return own
    cases, groups = {f.case for f in own}, {f.subject.partition(", ")[0] for f in own}
    return own + [
        figure
        for figure in others(run.suite)
        if figure.case in cases and (is_sweep(own) or figure.subject.partition(", ")[0] in groups)
    ]


def report(run: Run) -> str:
    tables = []
    for name in distinct(figure.table for figure in run.figures):
        table = markdown(of_table(run, name))
        tables.append(f"{name}:\n\n{table}" if name else table)
    return "\n".join([*tables, caption(run)]) + "\n"
