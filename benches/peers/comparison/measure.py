"""One run of one program. Times are in nanoseconds per operation."""

import os
from collections.abc import Mapping

from . import everyday
from .build import Program
from .clients import ask, load_with_wrk, result_line
from .commands import PATIENCE, Command, output_of
from .samples import Sample
from .servers import free_ports, serving
from .workloads import CONNECTIONS, OURS, Workload

SERVER_CORE = 0


def needs(workload: Workload, program: str) -> list[str]:
    """What must be built for this run: the program measured, and then its client."""
    if workload.kind == "everyday":
        return everyday.needs(workload)
    if workload.kind == "http":
        return ["http_server" if program == OURS else program, "wrk"]
    return [program] if workload.kind == "micro" else [program, "echo_client"]


def measure(
    workload: Workload, program: str, variant: str, built: Mapping[str, Program], seconds: int
) -> Sample:
    env = {**os.environ, "VARIANT": variant, "UV_THREADPOOL_SIZE": "4"}
    if workload.kind == "everyday":
        return everyday.measure(workload, program, built, env, seconds)
    commands = [built[name].command for name in needs(workload, program)]
    if workload.kind == "micro":
        return result_line(output_of([*commands[0], workload.name, workload.size], PATIENCE, env))

    (server, client), [port] = commands, free_ports(1)
    if workload.kind == "http":
        address: Command = [f"127.0.0.1:{port}"] if program == OURS else ["serve-http", port]
        with serving([*server, *address], port, env, SERVER_CORE) as pid:
            wrk: Command = [*client, f"-c{CONNECTIONS}"]
            return load_with_wrk(wrk, f"http://127.0.0.1:{port}/", pid, workload.size, seconds)
    with serving([*server, "serve-echo", port], port, env, SERVER_CORE) as pid:
        if workload.kind == "idle":
            return ask([*client, "idle", port, pid, workload.size])
        echo: Command = ["echo", port, pid, CONNECTIONS, workload.size, seconds * 1000]
        sample = ask([*client, *echo], seconds)
        ask([*client, "check", port])
        return sample
