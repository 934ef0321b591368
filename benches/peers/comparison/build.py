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
PROFILE = [
    "--profile=peers",
    '--config=profile.peers.inherits="release"',
    '--config=profile.peers.lto="fat"',
    "--config=profile.peers.codegen-units=1",
]


@dataclass(frozen=True)
class Program:
    command: Command
    version: str = ""


def cargo(*selection: str) -> str:
    """Builds one executable, and returns its path."""
    output = output_of(
        ["cargo", "build", "--message-format=json-render-diagnostics", *PROFILE, *selection]
    )
    messages = map(json.loads, output.splitlines())
    return str(next(it["executable"] for it in messages if it.get("executable")))


def crate_version(name: str) -> str:
    return output_of(["cargo", "pkgid", name]).replace("#", "@").rpartition("@")[2]


def phaseloop() -> Program:
    executable = cargo("--package=peers", "--bin=peer-phaseloop")
    compiler = " ".join(output_of(["rustc", "--version"]).split()[:2])
    return Program([executable], f"phaseloop {crate_version('phaseloop')} ({compiler})")


def tokio() -> Program:
    executable = cargo("--package=peers", "--bin=peer-tokio", "--features=tokio")
    return Program([executable], f"tokio {crate_version('tokio')}, hyper {crate_version('hyper')}")


def monoio() -> Program:
    executable = cargo("--package=peers", "--bin=peer-monoio", "--features=monoio")
    try:
        output_of([executable, "ticks", 1])
    except Unsupported as why:
        raise Missing(f"it needs Linux 6.1 or later with io_uring allowed ({why})") from None
    return Program([executable], f"monoio {crate_version('monoio')}")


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


def http_server() -> Program:
    return Program([cargo("--package=phaseloop", "--example=http_server", "--features=http")])


def echo_client() -> Program:
    return Program([cargo("--package=peers", "--bin=echo-client")])


def wrk() -> Program:
    if not shutil.which("wrk"):
        raise Missing("the HTTP workloads need it: `apt install wrk`")
    return Program(["wrk"])


BUILDERS: dict[str, Callable[[], Program]] = {
    builder.__name__: builder
    for builder in [phaseloop, libuv, node, tokio, monoio, http_server, echo_client, wrk]
}
