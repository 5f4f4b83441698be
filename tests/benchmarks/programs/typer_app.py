"""The least that a typer command can cost."""

import typer

typer.run(lambda: None)
