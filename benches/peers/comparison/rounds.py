"""Running a workload's programs in turn, so that a slow spell of the machine hits them all."""

import shutil
import sys
import time
from collections.abc import Mapping

from .build import Program
from .commands import Failed, Unsupported
from .machine import stolen_seconds
from .measure import measure, needs
from .samples import Trial
from .workloads import Workload


def progress(text: str) -> None:
    """One line that rewrites itself on a terminal, and a line each in a log."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{text[:width]}", end="", file=sys.stderr, flush=True)
    elif text:
        note(text)


def note(text: str) -> None:
    progress("")
    print(text, file=sys.stderr, flush=True)


def run_trial(
    workload: Workload,
    programs: list[str],
    built: Mapping[str, Program],
    rounds: int,
    seconds: int,
    heading: str,
) -> Trial:
    trial = Trial(rounds=rounds)
    ready = [it for it in programs if built.keys() >= set(needs(workload, it))]
    entries = [(program, variant) for program in ready for variant in workload.variants(program)]
    began, stolen = time.monotonic(), stolen_seconds()
    for number in range(1, rounds + 1):
        progress(f"{heading} {workload.name}, round {number} of {rounds}")
        for program, variant in list(entries):
            try:
                sample = measure(workload, program, variant, built, seconds)
                trial.runs.setdefault(program, {}).setdefault(variant, []).append(sample)
            except Unsupported:
                entries.remove((program, variant))
            except Failed as error:
                note(f"{workload.name} failed on {program} ({variant}): {error}")
                entries.remove((program, variant))
                trial.broken.append(program)
        # Nobody always runs first.
        entries.reverse()
    trial.steal = (stolen_seconds() - stolen) / (time.monotonic() - began)
    return trial
