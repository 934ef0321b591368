"""One run of the everyday program, on phaseloop or on tokio."""

import http.client
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from .build import Program
from .clients import CLIENT_CORE, load_with_wrk, result_line
from .commands import PATIENCE, Command, Failed, Unsupported, check_status, output_of, pin_to
from .samples import Sample
from .servers import cpu_time, free_ports, listens, redis, serving
from .workloads import FILE_SIZE, MONITOR, OURS, Load, Workload

RUNTIMES = [OURS, "tokio"]
POSTED = '{"id": 7, "name": "seven", "tags": ["a", "b", "c"], "active": true}'


def needs(workload: Workload) -> list[str]:
    if not workload.load:
        return ["everyday"]
    database = ["redis_server"] if workload.load.mode == "serve-redis" else []
    return ["everyday", workload.load.client, *database]


def measure(
    workload: Workload,
    runtime: str,
    built: Mapping[str, Program],
    env: Mapping[str, str],
    seconds: int,
) -> Sample:
    if runtime not in RUNTIMES:
        raise Unsupported(runtime)
    program: Command = [*built["everyday"].command, runtime]
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        (folder / "json").write_text(POSTED)
        path = folder / "file"
        path.write_bytes(os.urandom(FILE_SIZE))
        if not (load := workload.load):
            command: Command = [*program, workload.name, workload.size, path]
            return result_line(output_of(command, PATIENCE, env))

        if load.mode == "serve-redis":
            path = folder / "redis"
            running.enter_context(redis(built["redis_server"].command, path))
        port, monitor_port = free_ports(2)
        if monitored := env["VARIANT"] == MONITOR:
            env = {**env, "MONITOR_PORT": str(monitor_port)}
        # On no core in particular, since the server may have a pool or a monitor's threads.
        pid = running.enter_context(serving([*program, load.mode, port, path], port, env, None))

        client = built[load.client].command
        if load.client == "wrk":
            wrk: Command = [*client, f"-c{load.connections}", "-H", "Connection: close"]
            return {"cpu": load_with_wrk(wrk, url(load, port), pid, 1, seconds)["cpu"]}

        def each_second() -> None:
            if monitored:
                scrape(pid, monitor_port)

        def send(count: int) -> int:
            """Returns how many operations were made: the same number on each connection."""
            share = max(1, count // load.connections)
            if load.client == "websocket_client":
                run([*client, port, load.connections, share], each_second)
            else:
                options = h2load_options(load, share * load.connections, folder)
                output = run([*client, *options, url(load, port)], each_second)
                check_h2load(output, load, share * load.connections)
            return share * load.connections

        send(workload.size // 10)
        before = cpu_time(pid)
        operations = send(workload.size)
        return {"cpu": (cpu_time(pid) - before) / operations}


def url(load: Load, port: int) -> str:
    return f"{'https' if load.mode == 'serve-tls' else 'http'}://127.0.0.1:{port}{load.path}"


def h2load_options(load: Load, count: int, folder: Path) -> Command:
    version: Command = ["-m", load.streams] if load.streams else ["--h1"]
    body: Command = ["-d", folder / load.body] if load.body else []
    headers = ["-H", "content-type: application/json"] if load.body == "json" else []
    return ["-n", count, "-c", load.connections, *version, *body, *headers]


def check_h2load(output: str, load: Load, count: int) -> None:
    """h2load exits 0 whatever became of its requests."""
    if f" {count} succeeded, 0 failed, 0 errored" not in output or f" {count} 2xx" not in output:
        raise Failed(f"some requests failed:\n{output}")
    received = re.search(r"\((\d+)\) data", output)
    if load.reply_size and (not received or int(received[1]) != count * load.reply_size):
        raise Failed(f"the replies do not have {load.reply_size} bytes each:\n{output}")


def run(client: Command, each_second: Callable[[], None]) -> str:
    """Returns the client's output. `each_second` is first called as the client starts."""
    with subprocess.Popen(
        [str(word) for word in client],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=pin_to(CLIENT_CORE),  # noqa: PLW1509 (this program starts no threads)
    ) as process:
        try:
            for _ in range(PATIENCE):
                each_second()
                with suppress(subprocess.TimeoutExpired):
                    output, _errors = process.communicate(timeout=1)
                    check_status(client, process.returncode, output)
                    return output
            raise Failed(f"the client did not finish in {PATIENCE} seconds")
        finally:
            process.kill()


def scrape(pid: int, port: int) -> None:
    """Asks the server's monitor for its metrics, as Prometheus does."""
    if not listens(pid, port):
        raise Failed(f"the server has no monitor on 127.0.0.1:{port}")
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as connection:
            connection.request("GET", "/metrics")
            metrics = connection.getresponse().read()
    except (OSError, http.client.HTTPException) as error:
        raise Failed(f"the monitor did not answer: {error}") from None
    if b"\nphaseloop_" not in metrics:
        raise Failed(f"the monitor gave no metrics: {metrics[:200]!r}")
