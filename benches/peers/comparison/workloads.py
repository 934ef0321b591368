"""What is measured, and what phaseloop aims for. README.md defines each workload."""

from dataclasses import dataclass
from typing import Literal

OURS = "phaseloop"
RIVALS = ["libuv", "node", "tokio", "monoio"]
BEST = "best"
"""In a target, stands for the cheapest of the rivals."""

DEFAULT = "default"
STYLES = ["node", "await"]
"""phaseloop's variants. They are reported apart, and never count as its figure."""
STYLE_LIMIT = 1.5


@dataclass(frozen=True)
class Target:
    """Holds when phaseloop's median over the peer's is at most `limit`."""

    peer: str
    limit: float
    metric: str | None = None
    """By default, the workload's cost."""


@dataclass(frozen=True)
class Workload:
    name: str
    size: int
    """Operations; or bytes per echo, requests per HTTP write, or idle connections."""
    targets: list[Target]
    kind: Literal["micro", "echo", "http", "idle"] = "micro"
    metrics: tuple[str, ...] = ("wall",)
    """The figures to report. The first is the cost."""
    tokio: str | None = "localrt"
    """Another fair way for tokio to do it. Its figure is the better of the two."""
    has_await: bool = False

    @property
    def cost(self) -> str:
        return self.metrics[0]

    def counted_variants(self, program: str) -> list[str]:
        return [DEFAULT, self.tokio] if program == "tokio" and self.tokio else [DEFAULT]

    def variants(self, program: str) -> list[str]:
        # The HTTP example has one profile and one style.
        if program == OURS and self.kind != "http":
            return [DEFAULT, "node", "await"] if self.has_await else [DEFAULT, "node"]
        return self.counted_variants(program)


def threaded(name: str, size: int, *targets: Target, has_await: bool = True) -> Workload:
    return Workload(name, size, list(targets), metrics=("wall", "cpu"), has_await=has_await)


def served(name: str, kind: Literal["echo", "http"], size: int, *targets: Target) -> Workload:
    return Workload(name, size, list(targets), kind, ("cpu", "wall"), None, kind == "echo")


MILLION = 1_000_000
WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("turn", 200_000, [Target("libuv", 0.25)], has_await=True),
        Workload("turn_io", 200_000, [Target("libuv", 0.9)], has_await=True),
        Workload("immediates", MILLION, [Target("libuv", 0.8)]),
        Workload("ticks", MILLION, [Target("node", 0.25)]),
        Workload("promise_chain", MILLION, [Target("node", 0.5)]),
        Workload("spawn", MILLION, [Target("tokio", 0.5)]),
        Workload(
            "timers_fire", MILLION, [Target("tokio", 0.8)], metrics=("cpu",), tokio="delayqueue"
        ),
        Workload("timers_cancel", MILLION, [Target("libuv", 0.5)], tokio="delayqueue"),
        Workload("timers_refresh", MILLION, [Target("tokio", 1.0)], tokio=None),
        threaded("pool_serial", 5_000, Target(BEST, 0.5), Target(BEST, 1.0, "cpu")),
        threaded("pool_batch", 100_000, Target("libuv", 1.0)),
        threaded("fs_stat", 50_000, Target(BEST, 1.0)),
        threaded("fs_read", 20_000, Target("tokio", 0.9)),
        threaded("wake", 5_000, has_await=False),
        served("echo_64", "echo", 64, Target(BEST, 1.0)),
        served("echo_bulk", "echo", 65_536, Target(BEST, 1.0)),
        served("http", "http", 1, Target("tokio", 1.0)),
        served("http_pipe16", "http", 16, Target("tokio", 1.0), Target("node", 0.1)),
        Workload("idle_conn", 9_000, [Target("libuv", 1.0)], "idle", ("bytes",), None, True),
    ]
}
