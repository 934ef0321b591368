"""Running other programs."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

PEERS = Path(__file__).resolve().parents[1]
ROOT = PEERS.parents[1]

UNSUPPORTED_STATUS = 3
PATIENCE = 120
"""Seconds after which a program counts as hung."""

Command = Sequence[str | int | Path]


class Failed(Exception):
    """A program did not build, crashed, or gave a wrong answer."""


class Missing(Exception):
    """Something is not installed or not allowed. The message says how to get it."""


class Unsupported(Exception):
    """The peer has no such workload."""


def pin_to(core: int) -> Callable[[], None]:
    """A `preexec_fn`. `core` indexes the cores that this process may use."""
    chosen = sorted(os.sched_getaffinity(0))[core]
    return lambda: os.sched_setaffinity(0, {chosen})


def check_status(command: Command, status: int, errors: str) -> None:
    if status == UNSUPPORTED_STATUS and "unsupported workload" in errors:
        raise Unsupported(errors.strip())
    if status:
        raise Failed(f"{Path(str(command[0])).name} exited {status}: {errors.strip()[-2000:]}")


def output_of(
    command: Command,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    core: int | None = None,
) -> str:
    try:
        done = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            check=False,
            text=True,
            cwd=ROOT,
            env=env,
            timeout=timeout,
            preexec_fn=None if core is None else pin_to(core),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(str(error)) from None
    check_status(command, done.returncode, done.stderr or done.stdout)
    return done.stdout.strip()
