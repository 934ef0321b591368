"""One run of one program: its time or its instructions, for one operation."""

import json
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .programs import TIMEOUT, Command, Failed, check_status, output_of
from .workloads import FILE_SIZE, OBSERVERS, OURS, Load, Workload

POSTED = '{"id": 7, "name": "seven", "tags": ["a", "b", "c"], "active": true}'


@dataclass(frozen=True)
class Entrant:
    """One column of a table: a runtime, and the `VARIANT` in its program's environment."""

    runtime: str = OURS
    variant: str = ""
    is_baseline: bool = False

    def program(self, workload: Workload) -> str:
        if workload.table == "phases":
            return "phases-observed" if self.variant in OBSERVERS else "phases"
        if workload.table == "service":
            return "peer-everyday"
        is_example = self.runtime == OURS and workload.load and workload.load.mode == "serve-http"
        return "http_server" if is_example else f"peer-{self.runtime}"


def helpers(workload: Workload) -> list[str]:
    """The other programs that a workload needs."""
    if not workload.load:
        return []
    return [workload.load.client, *(["redis-server"] * (workload.load.mode == "serve-redis"))]


@dataclass(frozen=True)
class Run:
    workload: Workload
    entrant: Entrant
    command: Command
    helpers: Mapping[str, Command]

    def sample(self, size: int) -> dict[str, float]:
        """The figures of one operation, and how many `operations` ran, with those that warm up."""
        env = {**os.environ, "VARIANT": self.entrant.variant, "UV_THREADPOOL_SIZE": "4"}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "json").write_text(POSTED)
            (folder / "file").write_bytes(os.urandom(FILE_SIZE))
            if self.workload.load:
                return self.load_server(self.workload.load, size, env, folder)
            command = self.command_for(self.workload.name, size, folder / "file")
            figures = json.loads(output_of(command, env).splitlines()[-1])
            return {"operations": size + size // 10, **figures}

    def instructions(self, size: int) -> float:
        """Outside the kernel, in all threads."""
        if self.workload.table == "phases":
            return self.count(size, "callgrind", "--toggle-collect=phases::measured")[0] / size
        # The difference between two runs leaves out the start and the end. cachegrind is faster.
        (short, few), (long, many) = (
            self.count(size // 4 + more, "cachegrind", "--cache-sim=no") for more in [0, size]
        )
        if many <= few:
            raise Failed("the longer of two runs did no more work: the machine is too busy")
        return (long - short) / (many - few)

    def count(self, size: int, tool: str, option: str) -> tuple[int, float]:
        """The instructions of a run, and its operations."""
        with tempfile.NamedTemporaryFile("r") as file:
            flags = [f"--tool={tool}", option, "--fair-sched=yes", f"--{tool}-out-file={file.name}"]
            counted = replace(self, command=["valgrind", "-q", *flags, *self.command])
            operations = counted.sample(size)["operations"]
            total = re.search(r"^summary: ([1-9]\d*)", file.read(), re.MULTILINE)
        if not total:
            raise Failed(f"{tool} counted nothing")
        return int(total[1]), operations

    def command_for(self, name: str, number: int, path: Path) -> Command:
        program = self.entrant.program(self.workload)
        if program == "peer-everyday":
            return [*self.command, self.entrant.runtime, name, number, path]
        if program == "http_server":
            return [*self.command, f"127.0.0.1:{number}"]
        return [*self.command, name, number]

    def load_server(
        self, load: Load, size: int, env: dict[str, str], folder: Path
    ) -> dict[str, float]:
        with ExitStack() as stack:
            path, (port, monitor_port) = folder / "file", free_ports(2)
            if load.mode == "serve-redis":
                path = folder / "redis"
                redis: Command = ["redis-server", "--port", 0, "--unixsocket", path, "--save", ""]
                stack.enter_context(serving(redis, env, path))
            if is_monitored := self.entrant.variant == "monitor":
                env["MONITOR_PORT"] = str(monitor_port)
            # A server of the service table may have a pool, or a monitor's threads.
            pin = pinned_to(0) if self.workload.table == "loop" else []
            command = [*pin, *self.command_for(load.mode, port, path)]
            pid = stack.enter_context(serving(command, env, port))
            if load.client == "echo-client":
                return self.echo(load, port, pid, size)
            if is_monitored:
                stack.enter_context(scraping(monitor_port))
            warm_up = self.send(load, port, size // 10, folder)
            before = cpu_time(pid)
            operations = self.send(load, port, size, folder)
            return {
                "cpu": (cpu_time(pid) - before) / operations,
                "operations": warm_up + operations,
            }

    def echo(self, load: Load, port: int, pid: int, size: int) -> dict[str, float]:
        """This client measures the server itself, and then checks that it loses nothing."""
        client = [*pinned_to(-1), *self.helpers[load.client]]
        if self.workload.metric == "bytes":
            return dict(json.loads(output_of([*client, "idle", port, pid, size])))
        figures = output_of([*client, "echo", port, pid, load.connections, *load.options, size])
        output_of([*client, "check", port])
        return dict(json.loads(figures))

    def send(self, load: Load, port: int, size: int, folder: Path) -> int:
        """Returns how many operations were made: the same number on each connection."""
        each = max(1, size // load.connections)
        total, client = each * load.connections, [*pinned_to(-1), *self.helpers[load.client]]
        if load.client != "h2load":
            output_of([*client, port, load.connections, each, *load.options])
            return total
        url = f"{'https' if load.mode == 'serve-tls' else 'http'}://127.0.0.1:{port}{load.path}"
        command = [*client, "-n", total, "-c", load.connections, *load.options, url]
        output = output_of(command, cwd=folder)
        # h2load exits 0 whatever became of its requests.
        expected = [f" {total} succeeded, 0 failed, 0 errored", f" {total} 2xx"]
        expected += [f"({total * load.reply_size}) data"] if load.reply_size else []
        if not all(it in output for it in expected):
            raise Failed(f"some requests failed, or were answered in part:\n{output}")
        return total


def pinned_to(core: int) -> Command:
    return ["taskset", "-c", sorted(os.sched_getaffinity(0))[core]]


def cpu_time(pid: int) -> int:
    """By the clock that Linux derives from a process's number."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def free_ports(count: int) -> list[int]:
    with ExitStack() as probes:
        bound = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [it.getsockname()[1] for it in bound]


@contextmanager
def serving(command: Command, env: Mapping[str, str], address: int | Path) -> Iterator[int]:
    """Starts a server, and yields its process id once it listens on that port or Unix socket."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(list(map(str, command)), env=env, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + TIMEOUT
            while not listens(server.pid, address):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    check_status(command, server.returncode or 0, log.read())
                    raise Failed(f"the server did not listen on {address}")
                time.sleep(0.01)
            yield server.pid
        finally:
            # valgrind writes its count on SIGTERM.
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(TIMEOUT)
            server.kill()


def listens(pid: int, address: int | Path) -> bool:
    """Whether `pid` itself listens there, so that load never goes to a stranger."""
    if isinstance(address, Path):
        return address.exists()
    for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
        if row[1] == f"0100007F:{address:04X}" and row[3] == "0A":
            with suppress(OSError):
                descriptors = Path(f"/proc/{pid}/fd").iterdir()
                return any(os.readlink(it) == f"socket:[{row[9]}]" for it in descriptors)
    return False


@contextmanager
def scraping(port: int) -> Iterator[None]:
    """Asks a monitor for its metrics each second, as Prometheus does."""
    is_over, client = (
        threading.Event(),
        urllib.request.build_opener(urllib.request.ProxyHandler({})),
    )

    def scrape() -> None:
        while True:
            client.open(f"http://127.0.0.1:{port}/metrics", timeout=TIMEOUT).read()
            if is_over.wait(1):
                return

    with ThreadPoolExecutor() as thread:
        scraper = thread.submit(scrape)
        try:
            yield
        finally:
            is_over.set()
        scraper.result()
