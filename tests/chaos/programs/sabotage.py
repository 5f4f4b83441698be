"""Runs nexjob with one safeguard broken, to show that the checker notices: sabotage.py WHAT NEXJOB ARG..."""

import runpy
import sys

from nexjob_cli.node import recovery
from nexjob_cli.store import agenda, nodes, settle


def fencing():
    """A node that was given up for dead never learns it, and its outcomes are taken as they come."""
    read = agenda.read
    agenda.read = lambda *arguments: read(*arguments)._replace(is_member=True)
    nodes.beat = lambda db, node, beat=nodes.beat: beat(db, node) or True
    settle._fence = lambda db, node, outcomes, settled: outcomes


def careless_recovery():
    """A dead node's jobs are taken never to have started."""
    give_up = recovery.give_up
    recovery.give_up = lambda db, node, label, _, *rest, **named: give_up(
        db, node, label, "released", *rest, **named
    )


SABOTAGES = {"fencing": fencing, "recovery": careless_recovery}

if __name__ == "__main__":
    SABOTAGES[sys.argv[1]]()
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
