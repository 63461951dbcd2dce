"""Agents and their files."""

from functools import partial
from http import HTTPStatus
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import Depends, Header, Path, Query, Request, Response
from pydantic import Field

from airflow_agent_memory import settings
from airflow_agent_memory.api.bodies import declared_size
from airflow_agent_memory.api.parameters import HOLD, Body, PageDep
from airflow_agent_memory.api.routing import (
    CallerDep,
    body_limit,
    in_turn,
    loads,
    needs,
    new_router,
    only_reads,
    permission,
    slow,
)
from airflow_agent_memory.service import agent_keys, agents, answers
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.review import file_approval
from airflow_agent_memory.service.workspace import briefing, browsing, files, history, sql
from airflow_agent_memory.service.workspace.files import FileChange, Terms
from airflow_agent_memory.service.workspace.sql import Parameter

router = new_router("Agents")

Answer = TypeVar("Answer", bound=FileChange)

_AGENT = "/memory/agents/{name}"
_FILE = _AGENT + "/files/{path:path}"
_BYTES = "application/octet-stream"
_RAW: dict[str, Any] = {"content": {_BYTES: {"schema": {"type": "string", "format": "binary"}}}}
_MAX_ID = 2**53

IfMatch = Annotated[str | None, Header(description="The file's ETag. If it is stale, nothing changes: 412.")]
Key = Annotated[str | None, Query(description="A key of the agent, such as a customer.")]
Hold = Annotated[str | None, Query(min_length=1, max_length=100, description=HOLD)]


async def _terms(
    if_match: IfMatch = None,
    if_none_match: Annotated[str | None, Header(description="`*`: only if there is no such file.")] = None,
    idempotency_key: Annotated[
        str | None, Header(max_length=64, description="A repeat applies once.")
    ] = None,
    review: Annotated[bool, Query(description="Hold the change as a proposal.")] = False,
    hold: Hold = None,
) -> Terms:
    return Terms(review, if_match, if_none_match, idempotency_key, hold)


TermsDep = Annotated[Terms, Depends(_terms)]


class Admission(Body):
    admitted_dags: list[str] | None = Field(
        description="DAG ids or globs, whose tasks may use it. null admits all."
    )


class Edit(Body):
    path: str
    old_text: str = Field("", description="What to replace, which must occur once. Empty appends.")
    new_text: str


class Statement(Body):
    database: str = Field(description="A name such as `trends`, for databases/trends.db.")
    sql: str
    parameters: list[Parameter] = Field([], max_length=10_000, description="Values for each `?`.")
    read_only: bool = False


class FileSearch(Body):
    q: str = Field(max_length=16_000)
    limit: int = Field(10, ge=1, le=100)


class BriefingRequest(Body):
    replay: int | None = Field(None, ge=0, le=_MAX_ID, description="Internal: an earlier load of this task.")


class Restore(Body):
    version: int = Field(ge=0, le=_MAX_ID)


@router.get("/memory/agents")
def list_agents(caller: CallerDep, page: PageDep) -> answers.Agents:
    """Every agent, by name."""
    found = agents.list_all(caller)
    return answers.Agents(
        agents=[answers.AgentAnswer.of(one) for one in found[page.window]], total_entries=len(found)
    )


@router.get(_AGENT)
def get_agent(caller: CallerDep, name: str, key: Key = None) -> answers.AgentAnswer:
    """The DAGs that it admits, and the bytes that it uses, or that one of its keys does."""
    return answers.AgentAnswer.of(agents.use(caller, name, key=key))


@router.get(_AGENT + "/keys")
def list_agent_keys(caller: CallerDep, name: str, page: PageDep, prefix: str = "") -> agent_keys.KeyPage:
    """The keys that the agent has been used with, and the bytes of each."""
    return agent_keys.page(caller, name, page.limit, page.offset, prefix)


@router.put(_AGENT)
def put_agent(caller: CallerDep, name: str, body: Admission) -> answers.AgentAnswer:
    """Create the agent, or set the DAGs that it admits."""
    return answers.AgentAnswer.of(agents.put(caller, name, body.admitted_dags))


@router.delete(_AGENT)
def delete_agent(caller: CallerDep, name: str, key: Key = None) -> dict[str, str]:
    """Erase the agent for good, with its files, their history and its conversations. Or only one key's."""
    if key is None:
        agents.delete(caller, name)
    else:
        agent_keys.delete(caller, name, key)
    return {}


@router.get(_AGENT + "/files")
def list_files(
    caller: CallerDep, name: str, page: PageDep, prefix: str = "", hold: Hold = None, key: Key = None
) -> files.FilePage:
    """The files whose paths start with `prefix`, each with its origin."""
    return files.page(caller, name, prefix, page.limit, page.offset, hold, key)


@router.get(_FILE, response_class=Response, responses={200: _RAW})
def get_file(
    caller: CallerDep,
    name: str,
    path: str,
    version: Annotated[int | None, Query(ge=0, le=_MAX_ID)] = None,
    hold: Hold = None,
    key: Key = None,
) -> Response:
    """The file's bytes, now or at a version."""
    found, data = files.read(caller, name, path, version, hold, key)
    response = _download(path, data)
    response.headers["ETag"] = f'"{found.digest}"'
    return response


def _may_write(caller: Caller, request: Request) -> None:
    files.admit_write(
        caller,
        request.path_params["name"],
        request.path_params["path"],
        declared_size(request),
        request.query_params.get("key"),
    )


@router.put(_FILE, openapi_extra={"requestBody": _RAW})
@body_limit(settings.max_agent_bytes, escaping=1)
@permission(_may_write)
async def put_file(
    caller: CallerDep,
    name: str,
    path: str,
    terms: TermsDep,
    request: Request,
    response: Response,
    key: Key = None,
) -> FileChange:
    """Write the body to the file. A person's first write creates the agent."""
    data = await request.body()
    return _answer(await in_turn(partial(files.write, caller, name, path, data, terms, key)), response)


@router.delete(_FILE)
def delete_file(
    caller: CallerDep, name: str, path: str, terms: TermsDep, response: Response, key: Key = None
) -> FileChange:
    """Delete the file. It stays in history."""
    return _answer(files.delete(caller, name, path, terms, key), response)


@router.post(_AGENT + "/edit")
@needs("PUT")
async def edit_file(
    caller: CallerDep, name: str, body: Edit, terms: TermsDep, response: Response, key: Key = None
) -> FileChange:
    """Replace or append text, in the file as it is at that moment."""
    edit = partial(files.edit, caller, name, body.path, body.old_text, body.new_text, terms, key)
    return _answer(await in_turn(edit, part=body.path), response)


@router.post(_AGENT + "/sql")
@needs("GET")
@slow
async def run_sql(
    caller: CallerDep, name: str, body: Statement, terms: TermsDep, response: Response, key: Key = None
) -> sql.SqlResult:
    """Run SQL on a SQLite file in databases/."""
    run = partial(
        sql.run,
        caller,
        name,
        body.database,
        body.sql,
        body.parameters,
        terms,
        read_only=body.read_only,
        key=key,
    )
    return _answer(await in_turn(run, part=body.database), response)


@router.post(_AGENT + "/search")
@only_reads
@slow
def search_files(caller: CallerDep, name: str, body: FileSearch, key: Key = None) -> answers.Passages:
    """Passages of the files, best first."""
    found = browsing.search(caller, name, body.q, body.limit, key)
    return answers.Passages(passages=[answers.PassageAnswer.of(one) for one in found])


@router.post(_AGENT + "/load")
@loads
def load_briefing(caller: CallerDep, name: str, body: BriefingRequest, key: Key = None) -> briefing.Briefing:
    """What the agent's prompt is given: its identity files, and a list of its files and skills."""
    return briefing.load(caller, name, body.replay, key)


@router.get(_AGENT + "/history")
def list_versions(
    caller: CallerDep, name: str, page: PageDep, path: str | None = None, key: Key = None
) -> history.VersionPage:
    """The kept versions of one file or of all, newest first."""
    return history.page(caller, name, path, page.limit, page.offset, key)


@router.post(_AGENT + "/restore")
@needs("PUT")
def restore_version(
    caller: CallerDep, name: str, body: Restore, if_match: IfMatch = None, key: Key = None
) -> answers.FileVersionAnswer:
    """Make a file what it was at a version. That is a new version."""
    return answers.FileVersionAnswer.of(history.restore(caller, name, body.version, if_match, key))


@router.get(_AGENT + "/proposals/{id}", response_class=Response, responses={200: _RAW})
def get_proposed_file(
    caller: CallerDep, name: str, proposal_id: Annotated[str, Path(alias="id")]
) -> Response:
    """The whole file that a pending proposal would write."""
    return _download(*file_approval.proposed_file(caller, name, proposal_id))


def _answer(change: Answer, response: Response) -> Answer:
    if change.proposal_id or change.outcome == "held":
        response.status_code = HTTPStatus.ACCEPTED
    if change.digest:
        response.headers["ETag"] = f'"{change.digest}"'
    return change


def _download(path: str, data: bytes) -> Response:
    """A model may have written the file, so a browser must download it and never render it."""
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(path.rpartition('/')[2], safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
    }
    return Response(data, media_type=_BYTES, headers=headers)
