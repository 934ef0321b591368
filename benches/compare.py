#!/usr/bin/env python3
"""Measures phaseloop in instructions and in time, beside its peers or a saved baseline."""

import argparse
import os
import re
import resource
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path

from harness import programs, tables
from harness.measure import Entrant, Run, helpers
from harness.programs import Command, Failed, Missing, Unsupported
from harness.tables import NOISE, SAMPLES_TO_DECIDE, Trial
from harness.workloads import OURS, PEERS, TABLES, VARIANTS, WORKLOADS, Workload

PAGE = programs.ROOT / "docs/performance.md"


def baseline_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise argparse.ArgumentTypeError("a name has only letters, digits, `_`, `.` and `-`")
    return name


def parse_arguments() -> argparse.Namespace:
    rows = [it.name for table in TABLES.values() for it in table]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"workloads: {' '.join(rows)}")
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="a workload, or phases, loop, service or variants; default: phases loop",
    )
    add("--save-baseline", type=baseline_name, metavar="NAME", help="keep these programs")
    add(
        "--baseline",
        type=baseline_name,
        metavar="NAME",
        help="run those kept too; exit 1 if they are faster",
    )
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all")
    add("--rounds", type=int, default=SAMPLES_TO_DECIDE, help="default: %(default)s")
    add("--write-docs", action="store_true", help="put each table in docs/performance.md")
    add("--build-only", action="store_true", help="build now, to measure on a quiet machine")
    add("--smoke", action="store_true", help="only show that it works: tiny, and unoptimized")
    options = parser.parse_args()
    options.names = options.names or ["phases", "loop"]
    if unknown := set(options.names) - {*TABLES, "variants", *rows}:
        parser.error(f"there is no {', '.join(unknown)}; --help lists the workloads")
    options.rounds = 1 if options.smoke else options.rounds
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.write_docs and (options.smoke or set(options.names) - {*TABLES}):
        parser.error(f"--write-docs takes only whole tables ({', '.join(TABLES)}), and no --smoke")
    return options


@cache
def note(text: str) -> None:
    """Says each thing once."""
    print(text, file=sys.stderr, flush=True)


@dataclass
class Plan:
    """Who runs a workload, and which pairs of them are then compared, as before and after."""

    workload: Workload
    entrants: list[Entrant]
    pairs: list[tuple[Entrant, Entrant]]
    table: str


def plan_row(workload: Workload, options: argparse.Namespace) -> Plan:
    ours = [Entrant(), *[Entrant(variant="tokio")] * (workload.table == "service")]
    pairs = [(replace(it, is_baseline=True), it) for it in ours if options.baseline]
    able = {"phases": [], "loop": PEERS, "service": ["tokio"]}[workload.table]
    peers = [Entrant(it) for it in able if it in options.peers]
    if workload.tokio and Entrant("tokio") in peers:
        peers.append(Entrant("tokio", workload.tokio))
    return Plan(workload, [*(kept for kept, _ in pairs), *ours, *peers], pairs, workload.table)


def plan_variant(name: str, variant: str, options: argparse.Namespace) -> Plan:
    workload = WORKLOADS[name]
    if variant.startswith("batch="):
        workload, variant = replace(workload, counted=0), "batch=100" if options.smoke else variant
    pair = Entrant(), Entrant(variant=variant)
    return Plan(workload, list(pair), [pair], "variants")


def plans(options: argparse.Namespace) -> list[Plan]:
    chosen = {*options.names, *(it.name for name in options.names for it in TABLES.get(name, []))}
    rows = [plan_row(it, options) for it in WORKLOADS.values() if it.name in chosen]
    return rows + [plan_variant(*it, options) for it in VARIANTS if "variants" in chosen]


def prepare(plan: Plan, options: argparse.Namespace) -> list[Run]:
    """Builds the programs. A run that needs one which is not installed is left out, with a note."""

    def command(entrant: Entrant) -> Command:
        if not entrant.is_baseline:
            return programs.build(entrant.program(plan.workload), options.smoke)
        path = programs.baseline_folder(options.baseline) / entrant.program(plan.workload)
        if not path.exists():
            saving = f"{plan.workload.name} --save-baseline {options.baseline}"
            raise Failed(f"there is no {path}: at the commit to compare with, run `{saving}`")
        return [path]

    runs = []
    for entrant in plan.entrants:
        try:
            others = {it: programs.build(it, options.smoke) for it in helpers(plan.workload)}
            runs.append(Run(plan.workload, entrant, command(entrant), others))
        except Missing as why:
            note(str(why))
    return runs


def run_trial(plan: Plan, runs: list[Run], options: argparse.Namespace) -> Trial:
    """Runs the programs in turn, so that a slow spell of the machine hits them all."""
    workload = plan.workload.shrunk() if options.smoke else plan.workload
    trial = Trial(workload)
    for _ in range(options.rounds):
        for run in list(runs):
            try:
                for metric, value in run.sample(workload.size).items():
                    trial.add(run.entrant, metric, value)
            except Unsupported:
                runs.remove(run)
        # Nobody always runs first.
        runs.reverse()

    def count() -> None:
        # A count leaves out the kernel, so it compares only with a peer that runs the same code.
        counted = [it for it in runs if it.entrant.runtime == OURS or workload.table == "service"]
        # Unlike times, counts can be taken side by side.
        with ThreadPoolExecutor() as threads:
            figures = threads.map(lambda it: it.instructions(workload.counted), counted)
            for run, figure in zip(counted, figures):
                trial.add(run.entrant, "instructions", figure)

    if not shutil.which("valgrind"):
        note("going on without instructions: they need `apt install valgrind`")
    elif workload.counted and runs:
        count()
        # A count that depends on timing can differ by chance, so a difference has to repeat.
        counts = ([trial.of(it, "instructions") for it in pair] for pair in plan.pairs)
        if any(tables.are_apart(old, new, NOISE["instructions"]) for old, new in counts):
            for _ in range(SAMPLES_TO_DECIDE - 1):
                count()
    return trial


def stolen_seconds() -> float:
    """The time that a hypervisor has kept from this machine, for each core."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


def setting(trials: list[Trial], steal: float, options: argparse.Namespace) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    runtimes = {entrant.runtime for trial in trials for entrant, _ in trial.samples}
    crates = ["hyper", "axum"] * (trials[0].workload.table == "service")
    names = ["rustc", *(it for it in PEERS if it in runtimes), *crates]
    versions = ", ".join(programs.version(it, options.smoke) for it in names)
    machine = f"{model[1] if model else os.uname().machine}, {os.cpu_count()} cores"
    return f"{machine}; {versions}; rounds: {options.rounds}; steal: {steal:.0%}."


def write_docs(name: str, table: str) -> None:
    marked = re.compile(f"(?<=<!-- {name} -->).*?(?=<!-- end -->)", re.DOTALL)
    text, found = marked.subn(lambda _: f"\n{table}\n", PAGE.read_text("utf-8"))
    if not found:
        raise Failed(f"{PAGE} needs the lines <!-- {name} --> and <!-- end -->")
    PAGE.write_text(text, "utf-8")


def compare(options: argparse.Namespace) -> bool:
    """Returns whether nothing is slower than the baseline."""
    note(
        "building"
        + "; --smoke runs unoptimized programs, so its figures mean nothing" * options.smoke
    )
    prepared = [(plan, prepare(plan, options)) for plan in plans(options)]
    changes: list[tuple[Trial, Entrant, Entrant]] = []
    for name, group in groupby([] if options.build_only else prepared, lambda it: it[0].table):
        trials, pairs, began, stolen = [], [], time.monotonic(), stolen_seconds()
        for plan, runs in group:
            note(f"measuring {plan.workload.name}")
            trials.append(trial := run_trial(plan, runs, options))
            pairs += [(trial, before, after) for before, after in plan.pairs]
        if name == "variants":
            print(f"{tables.pairs(pairs, ('default', 'variant'))}\n")
            continue
        steal = (stolen_seconds() - stolen) / (time.monotonic() - began)
        table = f"{tables.BY_NAME[name](trials)}\n\n{setting(trials, steal, options)}"
        print(f"{table}\n", flush=True)
        changes += pairs
        if options.write_docs:
            write_docs(name, table)
    if options.save_baseline:
        ours = [it for _, runs in prepared for it in runs if it.entrant == Entrant()]
        kept = {it.entrant.program(it.workload): Path(str(it.command[0])) for it in ours}
        programs.save_baseline(options.save_baseline, kept)
    if not changes:
        return True
    shares = [share for it in changes for share in tables.changes(*it) if share]
    print(tables.pairs(changes, (options.baseline, "now")))
    print(f"\nChanges beyond the noise: {len(shares) or 'none'}.")
    if options.rounds < SAMPLES_TO_DECIDE:
        print(f"Times were not judged: that takes {SAMPLES_TO_DECIDE} rounds.")
    return all(it < 0 for it in shares)


if __name__ == "__main__":
    if sys.platform != "linux":
        sys.exit("compare.py needs Linux; `cargo bench --bench phases` does not")
    # As an exception, so that a running server is stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # For the workloads with 9,000 sockets.
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard_limit, 65536), hard_limit))
    try:
        sys.exit(0 if compare(parse_arguments()) else 1)
    except (Failed, OSError) as error:
        note(f"compare.py: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit("interrupted")
