"""Where each system is installed: a peer gets a folder of its own under .bench/."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import venv
from abc import ABC, abstractmethod
from pathlib import Path

PEERS_FOLDER = Path(__file__).resolve().parents[2] / ".bench"


class BenchmarkError(Exception):
    pass


def require(program: str, debian_package: str) -> str:
    if path := shutil.which(program):
        return path
    raise BenchmarkError(f"{program} is not installed (apt-get install {debian_package})")


def first_on_path(folder: Path) -> dict[str, str]:
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


class Environment(ABC):
    @abstractmethod
    def prepare(self) -> str:
        """Install what is missing, and return its name and version."""

    @abstractmethod
    def variables(self) -> dict[str, str]:
        """The environment variables that make a command use it."""


class OwnEnvironment(Environment):
    """The one that runs the benchmarks, with nexjob and typer in it."""

    def prepare(self) -> str:
        return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("nexjob", "typer"))

    def variables(self) -> dict[str, str]:
        return first_on_path(Path(sys.executable).parent)


class PeerEnvironment(Environment):
    def __init__(self, name: str, version: str, *companions: str) -> None:
        self.name, self.version, self.companions = name, version, companions
        self.folder = PEERS_FOLDER / f"{name}-{version}"

    def prepare(self) -> str:
        installed = self.folder / ".installed"
        if not installed.exists():
            print(f"Installing {self.name} {self.version} into {self.folder}", file=sys.stderr)
            self.install()
            installed.touch()
        return f"{self.name} {self.version}"

    @abstractmethod
    def install(self) -> None: ...


class PipEnvironment(PeerEnvironment):
    def install(self) -> None:
        venv.create(self.folder, clear=True, symlinks=True, with_pip=True)
        pip = [self.folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, f"{self.name}=={self.version}", *self.companions], check=True)

    def variables(self) -> dict[str, str]:
        return first_on_path(self.folder / "bin")


class NpmEnvironment(PeerEnvironment):
    def prepare(self) -> str:
        node = subprocess.check_output([require("node", "nodejs"), "--version"], text=True).strip()
        return f"{super().prepare()} on Node {node}"

    def install(self) -> None:
        npm = [require("npm", "npm"), "install", "--prefix", self.folder, "--loglevel=error"]
        options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run([*npm, *options, f"{self.name}@{self.version}"], check=True, stdout=sys.stderr)

    def variables(self) -> dict[str, str]:
        return {"NODE_PATH": str(self.folder / "node_modules"), "NODE_ENV": "production"}
