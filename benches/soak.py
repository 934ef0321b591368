#!/usr/bin/env python3
"""Soaks the http_server and chat examples in connection churn on loopback, both at once.

The churn comes in waves. Between two, every client is gone, and the servers are measured. The soak
fails unless their descriptors are back at the idle count each time, and their resident memory is
flat after the warm-up. It needs Linux, for /proc.
"""

import argparse
import base64
import json
import os
import random
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import BinaryIO

ROOT = Path(__file__).resolve().parents[1]
WAVES, WARM_UP_WAVES = 20, 5
CLIENTS_PER_SERVER = 8
PAUSE = 0.005
"""Seconds between a client's visits, so that closed ports are free again in time."""
PATIENCE = 20
"""Seconds that a server gets to answer, or to close what its clients have left."""
GROWTH_LIMIT_KB = 512
"""Room for the allocator's drift. Over 100,000 connections, a leak of 6 bytes each exceeds it."""
FILE = bytes(range(256)) * 4096


class Failed(Exception):
    """A server did not start, gave a wrong answer, or leaked."""


def expect(holds: bool, what: str) -> None:
    if not holds:
        raise Failed(f"expected {what}")


# Visits to the HTTP server. Each gets a new connection, which then ends by a close or a reset.

Visit = Callable[[socket.socket], None]


def head(method: str, path: str, *headers: str) -> bytes:
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def exchange(client: socket.socket, request: bytes, status: int = 200) -> bytes:
    client.sendall(request)
    with HTTPResponse(client) as response:
        response.begin()
        expect(response.status == status, f"status {status}, not {response.status}")
        return response.read()


def keep_alive(client: socket.socket) -> None:
    for _ in range(random.randint(1, 10)):
        expect(exchange(client, head("GET", "/")) == b"Hello, World!", "the greeting")
    exchange(client, head("GET", "/nowhere"), 404)


def echo(client: socket.socket) -> None:
    body = random.randbytes(random.randint(1, 20_000))
    request = head("POST", "/echo", f"Content-Length: {len(body)}") + body
    expect(exchange(client, request) == body, "the body back")


def download(client: socket.socket) -> None:
    expect(exchange(client, head("GET", "/files/file")) == FILE, "the file")


def abandon_download(client: socket.socket) -> None:
    client.sendall(head("GET", "/files/file"))
    expect(bool(client.recv(100)), "the start of the file")


def half_a_head(client: socket.socket) -> None:
    request = head("GET", "/")
    client.sendall(request[: random.randrange(len(request))])
    time.sleep(PAUSE)


def half_a_body(client: socket.socket) -> None:
    client.sendall(head("POST", "/echo", "Content-Length: 10000") + bytes(5000))
    time.sleep(PAUSE)


# Visits to the chat. A frame is made here, since a library would not send half of one.

TEXT, CLOSE = 0x81, 0x88
MASKED = 0x80


def frame(kind: int, payload: bytes) -> bytes:
    """For up to 125 bytes. The mask is zero, which leaves the payload as it is."""
    return bytes([kind, MASKED | len(payload), 0, 0, 0, 0]) + payload


def read_frame(reader: BinaryIO) -> tuple[int, bytes]:
    start = reader.read(2)
    expect(len(start) == 2, "a frame, not the end of the connection")
    return start[0], reader.read(start[1])


def ask_to_join(client: socket.socket) -> None:
    key = f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}"
    upgrade = ["Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13"]
    client.sendall(head("GET", "/ws", *upgrade, key))


@contextmanager
def chatting(client: socket.socket) -> Iterator[BinaryIO]:
    """Joins, says a few things, and waits to hear each of them back."""
    ask_to_join(client)
    with client.makefile("rb") as reader:
        expect(reader.readline().startswith(b"HTTP/1.1 101"), "an upgrade")
        while reader.readline().strip():
            pass
        for _ in range(random.randint(1, 5)):
            words = random.randbytes(random.randint(8, 60)).hex().encode()
            client.sendall(frame(TEXT, words))
            while read_frame(reader) != (TEXT, words):
                pass
        yield reader


def chat_and_leave(client: socket.socket) -> None:
    with chatting(client) as reader:
        client.sendall(frame(CLOSE, struct.pack("!H", 1000)))
        while read_frame(reader)[0] != CLOSE:
            pass


def chat_and_vanish(client: socket.socket) -> None:
    with chatting(client):
        time.sleep(PAUSE)


def half_a_frame(client: socket.socket) -> None:
    with chatting(client):
        client.sendall(frame(TEXT, b"never finished")[:10])


def load_page(client: socket.socket) -> None:
    expect(bool(exchange(client, head("GET", "/"))), "the page")


# The servers.


@dataclass(frozen=True)
class Example:
    cargo_selection: list[str]
    visits: list[Visit]
    serves_files: bool = False


EXAMPLES = {
    "http_server": Example(
        ["--example=http_server", "--features=http"],
        [keep_alive, echo, download, abandon_download, half_a_head, half_a_body],
        serves_files=True,
    ),
    "chat": Example(
        ["--package=example-chat"],
        [
            chat_and_leave,
            chat_and_vanish,
            half_a_frame,
            ask_to_join,
            half_a_head,
            load_page,
        ],
    ),
}


@dataclass
class Server:
    name: str
    process: subprocess.Popen[str]
    port: int
    idle_descriptors: int = 0
    connections: int = 0
    resident_kb: list[int] = field(default_factory=list)
    """After each wave."""

    def descriptors(self) -> int:
        if self.process.poll() is not None:
            raise Failed(f"{self.name} exited {self.process.returncode}")
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def churn(self, until: float) -> int:
        """One client's wave. Returns how many connections it made."""
        count = 0
        while time.monotonic() < until:
            visit = random.choice(EXAMPLES[self.name].visits)
            try:
                with socket.create_connection(("127.0.0.1", self.port), PATIENCE) as client:
                    resets = struct.pack("ii", random.getrandbits(1), 0)
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, resets)
                    visit(client)
            except (Failed, HTTPException, OSError) as error:
                raise Failed(f"{self.name}, in {visit.__name__}: {error}") from None
            count += 1
            time.sleep(PAUSE)
        return count

    def measure_at_rest(self) -> str:
        deadline = time.monotonic() + PATIENCE
        while (count := self.descriptors()) > self.idle_descriptors:
            if time.monotonic() > deadline:
                raise Failed(
                    f"{self.name} has no client but {count} descriptors; it began with {self.idle_descriptors}"
                )
            time.sleep(0.05)
        memory = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text().split()
        self.resident_kb.append(int(memory[memory.index("Rss:") + 1]))
        return f"{self.name}: {self.resident_kb[-1]:,} KiB, {count} descriptors"

    def growth_kb(self) -> int:
        """From the first third of the waves after the warm-up to the last third.

        It compares their lowest readings: the allocator holds on to free memory now and then, but
        only a leak raises the floor.
        """
        warm = self.resident_kb[WARM_UP_WAVES:]
        third = len(warm) // 3
        return min(warm[-third:]) - min(warm[:third])


def build(name: str) -> str:
    command = [
        "cargo",
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
    ]
    built = subprocess.run(
        [*command, *EXAMPLES[name].cargo_selection],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        check=False,
    )
    if built.returncode:
        raise Failed(f"{name} does not build")
    messages = map(json.loads, built.stdout.splitlines())
    return str(next(it["executable"] for it in messages if it.get("executable")))


@contextmanager
def serving(name: str, folder: str) -> Iterator[Server]:
    command = [
        build(name),
        "127.0.0.1:0",
        *([folder] if EXAMPLES[name].serves_files else []),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            greeting, _, port = process.stdout.readline().partition(":")
            expect(greeting == "listening on 127.0.0.1", f"{name} to listen")
            server = Server(name, process, int(port))
            server.idle_descriptors = server.descriptors()
            yield server
        finally:
            process.kill()


def soak(servers: list[Server], seconds: float) -> None:
    clients = servers * CLIENTS_PER_SERVER
    with ThreadPoolExecutor(len(clients)) as pool:
        for wave in range(1, WAVES + 1):
            until = time.monotonic() + seconds / WAVES
            for server, count in zip(
                clients, pool.map(Server.churn, clients, [until] * len(clients))
            ):
                server.connections += count
            readings = "; ".join(server.measure_at_rest() for server in servers)
            warming = " (warm-up)" if wave <= WARM_UP_WAVES else ""
            print(f"wave {wave:2} of {WAVES}: {readings}{warming}", flush=True)
    for it in servers:
        print(
            f"{it.name}: {it.connections:,} connections, {it.growth_kb():+,.0f} KiB after the warm-up"
        )
    if grown := [it.name for it in servers if it.growth_kb() > GROWTH_LIMIT_KB]:
        raise Failed(f"{' and '.join(grown)} grew by more than {GROWTH_LIMIT_KB} KiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--only", choices=EXAMPLES, help="soak just this one")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    if sys.platform != "linux":
        parser.error("the soak needs Linux")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        Path(folder, "file").write_bytes(FILE)
        names = [options.only] if options.only else EXAMPLES
        soak(
            [running.enter_context(serving(name, folder)) for name in names],
            options.seconds,
        )
    print("PASS: memory and descriptors are flat")


if __name__ == "__main__":
    # As an exception, so that the servers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except Failed as error:
        sys.exit(f"FAIL: {error}")
    except KeyboardInterrupt:
        sys.exit("interrupted")
