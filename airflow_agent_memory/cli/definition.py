"""The commands' arguments. Every ``airflow`` command imports this, so their code is imported lazily."""

from __future__ import annotations

from airflow.cli.cli_config import (
    ARG_OUTPUT,
    ARG_VERBOSE,
    ARG_YES,
    ActionCommand,
    Arg,
    CLICommand,
    GroupCommand,
    lazy_load_command,
    positive_int,
)

DAG_ID = Arg(("-d", "--dag-id"), help="The DAG whose memory is meant. Without it: global memory")
KEY = Arg(("-k", "--key"), help="A partition of the DAG's memory")
SHARED = Arg(("--shared",), metavar="NAME", help="A shared memory, in place of a DAG's")
SCOPE = (DAG_ID, KEY, SHARED)


def limit(default: int) -> Arg:
    return Arg(
        ("--limit",),
        type=positive_int(allow_zero=False),
        default=default,
        help=f"Most rows (default: {default})",
    )


def _flag(name: str, help: str) -> Arg:
    return Arg((name,), action="store_true", help=help)


def command(name: str, function: str, help: str, *arguments: Arg) -> ActionCommand:
    """``function`` is its path within this package's ``cli``, such as ``notes.show``."""
    run = lazy_load_command(f"airflow_agent_memory.cli.{function}")
    return ActionCommand(name=name, help=help, func=run, args=(*arguments, ARG_OUTPUT, ARG_VERBOSE))


_AS_OF = Arg(("--as-of",), help="Read memory as it stood at this time")
_PROPOSAL = Arg(("proposal_id",), help="The proposal's id")
_MORE_PROPOSALS = Arg(("more_ids",), nargs="*", help="Further proposals' ids")
_WAITING_FOR = (Arg(DAG_ID.flags, help="Only this DAG's. Without a scope: all, about files too"), KEY, SHARED)
_REASON = Arg(("--reason",), help="Why. It is kept with the proposal")


_PROPOSALS = GroupCommand(
    name="proposals",
    help="Review changes that wait for approval",
    subcommands=(
        command(
            "list",
            "review.list_proposals",
            "List the pending proposals",
            *_WAITING_FOR,
            _flag("--rejected", "List the rejected ones instead, with their reasons"),
            limit(100),
        ),
        command(
            "approve",
            "review.approve",
            "Make proposed changes",
            _PROPOSAL,
            _MORE_PROPOSALS,
            Arg(("--text",), help="Your wording, in place of the proposed one"),
            Arg(("--to-dag-id",), help="Put the note in this DAG's memory instead"),
            Arg(("--to-key",), help="With --to-dag-id: in this partition"),
            Arg(("--to-shared",), metavar="NAME", help="Put the note in this shared memory instead"),
            _flag("--to-global", "Put the note in global memory instead"),
        ),
        command("reject", "review.reject", "Decline proposed changes", _PROPOSAL, _MORE_PROPOSALS, _REASON),
        command("approve-all", "review.approve_all", "Approve all that wait", *_WAITING_FOR, ARG_YES),
        command("reject-all", "review.reject_all", "Reject all that wait", *_WAITING_FOR, _REASON, ARG_YES),
    ),
)

_NOTE_COMMANDS: tuple[CLICommand, ...] = (
    command("list", "notes.list_memories", "List global memory, shared memories and each DAG that has one"),
    command(
        "keys",
        "notes.list_keys",
        "List the keys that hold notes",
        Arg(DAG_ID.flags, help="Only this DAG's"),
        limit(1000),
    ),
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
        Arg(("--heading",), help="The heading to add it under, such as 'Customers > Acme'"),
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
    command("clear", "notes.clear", "Forget all notes of a scope, and of a DAG's keys", *SCOPE, ARG_YES),
    command(
        "erase",
        "erase.erase",
        "Erase a text or a key from all memory, for good",
        Arg(("--text",), help="Whole words to remove wherever they are, or - for standard input"),
        Arg(KEY.flags, help="Or: a key to remove with all that it holds, or - for standard input"),
        _flag("--match-case", "Leave the text where its case differs"),
        _flag("--dry-run", "Only list the places"),
        ARG_YES,
    ),
    command(
        "search",
        "notes.search",
        "Search a scope, or all of them",
        Arg(("query",), help="Words to look for"),
        *SCOPE,
        _flag("--all", "Search every memory, keys included"),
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
        "archive.export",
        "Write everything, or some of it, to a file",
        Arg(("file",), help="The file, or - for standard output"),
        _flag("--with-forgotten", "Include the history of notes that were forgotten"),
        Arg(DAG_ID.flags, action="append", help="Only this DAG's memory and run records. Can be repeated"),
        Arg(SHARED.flags, action="append", metavar="NAME", help="Only this shared memory. Can be repeated"),
        _flag("--notes-only", "Only live notes: no partitions, history, proposals, runs, agents or chats"),
        _flag("--with-keys", "With --notes-only: include the partitions' notes"),
    ),
    command(
        "import",
        "archive.import_file",
        "Read an export, or a Markdown file or folder into a scope",
        Arg(("file",), help="The file or folder, or - for standard input"),
        *SCOPE,
        _flag("--replace", "Make the Markdown file the whole scope"),
        Arg(("--encoding",), help="The file's encoding, such as cp1254, if it is not detected"),
        _flag("--dry-run", "Only report what would change"),
        _flag("--overwrite", "Let the export or folder win over changes that were made here"),
        _flag("--prune", "Remove the notes of files that are no longer in the folder"),
        _flag("--trust", "Accept an edited or older export that fails the secret check or a limit"),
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
    command(
        "doctor",
        "health.doctor",
        "List notes that conflict, repeat, are unused or are suspect",
        Arg(DAG_ID.flags, help="Only this DAG's memory and its partitions. Without it: every memory"),
        KEY,
        SHARED,
        Arg(("--kind",), choices=("conflict", "suspect", "duplicate", "unused"), help="Only this kind"),
        Arg(
            ("--limit",), type=positive_int(allow_zero=False), default=100, help="Most findings of each scope"
        ),
    ),
    command("reindex", "upkeep.reindex", "Make the missing embeddings now"),
)


_AGENT = Arg(("agent",), help="The agent's name")
_PATH = Arg(("path",), help="A path in its workspace, such as SOUL.md or research/notes.md")
_DAGS = Arg(("--dags",), nargs="*", metavar="DAG_ID", help="Admit only these DAG ids or globs, or none")
_AGENT_KEY = Arg(KEY.flags, help="A key of the agent, such as a customer")
_VERSION = positive_int(allow_zero=False)

_AGENTS = (
    command("list", "workspace.list_agents", "List the agents"),
    command("create", "workspace.create_agent", "Create an agent, which admits every DAG", _AGENT, _DAGS),
    command(
        "admit",
        "workspace.admit",
        "Set the DAGs whose tasks may use an agent",
        _AGENT,
        _DAGS,
        _flag("--all", "Admit every DAG"),
    ),
    command("keys", "workspace.list_keys", "List an agent's keys", _AGENT, limit(1000)),
    command(
        "delete",
        "workspace.delete_agent",
        "Erase an agent, its files and its conversations",
        _AGENT,
        Arg(KEY.flags, help="Erase only this key's files and conversations"),
        ARG_YES,
    ),
)

_FILES = (
    command(
        "list",
        "workspace.list_files",
        "List an agent's files",
        _AGENT,
        Arg(("--prefix",), default="", help="Only paths that start like this"),
        limit(10_000),
        _AGENT_KEY,
    ),
    command(
        "get",
        "workspace.get_file",
        "Write a file to standard output",
        _AGENT,
        _PATH,
        Arg(("--version",), type=_VERSION, help="An id from `history`"),
        _AGENT_KEY,
    ),
    command(
        "put",
        "workspace.put_file",
        "Create or replace a file",
        _AGENT,
        _PATH,
        Arg(("file",), help="The local file, or - for standard input"),
        _AGENT_KEY,
    ),
    command(
        "delete", "workspace.delete_file", "Delete a file. It stays in history", _AGENT, _PATH, _AGENT_KEY
    ),
    command(
        "search",
        "workspace.search_files",
        "Search an agent's files",
        _AGENT,
        _AGENT_KEY,
        Arg(("query",), help="Words to look for"),
        limit(10),
    ),
    command(
        "sql",
        "workspace.run_sql",
        "Run SQL on one of an agent's databases",
        _AGENT,
        Arg(("database",), help="A name such as trends, for databases/trends.db"),
        Arg(("sql",), help="The statements"),
        _AGENT_KEY,
    ),
    command(
        "history",
        "workspace.show_history",
        "List the versions of an agent's files, newest first",
        _AGENT,
        Arg(("path",), nargs="?", help="Only this file's"),
        _AGENT_KEY,
        limit(20),
    ),
    command(
        "restore",
        "workspace.restore",
        "Make a file what it was at a version",
        _AGENT,
        Arg(("version",), type=_VERSION, help="An id from `history`"),
        _AGENT_KEY,
    ),
)


_SESSION = Arg(("session",), help="The conversation's name")
_OF_DAG = Arg(DAG_ID.flags, help="The DAG whose conversations are meant")

_CONVERSATION_COMMANDS: tuple[CLICommand, ...] = (
    command(
        "chat",
        "chat.chat",
        "Chat with an agent",
        _AGENT,
        Arg(("message",), nargs="?", help="What to say. Without it: a prompt, or all of standard input"),
        Arg(("-s", "--session"), default="default", help="Your conversation to continue (default: default)"),
        _AGENT_KEY,
        DAG_ID,
    ),
    GroupCommand(
        name="sessions",
        help="Read, search and delete an agent's conversations",
        subcommands=(
            command(
                "list",
                "workspace.list_sessions",
                "List yours and those of DAGs",
                _AGENT,
                _OF_DAG,
                _AGENT_KEY,
                limit(100),
            ),
            command(
                "show",
                "workspace.show_session",
                "Show the latest messages",
                _AGENT_KEY,
                _AGENT,
                _SESSION,
                _OF_DAG,
                limit(100),
            ),
            command(
                "search",
                "workspace.search_sessions",
                "Search past turns",
                _AGENT_KEY,
                _AGENT,
                Arg(("query",), help="What to look for"),
                _OF_DAG,
                limit(10),
            ),
            command(
                "delete",
                "workspace.delete_session",
                "Erase one of yours, or a DAG's",
                _AGENT_KEY,
                _AGENT,
                _SESSION,
                _OF_DAG,
            ),
        ),
    ),
)


_SYNC_PATH = Arg(("path",), help="A file's path, as `sync status` lists it")
_SYNC_PATHS = Arg(("paths",), nargs="*", help="Paths as `sync status` lists them. Without any: all files")

_SYNC = (
    command("status", "sync.status", "List each file's status", limit(1000)),
    command("diff", "sync.diff", "Show how a file differs from Git, and its conflicts", _SYNC_PATH),
    command("pull", "sync.pull", "Merge Git's changes into live memory", _SYNC_PATHS),
    command("publish", "sync.publish", "Pull, then commit and push live memory", _SYNC_PATHS),
    command("discard", "sync.discard", "Make live memory what Git has", _SYNC_PATHS),
    command(
        "resolve",
        "sync.resolve",
        "Settle a conflict",
        _SYNC_PATH,
        Arg(("--keep",), choices=("live", "git"), help="The side that wins where they clash"),
        Arg(
            ("--file",),
            help="In place of --keep: a file with the whole text, or - for standard input",
        ),
        Arg(
            ("--edited-from",),
            metavar="FILE",
            help="The `merged` text of the diff that --file began as. What tasks wrote since is then kept",
        ),
    ),
)


_SHARED_NAME = Arg(("name",), help="The shared memory's name")

_SHARED = (
    command("list", "shared.list_shared", "List the shared memories"),
    command(
        "access",
        "shared.access",
        "Create a shared memory, or set who may use it. Without options, show that",
        _SHARED_NAME,
        Arg(("--dags",), nargs="*", metavar="DAG_ID", help="Admit only these DAG ids or globs, or none"),
        Arg(("--team",), help="Give it to this team"),
        _flag("--no-team", "Take it from its team"),
        Arg(("--write",), choices=("review", "direct"), help="Whether tasks' changes wait for review"),
    ),
    command("delete", "shared.delete", "Erase a shared memory with its history", _SHARED_NAME, ARG_YES),
)


def get_cli_commands() -> list[GroupCommand]:
    commands = (
        *_NOTE_COMMANDS,
        GroupCommand(name="shared", help="Manage shared memories", subcommands=_SHARED),
        GroupCommand(name="agents", help="Manage named agents", subcommands=_AGENTS),
        GroupCommand(name="files", help="Manage an agent's identity files and workspace", subcommands=_FILES),
        *_CONVERSATION_COMMANDS,
        GroupCommand(name="sync", help="Sync memory with a Git repository", subcommands=_SYNC),
    )
    return [GroupCommand(name="agent-memory", help="Manage the memory of LLM agents", subcommands=commands)]
