"""The tables, in Markdown that is padded to read as well in a terminal."""

from collections.abc import Iterator

from .samples import Figure, Samples, Trial
from .verdicts import over_default, ratio, trials, verdicts
from .workloads import (
    BEST,
    CONTEXT,
    DEFAULT,
    EVERYDAY,
    FEATURE_LIMITS,
    LOOP,
    MONITOR,
    OURS,
    RIVALS,
    STYLE_LIMIT,
    STYLES,
    Workload,
)

Row = list[str]
NO_FIGURE = "-"
FEATURE_NAMES = {MONITOR: "a `Monitor`, scraped each second", CONTEXT: "a `context::Local` value"}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"


def factor(value: float | None) -> str:
    return NO_FIGURE if value is None else f"{value:.2f}"


def with_spread(figure: Figure | None, as_rate: bool = False) -> str:
    if figure is None:
        return NO_FIGURE
    values = [figure.median, figure.low, figure.high]
    median, *ends = [1e6 / it for it in values] if as_rate else values
    if figure.low == figure.high:
        return number(median)
    return f"{number(median)} ({number(min(ends))}–{number(max(ends))})"


def outcome(value: float | None, limit: float) -> str:
    return "no figure" if value is None else "holds" if value <= limit else "MISSED"


def tally(samples: Samples, among: list[Workload]) -> str:
    judged = list(verdicts(samples, among))
    return f"{sum(it.holds for it in judged)} of {len(judged)} targets hold."


def is_rate(workload: Workload, metric: str) -> bool:
    return workload.kind != "micro" and metric == "wall"


def table(heading: str, caption: str, header: Row, rows: list[Row], text_columns: int) -> str:
    """The columns after the first `text_columns` hold numbers, and align right."""
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = [
        "-" * (width - 1) + ("-" if i < text_columns else ":") for i, width in enumerate(widths)
    ]

    def line(row: Row) -> str:
        cells = (
            it.ljust(widths[i]) if i < text_columns else it.rjust(widths[i])
            for i, it in enumerate(row)
        )
        return f"| {' | '.join(cells)} |"

    return "\n".join([f"### {heading}", "", caption, "", *map(line, [header, rule, *rows])])


def programs(samples: Samples) -> list[str]:
    seen = {it for _, trial in trials(samples, LOOP) for it in [*trial.runs, *trial.broken]}
    return [it for it in [OURS, *RIVALS] if it in seen]


def setting(samples: Samples) -> str:
    by_rounds: dict[int, list[str]] = {}
    for workload, trial in trials(samples):
        by_rounds.setdefault(trial.rounds, []).append(workload.name)
    usual, *others = sorted(by_rounds, key=lambda count: -len(by_rounds[count]))
    rounds = [f"{usual}, interleaved", *(f"{it} for {', '.join(by_rounds[it])}" for it in others)]
    listed = (samples.versions.get(it, "") for it in [OURS, *RIVALS, "everyday"])
    # Two programs may be built from one crate.
    versions = dict.fromkeys(it for line in listed for it in line.split(", ") if it)
    return f"- Machine: {samples.machine}\n- Versions: {', '.join(versions)}\n- Rounds: {'; '.join(rounds)}"


def cell(workload: Workload, trial: Trial, program: str, metric: str) -> str:
    if program in trial.broken:
        return "failed"
    return with_spread(trial.figure(workload, program, metric), is_rate(workload, metric))


def everyday(samples: Samples) -> str:
    rows = []
    for workload, trial in trials(samples, EVERYDAY):
        [verdict] = verdicts(samples, [workload])
        cells = [cell(workload, trial, it, workload.cost) for it in (OURS, verdict.peer)]
        judged = [
            factor(verdict.ratio),
            factor(verdict.limit),
            outcome(verdict.ratio, verdict.limit),
        ]
        rows.append([workload.name, workload.operation, *cells, *judged, f"{trial.steal:.0%}"])
    caption = (
        "The same code on both runtimes. Nanoseconds of CPU time, over all threads: median (lowest–highest).\n"
        f"Below a ratio of 1, phaseloop is cheaper. {tally(samples, EVERYDAY)}\n"
        "`steal` is the time that the hypervisor took: above a few percent, distrust the row."
    )
    header = ["workload", "one operation", OURS, "tokio", "ratio", "limit", "verdict", "steal"]
    return table("Everyday work", caption, header, rows, 2)


def features(samples: Samples) -> str:
    rows = []
    for workload, trial in trials(samples):
        for feature in workload.features:
            without, with_it = (
                trial.of_variant(OURS, it, workload.cost) for it in (DEFAULT, feature)
            )
            added = number(with_it.median - without.median) if with_it and without else NO_FIGURE
            cost, limit = over_default(workload, trial, feature), FEATURE_LIMITS[feature]
            judged = [factor(cost), factor(limit), outcome(cost, limit) if limit else NO_FIGURE]
            rows.append([workload.name, FEATURE_NAMES[feature], added, *judged])
    caption = "What each adds to an operation on phaseloop, and the cost with it over that without."
    header = ["workload", "with", "added ns", "ratio", "limit", "verdict"]
    return table("The monitor and the context", caption, header, rows, 2)


def costs(samples: Samples) -> str:
    columns = programs(samples)

    def rows() -> Iterator[Row]:
        for workload, trial in trials(samples, LOOP):
            for metric in workload.metrics:
                as_rate = is_rate(workload, metric)
                unit = "1000/s" if as_rate else {"wall": "ns", "cpu": "CPU ns"}.get(metric, metric)
                cells = [cell(workload, trial, it, metric) for it in columns]
                ours, best = (trial.figure(workload, it, metric) for it in (OURS, BEST))
                yield [workload.name, unit, *cells, factor(ratio(ours, best)), f"{trial.steal:.0%}"]

    caption = (
        "For one operation: median (lowest–highest). Less is better, except for thousands of requests a second.\n"
        "`vs best` is phaseloop's cost over the cheapest peer's: above 1, phaseloop loses."
    )
    return table(
        "The loop's own costs",
        caption,
        ["workload", "unit", *columns, "vs best", "steal"],
        list(rows()),
        2,
    )


def latencies(samples: Samples) -> str:
    columns, rows = programs(samples), []
    for workload, trial in trials(samples, LOOP):
        for metric in ("p50", "p99"):
            figures = [trial.figure(workload, it, metric) for it in columns]
            if any(figures):
                cells = [number(it.median / 1000) if it else NO_FIGURE for it in figures]
                rows.append([workload.name, metric, *cells])
    caption = (
        "Microseconds for a round trip, with 64 connections at full load. Median of the rounds."
    )
    return table("Latency", caption, ["workload", "percentile", *columns], rows, 2)


def styles(samples: Samples) -> str:
    rows = []
    for workload, trial in trials(samples, LOOP):
        ratios = [over_default(workload, trial, it) for it in STYLES]
        if measured := [it for it in ratios if it is not None]:
            rows.append([workload.name, *map(factor, ratios), outcome(max(measured), STYLE_LIMIT)])
    caption = f"Cost over that of the default profile with callbacks. The limit is {STYLE_LIMIT}."
    return table("Variants", caption, ["workload", "`Profile::Node`", "await", "verdict"], rows, 1)


def targets(samples: Samples) -> str:
    rows = [
        [it.label, it.peer, factor(it.ratio), factor(it.limit), outcome(it.ratio, it.limit)]
        for it in verdicts(samples, LOOP)
    ]
    caption = f"phaseloop's median cost over the peer's. {tally(samples, LOOP)}"
    return table(
        "The loop's targets", caption, ["workload", "peer", "ratio", "limit", "verdict"], rows, 2
    )


def report(samples: Samples) -> str:
    sections = (setting, everyday, features, costs, latencies, styles, targets)
    return "\n\n".join(filter(None, (section(samples) for section in sections)))
