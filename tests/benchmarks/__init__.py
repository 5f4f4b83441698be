"""nexjob beside its peers, on one machine in one run: `python -m tests.benchmarks --help`. Linux only.

scenarios/   what is measured, against which peer, and the target
systems.py   each system's version, store and best configuration
programs/    what runs inside each system's own environment
trial.py     one system on a fresh store: the interface between the three
growth/      nexjob beside itself, as its database and its jobs grow
"""
