"""Finding and building the programs. Nothing is downloaded but cargo's crates."""

import json
import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .commands import PEERS, ROOT, Command, Failed, Missing, Unsupported, output_of

NODE_MAJOR = 24

# A profile of its own, so that it and `--release` do not rebuild each other's work.
OPTIMIZED = [
    "--profile=peers",
    '--config=profile.peers.inherits="release"',
    '--config=profile.peers.lto="fat"',
    "--config=profile.peers.codegen-units=1",
]
UNOPTIMIZED = ["--profile=dev"]


@dataclass(frozen=True)
class Program:
    command: Command
    version: str = ""


def cargo(profile: Command, *selection: str) -> str:
    """Builds one executable, and returns its path."""
    output = output_of(
        ["cargo", "build", "--message-format=json-render-diagnostics", *profile, *selection]
    )
    messages = map(json.loads, output.splitlines())
    return str(next(it["executable"] for it in messages if it.get("executable")))


def crate_version(name: str) -> str:
    return output_of(["cargo", "pkgid", name]).replace("#", "@").rpartition("@")[2]


def crate_versions(*names: str) -> str:
    return ", ".join(f"{it} {crate_version(it)}" for it in names)


def our_version() -> str:
    compiler = " ".join(output_of(["rustc", "--version"]).split()[:2])
    return f"{crate_versions('phaseloop')} ({compiler})"


def phaseloop(profile: Command) -> Program:
    executable = cargo(profile, "--package=peers", "--bin=peer-phaseloop")
    return Program([executable], our_version())


def tokio(profile: Command) -> Program:
    executable = cargo(profile, "--package=peers", "--bin=peer-tokio", "--features=tokio")
    return Program([executable], crate_versions("tokio", "hyper"))


def monoio(profile: Command) -> Program:
    executable = cargo(profile, "--package=peers", "--bin=peer-monoio", "--features=monoio")
    try:
        output_of([executable, "ticks", 1])
    except Unsupported as why:
        raise Missing(f"it needs Linux 6.1 or later with io_uring allowed ({why})") from None
    return Program([executable], crate_versions("monoio"))


def libuv() -> Program:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-luv", "-pthread"]
    if given := os.environ.get("LIBUV_PREFIX"):
        prefix = Path(given).resolve()
        if not (prefix / "include/uv.h").exists():
            raise Missing(f"LIBUV_PREFIX is {prefix}, which has no include/uv.h")
        flags += [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    try:
        output_of([*compiler, "-E", "-include", "uv.h", "-xc", os.devnull, *flags])
    except Failed:
        raise Missing(
            "install it (`apt install libuv1-dev`), or set LIBUV_PREFIX to a folder with "
            "include/uv.h (`micromamba create -p FOLDER -c conda-forge libuv`)"
        ) from None
    executable = ROOT / "target/peers/peer-libuv"
    executable.parent.mkdir(parents=True, exist_ok=True)
    output_of([*compiler, "-O2", PEERS / "libuv/main.c", "-o", executable, *flags])
    return Program([executable], f"libuv {output_of([executable, '--version'])}")


def node() -> Program:
    wanted = os.environ.get("NODE24") or "node"
    found = shutil.which(wanted)
    version = output_of([os.path.abspath(found), "--version"]) if found else "not found"
    if not found or not version.startswith(f"v{NODE_MAJOR}."):
        raise Missing(
            f"`{wanted}` is {version}; get Node {NODE_MAJOR} from nodejs.org, and put it on PATH or set NODE24 to its executable"
        )
    return Program([os.path.abspath(found), PEERS / "node/main.js"], f"Node {version[1:]}")


def http_server(profile: Command) -> Program:
    return Program(
        [cargo(profile, "--package=phaseloop", "--example=http_server", "--features=http")]
    )


def echo_client(profile: Command) -> Program:
    return Program([cargo(profile, "--package=peers", "--bin=echo-client")])


def everyday(profile: Command) -> Program:
    executable = cargo(profile, "--package=peers", "--bin=peer-everyday", "--features=everyday")
    others = crate_versions("tokio", "hyper", "axum", "rustls")
    return Program([executable], f"{our_version()}, {others}")


def websocket_client(profile: Command) -> Program:
    return Program(
        [cargo(profile, "--package=peers", "--bin=websocket-client", "--features=everyday")]
    )


def installed(name: str, package: str, users: str) -> Program:
    if not shutil.which(name):
        raise Missing(f"{users} need it: `apt install {package}`")
    return Program([name])


CRATES: dict[str, Callable[[Command], Program]] = {
    builder.__name__: builder
    for builder in [phaseloop, tokio, monoio, everyday, http_server, echo_client, websocket_client]
}
OTHERS: dict[str, Callable[[], Program]] = {
    "libuv": libuv,
    "node": node,
    "wrk": lambda: installed("wrk", "wrk", "the HTTP workloads"),
    "h2load": lambda: installed("h2load", "nghttp2-client", "the axum workloads"),
    "redis_server": lambda: installed("redis-server", "redis-server", "the Redis workloads"),
}
NAMES = [*CRATES, *OTHERS]


def build_program(name: str, profile: Command) -> Program:
    return CRATES[name](profile) if name in CRATES else OTHERS[name]()
