"""Every sample taken, the medians drawn from them, and their file."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .workloads import BEST, RIVALS, Workload

Sample = dict[str, float]


@dataclass(frozen=True, order=True)
class Figure:
    median: float
    low: float
    high: float
    program: str


@dataclass
class Trial:
    """The interleaved rounds of one workload. Only figures of one trial are ever compared."""

    runs: dict[str, dict[str, list[Sample]]] = field(default_factory=dict)
    """By program, then by variant."""
    broken: list[str] = field(default_factory=list)
    rounds: int = 0
    steal: float = 0
    """The share of the time that the hypervisor took."""

    def of_variant(self, program: str, variant: str, metric: str) -> Figure | None:
        values = [it[metric] for it in self.runs.get(program, {}).get(variant, []) if metric in it]
        if not values or program in self.broken:
            return None
        return Figure(statistics.median(values), min(values), max(values), program)

    def figure(self, workload: Workload, program: str, metric: str) -> Figure | None:
        if program != BEST:
            found = [
                self.of_variant(program, it, metric) for it in workload.counted_variants(program)
            ]
        elif set(self.broken) & set(RIVALS):
            # A rival that broke must not make the best easier to beat.
            return None
        else:
            found = [self.figure(workload, rival, metric) for rival in RIVALS]
        return min(filter(None, found), default=None)


@dataclass
class Samples:
    machine: str
    versions: dict[str, str] = field(default_factory=dict)
    trials: dict[str, Trial] = field(default_factory=dict)

    @staticmethod
    def load(path: Path) -> "Samples":
        saved = json.loads(path.read_bytes())
        trials = {name: Trial(**trial) for name, trial in saved["trials"].items()}
        return Samples(saved["machine"], saved["versions"], trials)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)) + "\n")
