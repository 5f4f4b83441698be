"""The long-running process: its loop, threads, signals and reloads."""
