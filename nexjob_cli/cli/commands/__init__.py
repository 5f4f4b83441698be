"""A module for each command or family. A docstring is its --help, and ends with examples."""
