"""The results, what counts as a change in them, and their tables in Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from .measure import Entrant
from .workloads import PEERS, Workload

NOTHING = "-"
SAMPLES_TO_DECIDE = 5
NOISE = {"instructions": 0.01, "wall": 0.1, "cpu": 0.1, "bytes": 0.02}
"""The gap between two sets of samples that is still no change. A new layout alone moves times."""

Samples = Sequence[float]
Row = list[str]


@dataclass
class Trial:
    """The interleaved runs of one workload. Only figures of one trial are ever compared."""

    workload: Workload
    samples: dict[tuple[Entrant, str], list[float]] = field(default_factory=dict)

    def add(self, entrant: Entrant, metric: str, value: float) -> None:
        self.samples.setdefault((entrant, metric), []).append(value)

    def of(self, entrant: Entrant, metric: str = "") -> Samples:
        return self.samples.get((entrant, metric or self.workload.metric), [])

    def best(self, runtime: str, metric: str = "") -> Samples:
        ways = (self.of(Entrant(runtime, it), metric) for it in ["", self.workload.tokio])
        return min(filter(None, ways), key=median, default=[])


def are_apart(before: Samples, after: Samples, gap: float) -> bool:
    return min(after) > max(before) * (1 + gap) or min(before) > max(after) * (1 + gap)


def change(before: Samples, after: Samples, metric: str) -> float:
    """As a share of `before`. It is zero unless every sample agrees, by more than the noise."""
    if min(len(before), len(after)) < SAMPLES_TO_DECIDE or median(before) <= 0:
        return 0
    return median(after) / median(before) - 1 if are_apart(before, after, NOISE[metric]) else 0


def changes(trial: Trial, before: Entrant, after: Entrant) -> list[float]:
    metrics = ["instructions", trial.workload.metric]
    return [change(trial.of(before, it), trial.of(after, it), it) for it in metrics]


def number(samples: Samples) -> str:
    if not samples:
        return NOTHING
    value = median(samples)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def with_spread(samples: Samples) -> str:
    if len(samples) < 2 or median(samples) <= 0:
        return number(samples)
    return f"{number(samples)}±{(max(samples) - min(samples)) / 2 / median(samples):.0%}"


def ratio(ours: Samples, theirs: Samples) -> str:
    if not ours or not theirs or median(theirs) <= 0:
        return NOTHING
    is_tie = len(ours) > 1 and not are_apart(ours, theirs, 0)
    return f"{'≈' if is_tie else ''}{median(ours) / median(theirs):.2f}"


def label(workload: Workload) -> str:
    return workload.name + (" (bytes)" if workload.metric == "bytes" else "")


def markdown(header: Row, rows: list[Row], text_columns: int) -> str:
    """Padded, to read as well in a terminal. Numbers follow the text columns, and align right."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]

    def line(row: Row) -> str:
        pads = [str.ljust] * text_columns + [str.rjust] * len(row)
        return f"| {' | '.join(pad(it, width) for pad, it, width in zip(pads, row, widths))} |"

    rule = ("-" * (it + 1) + ("-" if i < text_columns else ":") for i, it in enumerate(widths))
    return "\n".join([line(header), f"|{'|'.join(rule)}|", *map(line, rows)])


def phases(trials: list[Trial]) -> str:
    def row(it: Trial) -> Row:
        instructions, allocations = (it.of(Entrant(), m) for m in ["instructions", "allocations"])
        figures = [number(instructions), with_spread(it.of(Entrant())), number(allocations)]
        return [it.workload.phase, it.workload.name, *figures]

    header = ["phase", "operation", "instructions", "ns", "allocations"]
    return markdown(header, list(map(row, trials)), 2)


def loop(trials: list[Trial]) -> str:
    peers = [it for it in PEERS if any(trial.best(it) for trial in trials)]

    def row(it: Trial) -> Row:
        name = label(it.workload)
        ours = it.of(Entrant())
        figures = [number(it.of(Entrant(), "instructions")), with_spread(ours)]
        return [name, *figures, *(ratio(ours, it.best(peer)) for peer in peers)]

    header = ["workload", "instructions", "ns", *(f"÷{it}" for it in peers)]
    return markdown(header, list(map(row, trials)), 1)


def service(trials: list[Trial]) -> str:
    def row(it: Trial) -> Row:
        ratios = [
            ratio(it.of(Entrant(variant=variant), metric), it.best("tokio", metric))
            for metric in ["cpu", "instructions"]
            for variant in ["", "tokio"]
        ]
        return [it.workload.name, with_spread(it.best("tokio")), *ratios]

    header = ["workload", "tokio's ns", "time", "`.tokio()`", "instructions", "`.tokio()`"]
    return markdown(header, list(map(row, trials)), 1)


BY_NAME = {"phases": phases, "loop": loop, "service": service}


def pairs(compared: list[tuple[Trial, Entrant, Entrant]], names: tuple[str, str]) -> str:
    """Each row sets one entrant beside another, and marks only a change that is beyond the noise."""

    def row(trial: Trial, before: Entrant, after: Entrant) -> Row:
        cells = [label(trial.workload), after.variant]
        for metric in ["instructions", trial.workload.metric]:
            old, new = trial.of(before, metric), trial.of(after, metric)
            share = change(old, new, metric)
            cells += [number(old), number(new), f"**{share:+.1%}**" if share else ""]
        return cells

    header = ["workload", "variant"]
    for unit in ["instructions", "ns"]:
        header += [f"{unit}: {names[0]}", names[1], "change"]
    return markdown(header, [row(*it) for it in compared], 2)
