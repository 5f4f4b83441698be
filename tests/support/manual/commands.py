"""The command reference: every command's --help, and what they all share."""

from collections.abc import Iterator

import typer

from nexjob_cli.cli.app import app
from nexjob_cli.cli.help import Help, describe
from tests.support.manual.formats import Block, Code, Heading, Page, Terms

_GLOBAL = "Global options"

_SHARED: list[Block] = [
    Heading("Output"),
    "Data goes to stdout and remarks to stderr. A terminal gets colour, relative times and tables that fit "
    "its width. A pipe gets every column in full, with ISO 8601 times. Scripts should use --json, where a "
    "list is one array. Control characters in names, tags, errors and results are always spelled out.",
    Heading("Durations and times"),
    "A duration is written like 90, 90s, 5m, 1h30m, 2 hours or 00:05:00. A time is ISO 8601, in the jobs "
    "file's zone when it has no offset, or just 22:30.",
    Heading("Exit status"),
    Terms(
        "Code",
        [
            ("0", "Done."),
            ("1", "The thing failed or was not found."),
            ("2", "Bad usage, input or file. Nothing was stored."),
            ("130", "Stopped by Ctrl-C."),
            ("141", "The reader closed the pipe."),
        ],
    ),
    Heading("Environment"),
    Terms(
        "Variable",
        [
            ("NEXJOB_CONFIG", "The jobs file, unless --config is given."),
            ("NEXJOB_DB", "The database, unless --db is given."),
            ("NEXJOB_JOB_ID, NEXJOB_ATTEMPT", "Set in a job, and read by the progress command."),
            ("NO_COLOR", "Turns colour off."),
        ],
    ),
    Heading("Files"),
    Terms(
        "Path",
        [
            ("./jobs.toml", "The jobs file that is looked for first."),
            ("~/.config/nexjob/jobs.toml", "The next."),
            ("/etc/nexjob/jobs.toml", "The last. Having none is fine."),
            ("~/.local/share/nexjob/nexjob.db", "The default database."),
            ("/var/lib/nexjob/nexjob.db", "The default database of the jobs file in /etc/nexjob."),
        ],
    ),
    Heading("See also"),
    "nexjob.toml(5) describes the jobs file.",
]


def every_help() -> Iterator[tuple[str, Help]]:
    """Of nexjob itself, and then of each command, by its full name."""

    def walk(command, name, parent):
        ctx = typer.Context(command, parent, info_name=name)
        help = describe(ctx)
        yield ctx.command_path, help
        for entries in help.commands.values():
            for child, _ in entries:
                yield from walk(command.get_command(ctx, child), child, ctx)

    return walk(typer.main.get_command(app), "nexjob", None)


def page() -> Page:
    (_, root), *others = every_help()
    blocks: list[Block] = [Heading("Synopsis"), Code([root.usage]), Heading("Description"), *root.paragraphs]
    blocks += [Code(root.examples), *(Terms(*section) for section in root.commands.items())]
    blocks += [Heading("Options"), "The global options work before or after any command."]
    blocks += [*(Terms(*section) for section in root.parameters.items()), Heading("Commands")]
    for name, help in others:
        sections = {title: entries for title, entries in help.parameters.items() if title != _GLOBAL}
        blocks += [Heading(name, is_minor=True), Code([help.usage]), *help.paragraphs]
        blocks += [
            *(Terms(*each) for each in (help.commands | sections).items()),
            "Examples:",
            Code(help.examples),
        ]
    return Page("nexjob", 1, "run scheduled and queued jobs", blocks + _SHARED)
