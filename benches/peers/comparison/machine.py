"""The machine that the figures come from."""

import os
import platform
import re
from pathlib import Path


def description() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    kernel = platform.release().partition("-")[0]
    return f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB, Linux {kernel}"


def stolen_seconds() -> float:
    """The time that the hypervisor has kept from this machine, per core."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)
