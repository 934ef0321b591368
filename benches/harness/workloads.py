"""What is measured. benches/README.md and benches/phases.rs define each workload."""

from dataclasses import dataclass, replace
from typing import Literal

OURS = "phaseloop"
PEERS = ["libuv", "node", "tokio", "monoio"]
FILE_SIZE = 1 << 20
MILLION = 1_000_000


@dataclass(frozen=True)
class Load:
    """What a client asks of a server."""

    path: str = "/"
    mode: str = "serve"
    client: Literal["h2load", "echo-client", "websocket-client"] = "h2load"
    connections: int = 64
    options: tuple[str, ...] = ("--h1",)
    reply_size: int | None = None
    """Checked, so that a server cannot win by cutting a stream short."""


@dataclass(frozen=True)
class Workload:
    name: str
    size: int
    """How many operations are timed. An echo runs for so many milliseconds."""
    counted: int = 0
    """How many run under valgrind: 0 where threads spin or the kernel does the work."""
    load: Load | None = None
    metric: Literal["wall", "cpu", "bytes"] = "wall"
    tokio: str = "localrt"
    """Another fair way for tokio to do it. Its figure is the better of the two."""
    table: Literal["phases", "loop", "service"] = "loop"
    phase: str = ""

    def shrunk(self) -> "Workload":
        """Just enough to show that it works. valgrind is slow to start a large unoptimized program."""
        counted = min(self.counted, 1000) if self.name in ("tick", "echo_64") else 0
        return replace(self, size=self.size // 100, counted=counted)


def phase(name: str, place: str = "", size: int = MILLION) -> Workload:
    return Workload(name, size, 20_000, table="phases", phase=place)


def served(name: str, size: int, counted: int, load: Load) -> Workload:
    return Workload(name, size, counted, load, metric="cpu", tokio="")


def service(name: str, size: int, counted: int, load: Load | None = None) -> Workload:
    # axum spawns with `tokio::spawn`, so a `LocalRuntime` would change nothing for a server.
    return Workload(name, size, counted, load, "cpu", "" if load else "localrt", "service")


PHASES = [
    phase("empty_turn", "all"),
    phase("timeout", "timers"),
    phase("pending", "pending", 50_000),
    phase("idle", "idle"),
    phase("prepare", "prepare"),
    phase("message", "poll"),
    phase("ready_socket", "poll", 100_000),
    phase("immediate", "check"),
    phase("close", "close"),
    *(phase(name, "drain") for name in ["tick", "microtask", "promise", "task"]),
]

ECHO = Load(mode="serve-echo", client="echo-client", options=("64",))
HTTP = Load(mode="serve-http", reply_size=len("Hello, World!"))
PIPELINED = ("--h1", "-m16")

LOOP = [
    Workload("turn", 200_000, 20_000),
    Workload("turn_io", 200_000, 20_000),
    Workload("immediates", 500_000, 100_000),
    Workload("ticks", 500_000, 100_000),
    Workload("promise_chain", 500_000, 100_000),
    Workload("spawn", 500_000, 100_000),
    Workload("timers_fire", 500_000, 100_000, metric="cpu", tokio="delayqueue"),
    Workload("timers_cancel", 500_000, 100_000, tokio="delayqueue"),
    Workload("timers_refresh", 500_000, 100_000, tokio=""),
    Workload("pool_serial", 2_500),
    Workload("pool_batch", 100_000),
    Workload("fs_stat", 50_000),
    Workload("fs_read", 20_000),
    Workload("wake", 2_500),
    served("echo_64", 300, 1_000, ECHO),
    served("echo_bulk", 300, 0, replace(ECHO, options=("65536",))),
    served("http", 25_600, 6_400, HTTP),
    served("http_pipe16", 64_000, 12_800, replace(HTTP, options=PIPELINED)),
    replace(served("idle_conn", 9_000, 0, ECHO), metric="bytes"),
]

JSON = Load("/json")
POST = replace(JSON, options=("--h1", "-d", "json", "-H", "content-type: application/json"))
CHURN = replace(JSON, connections=32, options=("--h1", "-H", "connection: close"))
EVENTS = Load("/events", reply_size=sum(len(f"data: {i}\n\n") for i in range(100)))
UPLOAD = Load("/upload", options=("--h1", "-d", "file"))
DOWNLOAD = Load("/file", reply_size=FILE_SIZE)
# The handshakes are timed too, so they are made cheap, and these rows run longer than others.
TLS = replace(JSON, mode="serve-tls", options=("--h1", "--groups=X25519"))
CHAT = Load("/chat", "serve-websocket", "websocket-client", options=())
REDIS = Load("/redis", "serve-redis")

SERVICE = [
    service("axum_json", 20_000, 6_400, JSON),
    service("axum_post", 20_000, 6_400, POST),
    service("axum_h2", 50_000, 6_400, replace(JSON, options=("-m16",))),
    service("axum_tls", 80_000, 6_400, TLS),
    service("axum_churn", 4_000, 1_600, CHURN),
    service("axum_job", 12_000, 0, Load("/job")),
    service("axum_events", 4_000, 640, EVENTS),
    service("axum_upload", 640, 256, UPLOAD),
    service("axum_file", 320, 0, DOWNLOAD),
    service("axum_tls_file", 640, 0, replace(TLS, path="/file", reply_size=FILE_SIZE)),
    service("axum_websocket", 32_000, 6_400, CHAT),
    service("axum_redis", 16_000, 3_200, REDIS),
    service("axum_redis_alone", 2_000, 1_000, replace(REDIS, connections=1)),
    service("actor", MILLION, 64_000),
    service("actor_timeout", 500_000, 64_000),
    service("actor_thread", 200_000, 0),
    service("feed_thread", MILLION, 0),
    service("fan_out", MILLION, 50_000),
    service("lock", 300_000, 20_000),
    service("timeout_ready", 3 * MILLION, 100_000),
    service("sleep_many", 200_000, 100_000),
    service("file_stream", 4_000, 0),
]

TABLES = {"phases": PHASES, "loop": LOOP, "service": SERVICE}
SCALING = ["timeout_distinct", "cancel", "cancel_distinct"]
WORKLOADS = {
    it.name: it
    for it in [*PHASES, *LOOP, *SERVICE, *map(phase, SCALING), phase("idle_sockets", size=100_000)]
}

OBSERVERS = ["Metrics", "SlowCallbacks", "Stopwatch", "WhyAlive"]
VARIANTS = [
    *((name, it) for it in ["node", "browser"] for name in ["timeout", "immediate"]),
    *((name, "await") for name in ["turn", "pool_batch", "echo_64", "idle_conn"]),
    *((name, "context") for name in ["ticks", "spawn", "axum_json"]),
    *((name, it) for it in OBSERVERS for name in ["empty_turn", "timeout", "tick"]),
    ("axum_json", "monitor"),
    *((name, "batch=10000000") for name in ["timeout", *SCALING, "tick", "task"]),
    ("idle_sockets", "batch=9000"),
]
"""A workload, and a `VARIANT` of phaseloop's program to set beside its default."""
