"""Running the programs that load a server, and reading their results."""

import json

from .commands import PATIENCE, PEERS, Command, Failed, output_of
from .samples import Sample
from .servers import cpu_time

CLIENT_CORE = -1


def result_line(output: str) -> Sample:
    try:
        return {name: float(it) for name, it in json.loads(output.rpartition("\n")[2]).items()}
    except ValueError:
        raise Failed(f"not a result line: {output[-200:]!r}") from None


def ask(client: Command, seconds: int = 0) -> Sample:
    return result_line(output_of(client, PATIENCE + 2 * seconds, core=CLIENT_CORE))


def load_with_wrk(wrk: Command, url: str, pid: int, depth: int, seconds: int) -> Sample:
    def load(seconds: int) -> Sample:
        options: Command = ["-t1", f"-d{seconds}s", "-s", PEERS / "wrk/requests.lua"]
        return ask([*wrk, *options, url, "--", depth], seconds)

    load(1)
    before = cpu_time(pid)
    seen = load(seconds)
    cpu, requests = cpu_time(pid) - before, seen["requests"]
    if seen["errors"] or not requests:
        raise Failed(f"wrk saw {seen['errors']:.0f} errors in {requests:.0f} requests")
    sample = {"cpu": cpu / requests, "wall": 1000 * seen["microseconds"] / requests}
    # wrk times a pipelined batch as a whole, so its percentiles are not a request's.
    return sample | {it: 1000 * seen[it] for it in ("p50", "p99") if depth == 1}
