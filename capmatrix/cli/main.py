"""`capmatrix`: find the command, and turn errors into messages."""

import atexit
import gc
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from capmatrix.cli.terminal import guard_output, interrupted_by_signals
from capmatrix.model.errors import CapmatrixError, suggestion

_COMMANDS = (
    *("run", "report", "explain", "matrix", "env", "generate", "check", "scan"),
    *("diff", "probe", "audit", "coverage", "toolkit"),
)
_NEW_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Commands(click.Group):
    """Imports a command only when it is called, so that `explain` does not wait to load pytest."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"capmatrix.cli.{cmd_name}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # Click suggests only commands that are already imported.
        if args[0] not in _COMMANDS and not (args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(f'"{args[0]}" is not a command{suggestion(args[0], _COMMANDS)}')
        return super().resolve_command(ctx, args)

    def main(self, *args: Any, **settings: Any) -> Any:
        guard_output()
        # The table is a hundred thousand objects that live to the end. Searching them for garbage
        # while they load, and again at exit, would take a quarter of a short command's time.
        gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        try:
            with interrupted_by_signals():
                return super().main(*args, **settings)
        except CapmatrixError as error:
            message = str(error)
        except OSError as error:
            message = ": ".join(map(str, filter(None, [error.filename, error.strerror or error])))
        except UnicodeEncodeError as error:
            message = f"{error.object[: error.end][-100:]!a} is not read as UTF-8; rename it"
        with suppress(CapmatrixError):
            for line in message.split("\n"):
                click.echo(f"error: {line}", err=True)
        sys.exit(2)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            # Click would exit with 1, but that status means a finding.
            raise CapmatrixError("interrupted") from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="capmatrix")
def main() -> None:
    """Does this PTX instruction work on that NVIDIA target?

    Exit status: 0 all well; 1 a finding (unsupported, or a disagreement); 2 bad input, a
    broken tool or an interruption; 5 nothing could be checked.
    """
