"""Commands for notes, their history and their upkeep."""

from __future__ import annotations

from airflow.cli.cli_config import Arg, CLICommand, GroupCommand, positive_int

from airflow_agent_memory.cli.definition.arguments import DAG_ID, SCOPE, command, limit

_AS_OF = Arg(("--as-of",), help="Read memory as it stood at this time")
_PROPOSAL = Arg(("proposal_id",), help="The proposal's id")


def _flag(name: str, help: str) -> Arg:
    return Arg((name,), action="store_true", help=help)


_PROPOSALS = GroupCommand(
    name="proposals",
    help="Review changes that wait for approval",
    subcommands=(
        command(
            "list",
            "review.list_proposals",
            "List the pending proposals",
            Arg(DAG_ID.flags, help="Only this DAG's"),
            limit(100),
        ),
        command(
            "approve",
            "review.approve",
            "Make a proposed change",
            _PROPOSAL,
            Arg(("--text",), help="Your wording, in place of the proposed one"),
            Arg(("--to-dag-id",), help="Put the note in this DAG's memory instead"),
            Arg(("--to-key",), help="With --to-dag-id: in this partition"),
            _flag("--to-global", "Put the note in global memory instead"),
        ),
        command("reject", "review.reject", "Decline a proposed change", _PROPOSAL),
    ),
)

COMMANDS: tuple[CLICommand, ...] = (
    command("list", "notes.list_memories", "List global memory and each DAG that has one"),
    command(
        "show",
        "notes.show",
        "Show a scope's notes",
        *SCOPE,
        _AS_OF,
        _flag("--markdown", "Print the document instead"),
    ),
    command(
        "add",
        "notes.add",
        "Add a note",
        Arg(("text",), help="The note"),
        *SCOPE,
        Arg(("--replaces",), help="The id or text of a note that this corrects"),
        _flag("--pinned", "Put it in every prompt first"),
        Arg(("--expires-at",), help="Stop using it at this time"),
    ),
    command(
        "forget",
        "notes.forget",
        "Forget a note",
        Arg(("note",), help="The note's id or text"),
        *SCOPE,
        _flag("--purge", "Erase it from history too, for good. Takes an id"),
    ),
    command(
        "search",
        "notes.search",
        "Search a scope",
        Arg(("query",), help="Words to look for"),
        *SCOPE,
        _AS_OF,
        limit(10),
    ),
    command("history", "review.show_history", "List a scope's revisions, newest first", *SCOPE, limit(20)),
    command(
        "rollback",
        "review.rollback",
        "Make a scope what it was after a revision",
        Arg(("revision",), type=positive_int(allow_zero=False), help="An id from `history`"),
        *SCOPE,
    ),
    command(
        "undo",
        "review.undo_run",
        "Revert one run's changes, and keep everyone else's",
        Arg(("dag_id",), help="The DAG"),
        Arg(("run_id",), help="The run"),
    ),
    _PROPOSALS,
    command(
        "move",
        "upkeep.move_memory",
        "Give a renamed DAG its memory",
        Arg(("old_dag_id",), help="The DAG's old id"),
        Arg(("new_dag_id",), help="Its new id"),
    ),
    command(
        "export",
        "upkeep.export",
        "Write everything to a file",
        Arg(("file",), help="The file, or - for standard output"),
        _flag("--with-forgotten", "Include the history of notes that were forgotten"),
    ),
    command(
        "import",
        "upkeep.import_file",
        "Read an export, or add a Markdown file's notes to a scope",
        Arg(("file",), help="The file, or - for standard input"),
        *SCOPE,
        _flag("--replace", "Make the Markdown file the whole scope"),
    ),
    command(
        "clean",
        "upkeep.clean",
        "Drop old history, run records, conversations and expired notes",
        Arg(("--before",), help="Drop what is older than this time"),
        Arg(
            ("--keep-days",),
            type=positive_int(allow_zero=True),
            help="Or: drop what is older than this many days",
        ),
        _flag("--dry-run", "Only count what would be dropped"),
    ),
    command("reindex", "reindex.reindex", "Make the missing embeddings now"),
)
