"""One run of one program. Times are in nanoseconds per operation."""

import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from .build import Program
from .commands import PEERS, Command, Failed, check_status, output_of, pin_to
from .samples import Sample
from .workloads import OURS, Workload

CONNECTIONS = 64
SERVER_CORE, CLIENT_CORE = 0, -1
PATIENCE = 120
"""Seconds after which a program counts as hung."""


def needs(workload: Workload, program: str) -> list[str]:
    """What must be built for this run: the program measured, and then its client."""
    if workload.kind == "http":
        return ["http_server" if program == OURS else program, "wrk"]
    return [program] if workload.kind == "micro" else [program, "echo_client"]


def measure(
    workload: Workload, program: str, variant: str, built: Mapping[str, Program], seconds: int
) -> Sample:
    commands = [built[name].command for name in needs(workload, program)]
    env = {**os.environ, "VARIANT": variant, "UV_THREADPOOL_SIZE": "4"}
    if workload.kind == "micro":
        return result_line(output_of([*commands[0], workload.name, workload.size], PATIENCE, env))

    (server, client), port = commands, free_port()
    if workload.kind == "http":
        address: Command = [f"127.0.0.1:{port}"] if program == OURS else ["serve-http", port]
        with serving([*server, *address], port, env) as pid:
            return load_http(client, port, pid, workload.size, seconds)
    with serving([*server, "serve-echo", port], port, env) as pid:
        if workload.kind == "idle":
            return ask([*client, "idle", port, pid, workload.size])
        echo: Command = ["echo", port, pid, CONNECTIONS, workload.size, seconds * 1000]
        sample = ask([*client, *echo], seconds)
        ask([*client, "check", port])
        return sample


def result_line(output: str) -> Sample:
    try:
        return {name: float(it) for name, it in json.loads(output.rpartition("\n")[2]).items()}
    except ValueError:
        raise Failed(f"not a result line: {output[-200:]!r}") from None


def ask(client: Command, seconds: int = 0) -> Sample:
    return result_line(output_of(client, PATIENCE + 2 * seconds, core=CLIENT_CORE))


def load_http(wrk: Command, port: int, pid: int, depth: int, seconds: int) -> Sample:
    def load(seconds: int) -> Sample:
        options: Command = [
            "-t1",
            f"-c{CONNECTIONS}",
            f"-d{seconds}s",
            "-s",
            PEERS / "wrk/requests.lua",
        ]
        return ask([*wrk, *options, f"http://127.0.0.1:{port}/", "--", depth], seconds)

    load(1)
    before = cpu_time(pid)
    seen = load(seconds)
    cpu, requests = cpu_time(pid) - before, seen["requests"]
    if seen["errors"] or not requests:
        raise Failed(f"wrk saw {seen['errors']:.0f} errors in {requests:.0f} requests")
    sample = {"cpu": cpu / requests, "wall": 1000 * seen["microseconds"] / requests}
    # wrk times a pipelined batch as a whole, so its percentiles are not a request's.
    return sample | {it: 1000 * seen[it] for it in ("p50", "p99") if depth == 1}


def cpu_time(pid: int) -> int:
    """By the clock that Linux derives from a process's number."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(command: Command, port: int, env: Mapping[str, str]) -> Iterator[int]:
    """Starts a server, and yields its process id once it listens."""
    with tempfile.TemporaryFile("w+") as log:
        words = [str(word) for word in command]
        server = subprocess.Popen(
            words,
            env=env,
            stdout=log,
            stderr=log,
            preexec_fn=pin_to(SERVER_CORE),  # noqa: PLW1509 (this program starts no threads)
        )
        try:
            deadline = time.monotonic() + PATIENCE
            while server.poll() is None and not listens(server.pid, port):
                if time.monotonic() > deadline:
                    raise Failed(f"the server did not listen on 127.0.0.1:{port}")
                time.sleep(0.01)
            if server.returncode is not None:
                log.seek(0)
                check_status(command, server.returncode, log.read())
                raise Failed("the server exited at once")
            yield server.pid
        finally:
            server.kill()
            server.wait()


def listens(pid: int, port: int) -> bool:
    """Whether `pid` itself listens on 127.0.0.1:port, so that load never goes to a stranger."""
    listening = "0A"
    for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
        if row[1] == f"0100007F:{port:04X}" and row[3] == listening:
            with suppress(OSError):
                descriptors = Path(f"/proc/{pid}/fd").iterdir()
                return any(os.readlink(it) == f"socket:[{row[9]}]" for it in descriptors)
    return False
