"""Images made of Debian's packages, for hosts that reach no registry.

They are kept as harness-evolve-test/*, and bear a real image's name only while the test runs.
"""

import re
import shutil
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .shell import REPOSITORY, attempt, run

PREFIX = "harness-evolve-test/"
PRODUCT = PREFIX + "product"
# Every image that is built on a stand-in inherits it.
IS_STAND_IN = "--filter=label=harness-evolve-test=stand-in"
RECIPES = Path(__file__).parent / "images"


@contextmanager
def base_images(binary: Path | None) -> Iterator[dict[str, str]]:
    """Provides each image that the deployment names. Yields the settings for its build."""
    # A test that was killed outright may have left names behind.
    give_names_back()
    # `up` must find no image, and build one. The last one's layers save it time.
    if is_present(PRODUCT):
        run("docker", "tag", PRODUCT, PRODUCT + ":last")
        run("docker", "rmi", PRODUCT)
    try:
        for name in named_images():
            if (binary and name.startswith("rust:")) or is_available(name):
                continue
            print(f"{name} cannot be pulled, so it gets a stand-in", flush=True)
            run("docker", "tag", stand_in(name), name)
        yield {"RUST_IMAGE": holding(binary)} if binary else {}
    finally:
        give_names_back()
        run("docker", "image", "prune", "--force", IS_STAND_IN)


def named_images() -> list[str]:
    text = "".join(
        (REPOSITORY / file).read_text() for file in ("compose.yaml", "deploy/Dockerfile")
    )
    return re.findall(r"(?:image: |FROM |RUST_IMAGE=)([\w/]+:[\w.-]+)", text)


def is_present(name: str) -> bool:
    return attempt("docker", "image", "inspect", name).returncode == 0


def is_available(name: str) -> bool:
    return is_present(name) or attempt("docker", "pull", name).returncode == 0


def give_names_back() -> None:
    for name in run("docker", "images", IS_STAND_IN, "--format={{.Repository}}:{{.Tag}}").split():
        if not name.startswith((PREFIX, "<none>")):
            run("docker", "rmi", "--force", name)


def stand_in(name: str) -> str:
    kind = name.split(":")[0].split("/")[-1]
    base = debian()
    if kind == "debian":
        return base
    if kind == "rust":
        return rust()
    return build(kind, "servers", RECIPES, f"--target={kind}")


def build(name: str, recipe: str, context: Path, *flags: str) -> str:
    file = RECIPES / f"{recipe}.Dockerfile"
    run("docker", "build", "--force-rm", "--tag", PREFIX + name, "--file", file, *flags, context)
    return PREFIX + name


def debian() -> str:
    if is_present(PREFIX + "debian"):
        return PREFIX + "debian"
    if not shutil.which("mmdebstrap"):
        raise SystemExit("error: stand-in images need mmdebstrap\nhint: apt-get install mmdebstrap")
    # The host's way to reach a mirror.
    settings = run("apt-config", "dump", "--no-empty").splitlines()
    flags = [f"--aptopt={line}" for line in settings if re.match("Acquire::(http|Check-)", line)]
    flags += [f"--dpkgopt=path-exclude=/usr/share/{part}/*" for part in ("doc", "man", "locale")]
    with tempfile.TemporaryDirectory() as folder:
        context = Path(folder)
        mirror = "http://deb.debian.org/debian"
        run("mmdebstrap", "--variant=apt", *flags, "bookworm", context / "root.tar", mirror)
        trusted = ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
        shutil.copy(trusted, context / "host-ca.crt")
        return build("debian", "debian", context)


def rust() -> str:
    toolchain = Path(run("rustc", "--print", "sysroot"))
    with tempfile.TemporaryDirectory() as folder:
        for part in ("bin", "lib"):
            shutil.copytree(toolchain / part, Path(folder, part))
        return build("rust", "rust", Path(folder))


def holding(binary: Path) -> str:
    debian()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(binary, Path(folder, "harness-evolve"))
        return build("ready", "ready", Path(folder))
