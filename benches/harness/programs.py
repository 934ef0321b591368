"""Building the programs, and keeping phaseloop's as a baseline. Only crates are downloaded."""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIMEOUT = 300
"""Seconds after which a measured program counts as hung."""

Command = Sequence[str | int | Path]

# Each set of features compiles phaseloop again, so programs share a build where they can.
CARGO_TARGETS = {
    "phases": "--bench=phases",
    "phases-observed": "--bench=phases --features=inspect",
    "http_server": "--example=http_server --features=http",
    **dict.fromkeys(
        ["peer-phaseloop", "peer-tokio", "peer-monoio", "echo-client"],
        "-p peers --bins --features=tokio,monoio",
    ),
    **dict.fromkeys(
        ["peer-everyday", "websocket-client"],
        "-p peers --bin=peer-everyday --bin=websocket-client --features=everyday",
    ),
}
SMOKE_TARGETS = "--workspace --exclude=example-service --all-features --bins --example=http_server --bench=phases"
"""The packages and features of the tests in CI, so that little is left to compile."""
DEBIAN_PACKAGES = {"h2load": "nghttp2-client"}


class Failed(Exception):
    """A program did not build, crashed, or gave a wrong answer."""


class Missing(Exception):
    """A program is not installed. The message says how to get it."""


class Unsupported(Exception):
    """The peer has no such workload."""


def check_status(command: Command, status: int, errors: str) -> None:
    if status == 3 and "unsupported workload" in errors:
        raise Unsupported
    if status:
        raise Failed(f"`{shlex.join(map(str, command))}` exited {status}: {errors[-2000:]}")


def output_of(
    command: Command,
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    timeout: int | None = TIMEOUT,
) -> str:
    words = [str(it) for it in command]
    try:
        done = subprocess.run(
            words, capture_output=True, check=False, text=True, cwd=cwd, env=env, timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(str(error)) from None
    check_status(command, done.returncode, done.stderr or done.stdout)
    return done.stdout.strip()


@cache
def target_folder() -> Path:
    metadata = output_of(["cargo", "metadata", "--no-deps", "--format-version=1"])
    return Path(json.loads(metadata)["target_directory"])


def baseline_folder(name: str) -> Path:
    return target_folder() / "baselines" / name


def save_baseline(name: str, executables: Mapping[str, Path]) -> None:
    """A baseline is the programs, not their figures: times compare only within one run."""
    folder = baseline_folder(name)
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    for program, path in executables.items():
        shutil.copy(path, folder / program)


@cache
def cargo_build(options: str) -> dict[str, str]:
    """The executables, by the names of their targets."""
    command = ["cargo", "build", "--message-format=json-render-diagnostics", *options.split()]
    messages = map(json.loads, output_of(command, timeout=None).splitlines())
    return {it["target"]["name"]: it["executable"] for it in messages if it.get("executable")}


@cache
def build(name: str, is_smoke: bool) -> Command:
    if name in CARGO_TARGETS:
        built = cargo_build(SMOKE_TARGETS if is_smoke else f"--profile=bench {CARGO_TARGETS[name]}")
        return [built[name.removesuffix("-observed")]]
    if name == "peer-libuv":
        return libuv()
    if name == "peer-node":
        return node()
    if not shutil.which(name):
        raise Missing(
            f"going on without {name}: it needs `apt install {DEBIAN_PACKAGES.get(name, name)}`"
        )
    return [name]


def libuv() -> Command:
    flags = ["-luv", "-pthread"]
    if given := os.environ.get("LIBUV_PREFIX"):
        prefix = Path(given).resolve()
        flags += [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    try:
        output_of(["cc", "-E", "-include", "uv.h", "-xc", os.devnull, *flags])
    except Failed:
        raise Missing(
            "going on without libuv: it needs `apt install libuv1-dev`, or LIBUV_PREFIX"
        ) from None
    executable = target_folder() / "peer-libuv"
    output_of(["cc", "-O2", "benches/peers/libuv/main.c", "-o", executable, *flags])
    return [executable]


def node() -> Command:
    found = shutil.which(os.environ.get("NODE24") or "node")
    if not found or not output_of([found, "--version"]).startswith("v24."):
        raise Missing("going on without Node: put Node 24 on PATH, or set NODE24 to its executable")
    return [os.path.abspath(found), ROOT / "benches/peers/node/main.js"]


def version(program: str, is_smoke: bool) -> str:
    if program in ("libuv", "node"):
        found = output_of([build(f"peer-{program}", is_smoke)[0], "--version"])
    elif program == "rustc":
        found = output_of(["rustc", "--version"]).split()[1]
    else:
        found = output_of(["cargo", "pkgid", program]).rpartition("@")[2]
    return f"{program} {found.removeprefix('v')}"
