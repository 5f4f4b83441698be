"""A command's help, as data for the manual and as text for --help."""

import inspect
import textwrap
from collections import defaultdict
from typing import Any, NamedTuple

import typer
from typer.core import TyperArgument, TyperGroup

Entries = list[tuple[str, str]]


class Help(NamedTuple):
    usage: str
    paragraphs: list[str]  # the first is a summary
    parameters: dict[str, Entries]  # by heading
    commands: dict[str, Entries]
    examples: list[str]


def describe(ctx: Any) -> Help:
    command = ctx.command
    paragraphs, examples = _split(command.help)
    arguments = [each for each in command.params if isinstance(each, TyperArgument)]
    last = ["COMMAND"] if isinstance(command, TyperGroup) else [_in_usage(each) for each in arguments]
    commands = {
        heading: [(name, _split(command.get_command(ctx, name).help)[0][0]) for name in section]
        for heading, section in getattr(command, "sections", {}).items()
    }
    usage = " ".join([ctx.command_path, "[OPTIONS]", *last])
    return Help(usage, paragraphs, _parameters(command), commands, examples)


def write_help(ctx: Any, formatter: Any) -> None:
    help = describe(ctx)
    formatter.write(f"{typer.style('Usage:', bold=True)} {help.usage}\n")
    for paragraph in help.paragraphs:
        formatter.write_paragraph()
        formatter.write_text(paragraph)
    sections = help.commands | help.parameters
    widest = max(len(term) for entries in sections.values() for term, _ in entries)
    for heading, entries in sections.items():
        with formatter.section(typer.style(heading, bold=True)):
            formatter.write_dl([(term.ljust(widest), text) for term, text in entries])
    with formatter.section(typer.style("Examples", bold=True)):
        formatter.write("".join(f"  {example}\n" for example in help.examples))


def _split(docstring: str) -> tuple[list[str], list[str]]:
    text, _, examples = inspect.cleandoc(docstring).partition("\n\nExamples:\n")
    return [" ".join(part.split()) for part in text.split("\n\n")], textwrap.dedent(examples).splitlines()


def _parameters(command: Any) -> dict[str, Entries]:
    found: dict[str, Entries] = defaultdict(list, {"Arguments": [], "Options": []})
    for each in command.params:
        if isinstance(each, TyperArgument):
            found["Arguments"].append((_name_of(each), each.help or ""))
        elif not each.hidden:
            term = " ".join(filter(None, [", ".join(sorted(each.opts, key=len)), each.metavar]))
            heading = f"{each.rich_help_panel} options" if each.rich_help_panel else "Options"
            found[heading].append((term + ("..." if each.multiple else ""), each.help))
    return {heading: entries for heading, entries in found.items() if entries}


def _name_of(argument: TyperArgument) -> str:
    return argument.metavar or str(argument.name).upper()


def _in_usage(argument: TyperArgument) -> str:
    return _name_of(argument) if argument.required else f"[{_name_of(argument)}]"
