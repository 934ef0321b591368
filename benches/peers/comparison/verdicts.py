"""Whether each target holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .samples import Figure, Samples, Trial
from .workloads import BEST, DEFAULT, FEATURE_LIMITS, OURS, WORKLOADS, Workload


@dataclass(frozen=True)
class Verdict:
    label: str
    peer: str
    ratio: float | None
    limit: float

    @property
    def holds(self) -> bool:
        return self.ratio is not None and self.ratio <= self.limit


def trials(
    samples: Samples, among: Iterable[Workload] = WORKLOADS.values()
) -> Iterator[tuple[Workload, Trial]]:
    return ((it, samples.trials[it.name]) for it in among if it.name in samples.trials)


def ratio(ours: Figure | None, theirs: Figure | None) -> float | None:
    return ours.median / theirs.median if ours and theirs and theirs.median > 0 else None


def verdicts(samples: Samples, among: Iterable[Workload] = WORKLOADS.values()) -> Iterator[Verdict]:
    for workload, trial in trials(samples, among):
        for target in workload.targets:
            metric = target.metric or workload.cost
            ours, theirs = (trial.figure(workload, it, metric) for it in (OURS, target.peer))
            label = f"{workload.name} ({metric})" if target.metric else workload.name
            peer = f"{BEST}: {theirs.program}" if theirs and target.peer == BEST else target.peer
            yield Verdict(label, peer, ratio(ours, theirs), target.limit)


def over_default(workload: Workload, trial: Trial, variant: str) -> float | None:
    """The cost of one of phaseloop's variants over that of its default."""
    return ratio(*(trial.of_variant(OURS, it, workload.cost) for it in (variant, DEFAULT)))


def feature_verdicts(samples: Samples) -> Iterator[Verdict]:
    for workload, trial in trials(samples):
        for feature in workload.features:
            if limit := FEATURE_LIMITS[feature]:
                label = f"{workload.name} ({feature})"
                yield Verdict(label, OURS, over_default(workload, trial, feature), limit)
