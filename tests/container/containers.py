"""Builds the Dockerfile's image with Buildah, and runs it in namespaces as a container engine would."""

import json
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@dataclass
class Image:
    root: Path
    config: dict[str, Any]


class Builder:
    """Keeps all that it makes in one folder, and never asks a registry."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def buildah(self, *arguments: str | Path) -> str:
        places = [f"--root={self.folder}/images", f"--runroot={self.folder}/state"]
        return output_of("buildah", "--storage-driver=vfs", *places, *arguments)

    def add_debian(self, name: str, release: str) -> None:
        """A root with apt alone. Like Debian's slim images, it keeps no documents but the licences."""
        container = self.buildah("from", "scratch")
        options = [
            "force-unsafe-io",
            "path-exclude=/usr/share/doc/*",
            "path-include=/usr/share/doc/*/copyright",
        ]
        flags = ["--quiet", "--mode=root", "--variant=apt", *(f"--dpkgopt={option}" for option in options)]
        output_of("mmdebstrap", *flags, release, self.buildah("mount", container))
        self.buildah("config", "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", container)
        self.buildah("commit", "--quiet", "--rm", container, name)

    def build(self, *flags: str) -> Image:
        fixed = ["--format=docker", "--isolation=chroot", "--network=host", "--pull=never", "--tag=built"]
        print(self.buildah("build", *fixed, *flags, ROOT))
        container = self.buildah("from", "--pull=never", "built")
        config = json.loads(self.buildah("inspect", container))["Docker"]["config"]
        return Image(Path(self.buildah("mount", container)), config)


class Container:
    """It has a read-only root, empty volumes, and a network of its own with loopback alone."""

    def __init__(
        self,
        image: Image,
        *arguments: str,
        mounts: Mapping[str, Path] | None = None,
        environment: Mapping[str, str] | None = None,
        user: str | None = None,
        cpus: int | None = None,
    ) -> None:
        self.image = image
        self.variables = ["HOME=/", *image.config["Env"], *map("=".join, (environment or {}).items())]
        uid, gid = (user or image.config["User"]).split(":")
        self.identity = [f"--setuid={uid}", f"--setgid={gid}"]
        scratch = image.root.with_name("scratch")
        scratch.mkdir(exist_ok=True)
        root = scratch / "root"
        steps: list[Sequence[str | Path]] = [
            ["ip", "link", "set", "lo", "up"],
            ["mount", "-t", "tmpfs", "scratch", scratch],
            ["mkdir", "-p", *(f"{scratch}/points{place}" for place in ["/", *(mounts or {})]), root],
            # Without an upper layer, it is read-only.
            ["mount", "-t", "overlay", "-o", f"lowerdir={scratch}/points:{image.root}", "root", root],
            ["mount", "-t", "proc", "proc", root / "proc"],
            ["mount", "--rbind", "/dev", root / "dev"],
            ["mount", "-t", "sysfs", "-o", "ro", "sysfs", root / "sys"],
            ["mount", "-t", "tmpfs", "cgroup", root / "sys/fs/cgroup"],
            # What an engine's --cpus shows to the container. Nothing enforces it here.
            [
                "sh",
                "-c",
                f'echo {cpus * 100000 if cpus else "max"} 100000 >"$0"',
                root / "sys/fs/cgroup/cpu.max",
            ],
        ]
        for volume in image.config["Volumes"]:
            mode = Path(f"{image.root}{volume}").stat().st_mode & 0o7777
            steps.append(["mount", "-t", "tmpfs", "-o", f"mode={mode:o}", "volume", f"{root}{volume}"])
        for place, folder in (mounts or {}).items():
            steps.append(["mount", "--bind", "-o", "ro", folder, f"{root}{place}"])
        enter = ["setpriv", "--no-new-privs", "unshare", f"--root={root}", *self.identity]
        steps.append(["exec", *enter, "env", "-i", *self.variables, *image.config["Entrypoint"], *arguments])
        script = "\n".join(shlex.join(map(str, step)) for step in steps)
        self.process = subprocess.Popen(
            ["unshare", "--mount", "--net", "--pid", "--fork", "sh", "-ec", script],
            umask=0o022,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def read_until(self, start: str) -> str:
        """What it has printed, up to a line with this start."""
        assert self.process.stdout
        printed = ""
        for line in self.process.stdout:
            printed += line
            if line.startswith(start):
                return printed
        raise AssertionError(printed)

    def first_process(self) -> int:
        """The id, as seen from outside, of its process 1."""
        return int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def in_its_network(self, *command: str) -> list[str]:
        return ["nsenter", f"--target={self.first_process()}", "--net", *command]

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        """As `docker exec` does."""
        enter = self.in_its_network("--mount", "--pid", "--root", "--wd", *self.identity)
        return subprocess.run(
            [*enter, "env", "-i", *self.variables, *command], capture_output=True, text=True
        )

    def is_healthy(self) -> bool:
        form, *command = self.image.config["Healthcheck"]["Test"]
        assert form == "CMD"
        return {0: True, 1: False}[self.run(*command).returncode]

    def wait(self) -> tuple[int, str]:
        """Its exit status, and all else that it printed."""
        printed = self.process.communicate(timeout=120)[0]
        return self.process.returncode, printed
