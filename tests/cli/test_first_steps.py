"""The help, and the mistakes of someone who has not read it."""

import click
import pytest

from capmatrix.cli.main import main


def commands(command=main, words=()):
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


def test_every_option_says_what_it_does():
    silent = [
        (*words, option.opts[0])
        for words, command in commands()
        for option in command.params
        if isinstance(option, click.Option) and not option.hidden
        if not (option.help or "").split("[default")[0].strip()
    ]
    assert silent == []


@pytest.mark.parametrize("group", [[], ["toolkit"]])
def test_no_summary_of_a_command_is_cut_short(cli, group):
    assert "..." not in cli(*group, "--help").output.split("Commands:")[1]
