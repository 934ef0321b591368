"""What is measured, and what phaseloop aims for. README.md defines each workload."""

from dataclasses import dataclass, replace
from typing import Literal

OURS = "phaseloop"
RIVALS = ["libuv", "node", "tokio", "monoio"]
BEST = "best"
"""In a target, stands for the cheapest of the rivals."""

DEFAULT = "default"
STYLES = ["node", "await"]
"""phaseloop's variants. They are reported apart, and never count as its figure."""
STYLE_LIMIT = 1.5

MONITOR, CONTEXT = "monitor", "context"
FEATURE_LIMITS = {MONITOR: 1.1, CONTEXT: None}
"""phaseloop's variants with a feature in use, and the most that each may cost over the default."""

CONNECTIONS = 64
FILE_SIZE = 1 << 20


@dataclass(frozen=True)
class Target:
    """Holds when phaseloop's median over the peer's is at most `limit`."""

    peer: str
    limit: float
    metric: str | None = None
    """By default, the workload's cost."""


@dataclass(frozen=True)
class Load:
    """What a client asks of the everyday program's server."""

    path: str
    client: Literal["h2load", "wrk", "websocket_client"] = "h2load"
    mode: Literal["serve", "serve-tls", "serve-redis", "serve-websocket"] = "serve"
    connections: int = CONNECTIONS
    streams: int | None = None
    """Requests in flight on each connection of HTTP/2. By default, HTTP/1.1 is used."""
    body: Literal["json", "file"] | None = None
    reply_size: int | None = None
    """Checked, so that a server cannot win by cutting a stream short."""


@dataclass(frozen=True)
class Workload:
    name: str
    size: int
    """Operations; or bytes per echo, requests per HTTP write, or idle connections."""
    targets: list[Target]
    kind: Literal["micro", "echo", "http", "idle", "everyday"] = "micro"
    metrics: tuple[str, ...] = ("wall",)
    """The figures to report. The first is the cost."""
    tokio: str | None = "localrt"
    """Another fair way for tokio to do it. Its figure is the better of the two."""
    has_await: bool = False
    features: tuple[str, ...] = ()
    operation: str = ""
    """What one operation of everyday work is, for the report."""
    load: Load | None = None
    """For everyday work that a server does."""

    @property
    def cost(self) -> str:
        return self.metrics[0]

    def counted_variants(self, program: str) -> list[str]:
        return [DEFAULT, self.tokio] if program == "tokio" and self.tokio else [DEFAULT]

    def variants(self, program: str) -> list[str]:
        if program != OURS:
            return self.counted_variants(program)
        # The HTTP example and the everyday program have one profile and one style.
        if self.kind in ("http", "everyday"):
            return [DEFAULT, *self.features]
        return [DEFAULT, *(STYLES if self.has_await else ["node"]), *self.features]

    def shrunk(self) -> "Workload":
        """With just enough operations to show that it works."""
        counts_operations = self.kind in ("micro", "everyday")
        return replace(self, size=self.size // 100) if counts_operations else self


def threaded(name: str, size: int, *targets: Target, has_await: bool = True) -> Workload:
    return Workload(name, size, list(targets), metrics=("wall", "cpu"), has_await=has_await)


def served(name: str, kind: Literal["echo", "http"], size: int, *targets: Target) -> Workload:
    return Workload(name, size, list(targets), kind, ("cpu", "wall"), None, kind == "echo")


def everyday(
    name: str,
    operation: str,
    size: int,
    load: Load | None = None,
    limit: float = 1.0,
    features: tuple[str, ...] = (),
) -> Workload:
    # axum spawns with `tokio::spawn`, so a `LocalRuntime` would change nothing for a server.
    tokio = None if load else "localrt"
    targets = [Target("tokio", limit)]
    return Workload(
        name, size, targets, "everyday", ("cpu",), tokio, False, features, operation, load
    )


MILLION = 1_000_000
EVENTS_SIZE = sum(len(f"data: {i}\n\n") for i in range(100))

JSON = Load("/json")
DOWNLOAD = Load("/file", reply_size=FILE_SIZE)
REDIS = Load("/redis", mode="serve-redis")
CHAT = Load("/chat", "websocket_client", "serve-websocket")

EVERYDAY = [
    everyday("axum_json", "a GET of JSON", 100_000, JSON, 0.95, (MONITOR, CONTEXT)),
    everyday("axum_post", "a POST of JSON, echoed", 100_000, replace(JSON, body="json"), 0.95),
    everyday("axum_h2", "a GET over HTTP/2", 200_000, replace(JSON, streams=16)),
    everyday("axum_tls", "a GET over TLS", 80_000, replace(JSON, mode="serve-tls")),
    everyday("axum_churn", "a GET on a new connection", 0, Load("/json", "wrk", connections=32)),
    everyday("axum_job", "a GET that waits for the pool", 50_000, Load("/job")),
    everyday(
        "axum_events", "a stream of 100 events", 20_000, Load("/events", reply_size=EVENTS_SIZE)
    ),
    everyday("axum_upload", "an upload of 1 MiB", 2_000, Load("/upload", body="file")),
    everyday("axum_file", "a download of a 1 MiB file", 1_500, DOWNLOAD, 0.9),
    everyday("axum_tls_file", "the same over TLS", 800, replace(DOWNLOAD, mode="serve-tls")),
    everyday("axum_websocket", "a text to one of 64 WebSockets", 128_000, CHAT),
    everyday("axum_redis", "a GET that asks Redis", 60_000, REDIS, 1.1),
    everyday(
        "axum_redis_alone", "the same, one at a time", 5_000, replace(REDIS, connections=1), 1.15
    ),
    everyday("actor", "a question to another task", 2 * MILLION),
    everyday("actor_timeout", "the same with a time limit", 2 * MILLION),
    everyday("actor_thread", "a question to another thread", 500_000),
    everyday("feed_thread", "an item from another thread", 2 * MILLION, limit=0.9),
    everyday("fan_out", "a message to one of 1,000 tasks", 2 * MILLION),
    everyday("lock", "a turn at a busy lock", 500_000),
    everyday("timeout_ready", "a time limit on what is ready", 5 * MILLION, limit=0.8),
    everyday("sleep_many", "a short sleep among 10,000", 500_000),
    everyday("file_stream", "a 64 KiB read of a file", 16_000),
]

LOOP = [
    Workload("turn", 200_000, [Target("libuv", 0.25)], has_await=True),
    Workload("turn_io", 200_000, [Target("libuv", 0.9)], has_await=True),
    Workload("immediates", MILLION, [Target("libuv", 0.8)]),
    Workload("ticks", MILLION, [Target("node", 0.25)], features=(CONTEXT,)),
    Workload("promise_chain", MILLION, [Target("node", 0.5)]),
    Workload("spawn", MILLION, [Target("tokio", 0.5)], features=(CONTEXT,)),
    Workload("timers_fire", MILLION, [Target("tokio", 0.8)], metrics=("cpu",), tokio="delayqueue"),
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

WORKLOADS = {it.name: it for it in [*EVERYDAY, *LOOP]}
GROUPS = {"everyday": EVERYDAY, "loop": LOOP}
