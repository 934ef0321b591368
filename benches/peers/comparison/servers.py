"""Starting the servers, and reading what they cost."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .commands import PATIENCE, Command, Failed, check_status, pin_to


def cpu_time(pid: int) -> int:
    """By the clock that Linux derives from a process's number."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def free_ports(count: int) -> list[int]:
    with ExitStack() as probes:
        bound = [probes.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [it.getsockname()[1] for it in bound]


@contextmanager
def serving(command: Command, port: int, env: Mapping[str, str], core: int | None) -> Iterator[int]:
    """Starts a server, and yields its process id once it listens."""
    with tempfile.TemporaryFile("w+") as log:
        words = [str(word) for word in command]
        server = subprocess.Popen(
            words,
            env=env,
            stdout=log,
            stderr=log,
            preexec_fn=None if core is None else pin_to(core),  # noqa: PLW1509 (this program starts no threads)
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


@contextmanager
def redis(program: Command, path: Path) -> Iterator[None]:
    """Runs a Redis that keeps nothing, on the Unix socket `path` alone."""
    command = [*map(str, program), "--port", "0", "--unixsocket", str(path), "--save", ""]
    with subprocess.Popen(command, cwd=path.parent, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not path.exists():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise Failed(f"Redis did not listen on {path}")
                time.sleep(0.01)
            yield
        finally:
            server.kill()
