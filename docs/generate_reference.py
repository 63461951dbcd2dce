"""Rewrites the tables of cli.md and settings.md from the code: ``python -m docs.generate_reference``."""

import re
from pathlib import Path

from airflow_agent_memory import settings

GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)


def settings_table():
    yield "| Setting | Default | Meaning |\n|---|---|---|"
    for setting in settings.ALL:
        default = f"`{setting.default}`" if setting.default else ""
        yield f"| `{setting.name}` | {default} | {setting.description.replace('``', '`')} |"


def commands_table():
    from airflow_agent_memory.cli.definition import get_cli_commands

    yield "| Command | Does | Options |\n|---|---|---|"
    yield from command_rows(get_cli_commands()[0].subcommands)


def command_rows(commands, group=""):
    for command in commands:
        if hasattr(command, "subcommands"):
            yield from command_rows(command.subcommands, f"{group}{command.name} ")
            continue
        usage, options = [group + command.name], []
        for argument in command.args:
            name = argument.flags[-1]
            if not name.startswith("-"):
                optional = argument.kwargs.get("nargs") in ("?", "*")
                usage.append(f"[{name.upper()}]" if optional else name.upper())
            elif name in ("--dag-id", "--key"):
                options.insert(0 if name == "--dag-id" else 1, f"`{name}`")
            elif name not in ("--output", "--verbose"):
                options.append(f"`{name}`: {argument.kwargs['help']}")
        yield f"| `{' '.join(usage)}` | {command.help} | {'<br>'.join(options)} |"


def pages():
    """Each page's path, and what it should hold."""
    for name, table in (("settings.md", settings_table), ("cli.md", commands_table)):
        path = Path(__file__).with_name(name)
        before, after = GENERATED.split(path.read_text())
        yield path, before + "\n".join(table()) + "\n" + after


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
