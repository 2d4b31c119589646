"""The `fuzzgen` command. Each subcommand is the `command` of the module of its name, imported when used."""

import importlib
import traceback
from typing import Any

import click

from fuzzgen import __version__
from fuzzgen.cli.streams import ignore_closed_pipes
from fuzzgen.errors import INTERRUPTED, FuzzgenError, NothingMeasured
from fuzzgen.run.stopping import sigterm_interrupts

_COMMANDS = {
    "emit": "Generate cases and write them as pytest modules.",
    "run": "Run generated modules on the compiler.",
    "judge": "Compare the latencies of two runs.",
    "fuzz": "Run a campaign that finds, reduces and de-duplicates bugs.",
    "check": "Run a hand-written program or script, and say whose fault a failure is.",
    "reduce": "Shrink one failing case or hand-written program.",
    "diff": "Say what a change to the compiler broke, fixed or made slower.",
    "recheck": "Say which findings the installed compiler has fixed.",
    "report": "Write a campaign's report page again.",
    "known": "Add a finding to a known-bugs file.",
    "bugs": "List, show and export the known bugs.",
    "doctor": "Say what is installed and what can run.",
    "compare": "Compare raw device outputs with a reference.",
    "bench": "Time a folder of models on a board.",
    "serve": "Run cases for `fuzzgen run --host`.",
}


class _LazyGroup(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        ignore_closed_pipes()
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"fuzzgen.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with sigterm_interrupts():
                return super().invoke(ctx)
        except FuzzgenError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception:
            # Python's own status would be 1, which means that the compiler failed.
            click.echo(f"{traceback.format_exc()}error: this is a bug in fuzzgen, not in the compiler.", err=True)
            ctx.exit(NothingMeasured.exit_status)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """A compiler fuzzer for PyPTO that needs no NPU.

    Every command exits with 2 for bad usage or input, and with 130 if a signal such as Ctrl-C stops it.
    """
