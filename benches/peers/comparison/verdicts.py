"""Whether each target holds."""

from collections.abc import Iterator
from dataclasses import dataclass

from .samples import Figure, Samples, Trial
from .workloads import BEST, OURS, WORKLOADS, Workload


@dataclass(frozen=True)
class Verdict:
    label: str
    peer: str
    ratio: float | None
    limit: float

    @property
    def holds(self) -> bool:
        return self.ratio is not None and self.ratio <= self.limit


def trials(samples: Samples) -> Iterator[tuple[Workload, Trial]]:
    return ((it, samples.trials[name]) for name, it in WORKLOADS.items() if name in samples.trials)


def ratio(ours: Figure | None, theirs: Figure | None) -> float | None:
    return ours.median / theirs.median if ours and theirs and theirs.median > 0 else None


def verdicts(samples: Samples) -> Iterator[Verdict]:
    for workload, trial in trials(samples):
        for target in workload.targets:
            metric = target.metric or workload.cost
            ours, theirs = (trial.figure(workload, it, metric) for it in (OURS, target.peer))
            label = f"{workload.name} ({metric})" if target.metric else workload.name
            peer = f"{BEST}: {theirs.program}" if theirs and target.peer == BEST else target.peer
            yield Verdict(label, peer, ratio(ours, theirs), target.limit)
