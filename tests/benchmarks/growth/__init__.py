"""nexjob beside itself, as things grow: `python -m tests.benchmarks.growth --help`. Linux only.

Each part is a module with `measure(lab)`, which returns a table. lab.py gives it empty databases to work on.
"""
