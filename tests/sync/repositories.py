"""Both ends of a sync: a person with a real clone, and an admin with the API."""

import os
import shutil
import subprocess
from pathlib import Path

import sqlalchemy as sa
from airflow import settings

B = "/api/v1/settings/agent/memory"
GLOBAL = "memory/MEMORY.md"
ETL = "memory/dags/etl/MEMORY.md"
SECRET = "ghp_" + "Zq8kL2mN4pR6tV0xB3dF5hJ7wY9cA1eG2sUi"

ORDERS = "- Orders arrive at two in the night.\n"
REFUNDS = "- Refunds are booked one day late.\n"
OWNER = "- The owner of this pipeline is team A.\n"
TEAM_B, TEAM_C = OWNER.replace("team A", "team B"), OWNER.replace("team A", "team C")
STOCK = "- Stock counts exclude returned goods.\n"


def git(folder, *arguments):
    identity = ["-c", "user.name=Reviewer", "-c", "user.email=reviewer@example.com"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    result = subprocess.run(["git", *identity, *arguments], cwd=folder, env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr + result.stdout
    return result.stdout.decode()


def lose_the_clone():
    """As when another replica serves the next call."""
    shutil.rmtree(Path(os.environ["AIRFLOW_HOME"], "agent_memory_git"))


def whole_database(*, like=""):
    tables = sa.MetaData()
    with settings.get_engine().connect() as connection:
        tables.reflect(connection, only=lambda name, _: name == "log" or name.startswith("agent_memory"))
        chosen = (table for table in tables.sorted_tables if like in table.name)
        return repr([connection.execute(sa.select(table)).all() for table in chosen])


class Reviewer:
    def __init__(self, folder):
        self.origin, self.clone = folder / "origin.git", folder / "reviewer"
        folder.mkdir(exist_ok=True)
        git(folder, "init", "--bare", "--initial-branch=main", self.origin)
        git(folder, "init", "--initial-branch=main", self.clone)
        self.git("remote", "add", "origin", self.origin)

    def git(self, *arguments):
        return git(self.clone, *arguments)

    def switch(self, branch="main"):
        self.git("fetch", "--prune")
        if branch in self.branches():
            self.git("checkout", "-B", branch, f"origin/{branch}")

    def push(self, files, branch="main"):
        """Commit texts or bytes; a ``Path`` makes a link, and None deletes."""
        self.switch(branch)
        for name, content in files.items():
            path = self.clone / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "Edit by hand")
        self.git("push", "origin", f"HEAD:refs/heads/{branch}")

    def merge(self, branch, how="merge"):
        self.switch()
        if how == "merge":
            self.git("merge", "--no-ff", "--no-edit", f"origin/{branch}")
        else:
            self.git("merge", "--squash", f"origin/{branch}")
            self.git("commit", *(["--no-edit"] if how == "squash" else ["-m", "Take the new notes"]))
        self.git("push", "origin", "main")

    def delete(self, branch):
        git(self.origin, "update-ref", "-d", f"refs/heads/{branch}")

    def branches(self):
        return git(self.origin, "for-each-ref", "--format=%(refname:short)").split()

    def files(self, branch="main"):
        return git(self.origin, "ls-tree", "-rz", "--name-only", branch).split("\0")[:-1]

    def read(self, path, branch="main"):
        return git(self.origin, "show", f"{branch}:{path}")

    def tip(self, branch="main"):
        return git(self.origin, "rev-parse", branch).strip()

    def message(self, branch="main"):
        return git(self.origin, "log", "-1", "--format=%B", branch)

    def hook(self, name, script):
        path = self.origin / "hooks" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path


class Memory:
    def __init__(self, api):
        self.api = api
        self.admin = api("admin")

    def call(self, method, path, expect=200, **options):
        response = self.admin.request(method, B + path, **options)
        assert response.status_code == expect, response.text
        return response.json()

    def put(self, content, dag_id="etl", **query):
        self.call("PUT", f"/dags/{dag_id}" if dag_id else "", json={"content": content}, params=query)

    def get(self, dag_id="etl", **query):
        return self.call("GET", f"/dags/{dag_id}", params=query)["content"]

    def remember(self, line, **options):
        """As a task."""
        assert (
            self.api.task("etl", **options).post(f"{B}/dags/etl/notes", json={"text": line}).status_code
            == 201
        )

    def forget(self, line, **query):
        (note,) = (note for note in self.call("GET", "/dags/etl/notes")["notes"] if note["text"] in line)
        assert self.admin.delete(f"{B}/dags/etl/notes/{note['id']}", params=query).is_success

    def sync(self, action, *paths, expect=200):
        return self.call("POST", f"/sync/{action}", expect, json={"paths": paths} if paths else None)

    def outcomes(self, action, *paths):
        return {file["path"]: file["outcome"] for file in self.sync(action, *paths)["files"]}

    def resolve(self, path=ETL, expect=200, **body):
        return self.call("POST", "/sync/resolve", expect, json={"path": path, **body})

    def diff(self, path=ETL):
        return self.call("GET", "/sync/diff", params={"path": path})

    def status(self):
        return self.call("GET", "/sync")

    def statuses(self):
        return {file["path"]: file["status"] for file in self.status()["files"]}
