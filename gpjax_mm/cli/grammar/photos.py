"""The commands on photos."""

from gpjax_mm.cli.options import AddCommand


def add_commands(command: AddCommand) -> None:
    pass
