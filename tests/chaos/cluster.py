"""Daemons and producers that are started again when they die, and the faults that befall them."""

import os
import random
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP

import psutil

from tests.support.postgres import PostgresServer
from tests.support.process import BackgroundProcess
from tests.support.project import Project

PROGRAMS = Path(__file__).with_name("programs")
DAEMONS = PRODUCERS = 3
LEASE = 2.0  # as in programs/jobs.toml
# How often each fault is chosen.
FAULTS = {"daemon": 3, "worker": 5, "launcher": 4, "all": 2, "freeze": 1, "long-freeze": 1, "database": 1}


class Cluster:
    def __init__(self, project: Project, server: PostgresServer | None, seed: int, sabotage: str | None):
        self.project = project
        self.every_daemon: list[BackgroundProcess] = []
        self.daemons: dict[int, BackgroundProcess] = {}
        self.producers: dict[int, BackgroundProcess] = {}
        self._server = server
        self._seed = seed
        self._chance = random.Random(seed)
        self._through = (sys.executable, PROGRAMS / "sabotage.py", sabotage) if sabotage else ()
        self._ready: set[BackgroundProcess] = set()
        self._frozen: dict[BackgroundProcess, tuple[float, list[psutil.Process]]] = {}
        for name in ("jobs.toml", "work.py"):
            shutil.copy(PROGRAMS / name, project.folder)
        self.allow(0)

    def allow(self, batches: int) -> None:
        """Let each producer go on until it has enqueued that many."""
        self.project.write("allowance.new", str(batches)).rename(self.project.folder / "allowance")

    def produced(self) -> int:
        """The batches of the producer that is furthest behind."""
        folders = [self.project.folder / "receipts" / str(place) for place in range(PRODUCERS)]
        return min(len(set(os.listdir(each)) - {"next"}) if each.exists() else 0 for each in folders)

    def tend(self) -> None:
        """Thaw what is due, and do what a service manager would."""
        for daemon, (until, processes) in list(self._frozen.items()):
            if time.monotonic() >= until:
                _signal(processes, SIGCONT)
                del self._frozen[daemon]
        for place in range(DAEMONS):
            if place not in self.daemons or not self.daemons[place].running:
                queues = ("--queue=default", f"--queue=own-{place}")
                self.daemons[place] = self.project.daemon(*queues, through=self._through, ready=False)
                self.every_daemon.append(self.daemons[place])
        for place in range(PRODUCERS):
            producer = self.producers.get(place)
            if producer is None or not producer.running:
                assert not (producer and producer.crashed), producer.log
                command = (sys.executable, PROGRAMS / "producer.py", place, self._seed)
                self.producers[place] = self.project.spawn(*command)

    def at_work(self) -> list[BackgroundProcess]:
        self._ready |= {each for each in self.daemons.values() if each not in self._ready and was_ready(each)}
        awake = [each for each in self.daemons.values() if each.running and each not in self._frozen]
        return [each for each in awake if each in self._ready]

    def inflict(self, fault: str) -> bool:
        """False if there is nothing for it to hit just now."""
        busy = [(daemon, tree) for daemon in self.at_work() if len(tree := daemon.tree()) > 1]
        if not busy:
            return False
        daemon, tree = self._chance.choice(busy)
        launchers = tree[0].children()
        others = [process for process in tree[1:] if process not in launchers]
        if fault == "database":
            self._restart_database()
        elif fault in ("freeze", "long-freeze"):
            if len(self._frozen) == DAEMONS - 1:
                return False
            leases = self._chance.uniform(0.05, 0.8) if fault == "freeze" else self._chance.uniform(1.5, 2)
            victims = self._chance.choice([tree, tree[:1]])
            self._frozen[daemon] = (time.monotonic() + leases * LEASE, victims)
            _signal(victims, SIGSTOP)
        elif fault in ("daemon", "all"):
            _signal(tree if fault == "all" else tree[:1], SIGKILL)
            daemon.wait()
        else:
            victims = launchers if fault == "launcher" else others
            return bool(victims) and _signal([self._chance.choice(victims)], SIGKILL)
        return True

    def _restart_database(self) -> None:
        if self._server:
            self._server.restart(self._chance.choice(["fast", "immediate"]))
            return
        # SQLite has no server: its crash is the death of all who have it open, and its log is replayed.
        for process in (*self.producers.values(), *self.daemons.values()):
            process.kill()
        for _, processes in self._frozen.values():
            _signal(processes, SIGCONT)
        self._frozen.clear()

    def describe(self) -> str:
        """For a run that has stalled."""
        states = [f"{each.pid} {each.status()} {each.cmdline()[1:3]}"[:100] for each in self.leftovers()]
        logs = [f"--- daemon {each.pid}\n{each.log[-1500:]}" for each in self.every_daemon[-2 * DAEMONS :]]
        return "\n".join([f"{len(self.every_daemon)} daemon starts", *states, *logs])

    def leftovers(self) -> list[psutil.Process]:
        """Every process that carries this run's environment."""
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get("HOME") == str(self.project.home)]


def was_ready(daemon: BackgroundProcess) -> bool:
    return "ready" in daemon.log


def _signal(processes: list[psutil.Process], number: int) -> bool:
    hit = False
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
            hit = True
    return hit
