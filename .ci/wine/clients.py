"""Starts the Windows builds of `echo` and `http_server` under Wine, and is their client from Linux.

Usage: clients.py FOLDER_OF_THE_EXAMPLES
"""

import asyncio
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

HOST = "127.0.0.1"
CONNECTIONS = 1000
# Wine's server spins on each socket that has unread bytes, and with hundreds of them it crawls.
TALKING_AT_ONCE = 8
PATIENCE_SECONDS = 300

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Exchange = Callable[[asyncio.StreamReader, asyncio.StreamWriter, bytes], Awaitable[bytes]]


@contextmanager
def serving(program: Path, folder: str, *arguments: str) -> Iterator[int]:
    """Runs a server in `folder`, and gives its port."""
    command = ["wine", str(program), f"{HOST}:0", *arguments]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline().removeprefix(f"listening on {HOST}:"))
            assert server.poll() is None, f"{program.name} has ended"
        finally:
            server.kill()


def noise(seed: int, size: int) -> bytes:
    """Bytes in which a lost or doubled chunk shows, and so does one from another connection."""
    return random.Random(seed).randbytes(size)


async def echo(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, message: bytes) -> bytes:
    writer.write(message)
    return await reader.readexactly(len(message))


async def post(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, message: bytes) -> bytes:
    writer.write(
        f"POST /echo HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(message)}\r\n\r\n".encode()
        + message
    )
    head = await reader.readuntil(b"\r\n\r\n")
    assert (
        head.startswith(b"HTTP/1.1 200 ") and f"content-length: {len(message)}\r\n".encode() in head
    ), head
    return await reader.readexactly(len(message))


async def crowd(port: int, exchange: Exchange) -> None:
    """Opens every connection, and then has each served again while all the others are open."""
    turns = asyncio.Semaphore(TALKING_AT_ONCE)

    async def talk(number: int, connection: Connection, size: int) -> None:
        message = noise(number, size)
        assert await exchange(*connection, message) == message, (
            f"connection {number} got other bytes"
        )

    async def join(number: int) -> Connection:
        async with turns:
            connection = await asyncio.open_connection(HOST, port)
            await talk(number, connection, 1 + number)
            return connection

    async def talk_again(number: int, connection: Connection) -> None:
        async with turns:
            await talk(number, connection, 1_500_000 if number % 250 == 0 else 10_000)

    async def leave(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with turns:
            writer.write_eof()
            assert await reader.read() == b"", "bytes came that nobody had sent"
            writer.close()

    async with asyncio.timeout(PATIENCE_SECONDS):
        connections = await asyncio.gather(*map(join, range(CONNECTIONS)))
        await asyncio.gather(*map(talk_again, range(CONNECTIONS), connections))
        await asyncio.gather(*(leave(*connection) for connection in connections))


def curl(*arguments: str, given: bytes = b"") -> bytes:
    command = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*", *arguments]
    return subprocess.run(
        command, input=given, stdout=subprocess.PIPE, check=True, timeout=PATIENCE_SECONDS
    ).stdout


def check_echo(examples: Path, folder: str) -> None:
    with serving(examples / "echo.exe", folder) as port:
        # curl takes its own request for a response in HTTP/0.9. That never ends, so curl is killed.
        request = [
            "--http0.9",
            "--no-buffer",
            "--noproxy",
            "*",
            "--silent",
            f"http://{HOST}:{port}/mirror",
        ]
        with subprocess.Popen(
            ["curl", "--max-time", str(PATIENCE_SECONDS), *request], stdout=subprocess.PIPE
        ) as client:
            assert client.stdout
            first_line = client.stdout.readline()
            client.kill()
        assert first_line == b"GET /mirror HTTP/1.1\r\n", first_line
        asyncio.run(crowd(port, echo))


def check_http_server(examples: Path, folder: str) -> None:
    content = noise(0, 3_000_001)
    Path(folder, "large").write_bytes(content)
    with serving(examples / "http_server.exe", folder, ".") as port:
        url = f"http://{HOST}:{port}"
        for version in ("--http1.1", "--http2-prior-knowledge"):
            assert curl(version, url) == b"Hello, World!", version
            assert curl(version, f"{url}/files/large") == content, version
            assert curl(version, "--data-binary", "@-", f"{url}/echo", given=content) == content, (
                version
            )
        asyncio.run(crowd(port, post))


def main() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    examples = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        for name, check in (("echo", check_echo), ("http_server", check_http_server)):
            check(examples, folder)
            print(f"{name} served curl and {CONNECTIONS} connections")


if __name__ == "__main__":
    main()
