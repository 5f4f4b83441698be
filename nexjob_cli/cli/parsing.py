"""Builds typer commands from functions, one at a time as they are needed."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, wraps
from importlib import import_module
from typing import Annotated, Any, ClassVar, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from nexjob_cli.cli.help import write_help
from nexjob_cli.cli.start_up import convert_only_as_needed, end_start_up
from nexjob_cli.model.hints import did_you_mean

Function = Callable[..., Any]


class Family(NamedTuple):
    """A command with subcommands. `help` is laid out like a command's docstring."""

    help: str
    commands: Mapping[str, Function]


class OptionsOf(NamedTuple):
    """In `Annotated[T, OptionsOf(f)]`: the command takes the options of `f`, and gets what `f` returns."""

    function: Function


class Command(TyperCommand):
    def __init__(self, name: str | None, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.params += location_options()

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        convert_only_as_needed(self.get_params(ctx))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        end_start_up()
        return super().invoke(ctx)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(ctx, formatter)


class Group(TyperGroup):
    sections: Mapping[str, Mapping[str, str | Function]] = {}  # commands by name, under their headings
    _ALIASES: ClassVar = {
        "list": "ls",
        "remove": "rm",
        "delete": "rm",
        "retry": "requeue",
        "worker": "daemon",
    }

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.params += location_options()

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for section in self.sections.values() for name in section]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for section in self.sections.values():
            if cmd_name in section:
                return _build(cmd_name, section[cmd_name])
        return None

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:
            typer.echo(ctx.get_help(), err=True)
            raise typer.Exit(2)
        convert_only_as_needed(self.get_params(ctx))
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        known = self.list_commands(ctx)
        if args[0] not in known and not ctx.resilient_parsing:
            hint = did_you_mean(self._ALIASES.get(args[0], args[0]), known)
            ctx.fail(f"there is no command {args[0]!r}{hint}")
        return super().resolve_command(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        write_help(ctx, formatter)


def _build(name: str, source: Any) -> Any:
    if isinstance(source, str):
        module, _, attribute = source.partition(":")
        source = getattr(import_module(f"nexjob_cli.cli.commands.{module}"), attribute)
    if isinstance(source, Family):
        group = Group(name=name, help=source.help)
        group.sections = {"Commands": source.commands}
        return group
    return _command_of(_with_shared_options(source), name, Command)


def _command_of(function: Function, name: str, kind: type[TyperCommand]) -> Any:
    single = typer.Typer(add_completion=False)
    single.command(name, cls=kind)(function)
    return typer.main.get_command(single)


def _with_shared_options(function: Function) -> Function:
    """Typer reads one flat signature, so each OptionsOf is replaced by the parameters that it stands for."""
    flat: list[inspect.Parameter] = []
    shared: dict[str, tuple[Function, list[str]]] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        match getattr(parameter.annotation, "__metadata__", ()):
            case [OptionsOf(reader)]:
                theirs = inspect.signature(reader).parameters
                shared[name] = reader, list(theirs)
                flat += theirs.values()
            case _:
                flat.append(parameter)

    @wraps(function)
    def call(**given: Any) -> Any:
        read = {
            name: reader(**{key: given.pop(key) for key in keys}) for name, (reader, keys) in shared.items()
        }
        return function(**given, **read)

    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    vars(call)["__signature__"] = signature
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call


@cache
def location_options() -> list[Any]:
    """Every command and group has these, so they work at any place in the line. The last one given wins."""

    def note(ctx: typer.Context, param: typer.CallbackParam, value: str | None) -> None:
        if value is not None:
            ctx.meta[str(param.name)] = value

    def option(*names: str, **settings: Any) -> Any:
        return typer.Option(*names, callback=note, expose_value=False, rich_help_panel="Global", **settings)

    config_help = (
        "The jobs file. Default: $NEXJOB_CONFIG, or jobs.toml here, in ~/.config/nexjob or /etc/nexjob."
    )
    db_help = "A SQLite path or postgresql:// URL. Default: $NEXJOB_DB, or the jobs file's database."

    def declare(
        config: Annotated[str | None, option("-c", "--config", metavar="FILE", help=config_help)] = None,
        db: Annotated[str | None, option("--db", metavar="DATABASE", help=db_help)] = None,
    ) -> None: ...

    return list(_command_of(declare, "location", TyperCommand).params)
