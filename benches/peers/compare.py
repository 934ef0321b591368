#!/usr/bin/env python3
"""Builds phaseloop and its peers, runs them interleaved, and prints the comparison."""

import argparse
import resource
import signal
import sys
from pathlib import Path

from comparison import machine, page
from comparison.build import NAMES, OPTIMIZED, UNOPTIMIZED, Program, build_program
from comparison.commands import Command, Failed, Missing
from comparison.measure import needs
from comparison.report import report
from comparison.rounds import note, progress, run_trial
from comparison.samples import Samples
from comparison.verdicts import feature_verdicts, verdicts
from comparison.workloads import GROUPS, OURS, RIVALS, WORKLOADS, Workload

SPARE_DESCRIPTORS = 200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"workloads: {' '.join(WORKLOADS)}"
    )
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"or a group: {' or '.join(GROUPS)}; default: all",
    )
    add("--peers", nargs="+", choices=RIVALS, default=RIVALS, help="default: all")
    add("--rounds", type=int, default=5, help="default: %(default)s")
    add("--seconds", type=int, default=1, help="of load on each server; default: %(default)s")
    add(
        "--samples",
        type=Path,
        metavar="FILE",
        help="keep the samples in this JSON file; a workload that is run replaces only its own",
    )
    add("--report-only", action="store_true", help="run nothing, and report from --samples")
    add("--build-only", action="store_true", help="stop after building")
    add(
        "--smoke", action="store_true", help="only show that it works: one short round, unoptimized"
    )
    add("--write-docs", action="store_true", help="update docs/performance.md and its chart")
    add("--check", action="store_true", help="exit 1 unless every target reported holds")
    options = parser.parse_args()
    choices = [*GROUPS, *WORKLOADS]
    if unknown := [it for it in options.workloads if it not in choices]:
        parser.error(f"no workload {', '.join(unknown)}; choose from {', '.join(choices)}")
    if options.smoke and (options.samples or options.write_docs or options.check):
        parser.error("--smoke measures nothing, so it takes no --samples, --write-docs or --check")
    if options.rounds < 1 or options.seconds < 1:
        parser.error("--rounds and --seconds must be at least 1")
    if options.report_only and (options.workloads or not options.samples):
        parser.error("--report-only needs --samples FILE, and takes no workloads")
    if options.samples and not options.samples.parent.is_dir():
        parser.error(f"--samples: there is no folder {options.samples.parent}")
    if sys.platform != "linux" and not options.report_only:
        parser.error("the comparison needs Linux; `cargo bench` does not")
    return options


def load_samples(path: Path) -> Samples:
    try:
        return Samples.load(path)
    except OSError as error:
        raise Failed(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise Failed(f"{path} is not a file of samples") from None


def samples_to_extend(path: Path | None) -> Samples:
    here = machine.description()
    samples = load_samples(path) if path and path.exists() else Samples(here)
    if samples.machine != here:
        raise Failed(f"{path} is from another machine ({samples.machine}); name a new file")
    return samples


def within_descriptor_limit(workloads: list[Workload]) -> list[Workload]:
    """Raises the limit as far as allowed, and leaves out what needs more."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    too_big = [it for it in workloads if it.kind == "idle" and it.size + SPARE_DESCRIPTORS > hard]
    for it in too_big:
        note(f"going on without {it.name}: it needs `ulimit -Hn {it.size + SPARE_DESCRIPTORS}`")
    return [it for it in workloads if it not in too_big]


def chosen(names: list[str]) -> list[Workload]:
    """The workloads that these names and groups stand for, each of them once."""
    groups = (GROUPS.get(it) or [WORKLOADS[it]] for it in names or GROUPS)
    return list({it.name: it for group in groups for it in group}.values())


def build(wanted: set[str], profile: Command) -> dict[str, Program]:
    built = {}
    for name in filter(wanted.__contains__, NAMES):
        progress(f"building {name}")
        try:
            built[name] = build_program(name, profile)
        except Missing as advice:
            note(f"going on without {name}: {advice}")
        except Failed as error:
            raise Failed(f"{name} does not build: {error}") from None
    return built


def take_samples(options: argparse.Namespace) -> Samples:
    samples = samples_to_extend(options.samples)
    workloads = within_descriptor_limit(chosen(options.workloads))
    profile, rounds = OPTIMIZED, options.rounds
    if options.smoke:
        workloads, profile, rounds = [it.shrunk() for it in workloads], UNOPTIMIZED, 1
    programs = [OURS, *dict.fromkeys(options.peers)]
    wanted = {it for work in workloads for program in programs for it in needs(work, program)}
    built = build(wanted, profile)
    if options.build_only:
        return samples
    samples.versions |= {name: it.version for name, it in built.items() if it.version}
    workloads = [it for it in workloads if built.keys() >= set(needs(it, OURS))]
    for done, workload in enumerate(workloads):
        heading = f"[{done + 1}/{len(workloads)}]"
        trial = run_trial(workload, programs, built, rounds, options.seconds, heading)
        samples.trials[workload.name] = trial
        # Now, so that an interrupted run keeps what it has finished.
        if options.samples:
            samples.save(options.samples)
    return samples


def compare(options: argparse.Namespace) -> bool:
    if options.write_docs:
        # A page without markers should fail now, not after the run.
        page.written_parts()
    samples = load_samples(options.samples) if options.report_only else take_samples(options)
    progress("")
    if options.build_only:
        return True
    if not samples.trials:
        raise Failed("nothing was measured")
    print(report(samples))
    if options.smoke:
        note("these figures mean nothing: --smoke runs unoptimized programs, briefly")
    if options.write_docs:
        if absent := [it for it in WORKLOADS if it not in samples.trials]:
            raise Failed(
                f"the docs show every workload, and these have no samples: {' '.join(absent)}"
            )
        page.rewrite(samples)
        note(f"wrote {page.PAGE} and {page.CHART.name}")
    if any(trial.broken for trial in samples.trials.values()):
        return False
    return not options.check or all(
        it.holds for it in [*verdicts(samples), *feature_verdicts(samples)]
    )


if __name__ == "__main__":
    # As an exception, so that a running server is stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(0 if compare(parse_arguments()) else 1)
    except Failed as error:
        note(f"compare.py: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        note("interrupted")
        sys.exit(130)
