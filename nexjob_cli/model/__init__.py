"""Values and rules. Nothing here does I/O: the time is passed in.

Instants are integer microseconds since the epoch, and durations are float seconds.
"""
