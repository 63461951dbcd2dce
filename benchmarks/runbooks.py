"""Import a folder of Markdown, and check that nothing is dropped and that items keep their lead-in."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from benchmarks.home import throwaway_home

_DAG_ID = "runbooks"
_TARGET = 0.98
_PARSER = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_LABEL = re.compile(r"^- \[[0-9a-f]{12}\] \(\d{4}-\d\d-\d\d\) ", re.MULTILINE)
_REMARK = re.compile(r"^\(.*\)$|^\d+ more notes? \w+ not shown\.$|^</agent_memory>", re.MULTILINE)
_MARKER = re.compile(r"\A\s*(?:[-*+]|\d+[.)])\s+")
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


@dataclass(frozen=True)
class Introduced:
    """A paragraph, and the code block or the list items right after it."""

    lead_in: str
    parts: tuple[str, ...]


def words(text: str) -> str:
    return " ".join(re.findall(r"\w+", _COMMENT.sub("", _MARKER.sub("", text))))


def leaves(document: str) -> Counter[str]:
    """
    The lines of a document's headings, paragraphs, table cells and code, at any depth.

    Lines are compared, and not blocks, because an import closes a fence that its file left open.
    """
    lines = (line for token in _PARSER.parse(document) for line in token.content.splitlines())
    return Counter(filter(None, (line.strip().lstrip("# ") for line in lines)))


def without_added_paths(document: str, paths: Collection[str]) -> str:
    """An import adds the file's path to a title that two files share, which drops nothing."""
    added = "|".join(map(re.escape, paths))
    return re.sub(rf"^(# .*) \((?:{added})\)$", r"\1", document, flags=re.MULTILINE)


def introductions(document: str) -> dict[str, list[Introduced]]:
    """By heading path, as markdown-it reads the document. None of the product's parsing is used."""
    lines = document.split("\n")

    def source(node: SyntaxTreeNode) -> str:
        return words("\n".join(lines[slice(*node.map or (0, 0))]))

    found = defaultdict(list)
    titles: dict[int, str] = {}
    for node in SyntaxTreeNode(_PARSER.parse(document)).children:
        before = node.previous_sibling
        if node.type == "heading":
            level = int(node.tag[1])
            titles = {above: titles[above] for above in titles if above < level}
            titles[level] = node.children[0].content
        elif before and before.type == "paragraph" and node.type.endswith(("_list", "fence", "code_block")):
            parts = tuple(filter(None, map(source, node.children or [node])))
            found[words(" ".join(titles.values()))].append(Introduced(source(before), parts))
    return found


def sections(block: str) -> Iterator[tuple[str, list[str]]]:
    """Each heading of a prompt block, with the words of each note under it."""
    for section in _REMARK.sub("", block).split("\n### ")[1:]:
        heading, _, body = section.partition("\n")
        yield words(heading), [words(note) for note in _LABEL.split(body)[1:]]


def judge(block: str, expected: Mapping[str, Sequence[Introduced]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for heading, notes in sections(block):
        here = expected.get(heading, ())
        for at, note in enumerate(notes):
            if lead_ins := [one.lead_in for one in here if note in one.parts]:
                counts["parts"] += 1
                counts["parts with lead-in"] += any(lead_in in notes[:at] for lead_in in lead_ins)
            if parts := [part for one in here if one.lead_in == note for part in one.parts]:
                counts["lead-ins"] += 1
                counts["lead-ins with a part"] += any(part in notes[at + 1 :] for part in parts)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.runbooks", description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of Markdown files, at any depth")
    parser.add_argument("--budgets", type=int, nargs="+", default=[2000, 500], metavar="TOKENS")
    args = parser.parse_args()
    files = sorted(args.folder.rglob("*.md"))
    if not files:
        parser.error(f"{args.folder} holds no .md file")
    with throwaway_home():
        airflow = [sys.executable, "-m", "airflow"]
        subprocess.run([*airflow, "db", "migrate"], check=True, stdout=subprocess.DEVNULL)
        # If it refuses a file, it says why, and that file's text counts as dropped.
        command = [*airflow, "agent-memory", "import", str(args.folder), "-d", _DAG_ID]
        subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
        sys.exit(0 if _measure(args.folder, files, args.budgets) else 1)


def _measure(folder: Path, files: Sequence[Path], budgets: Sequence[int]) -> bool:
    from airflow_agent_memory.core.scope import Scope
    from airflow_agent_memory.service.callers import Trusted
    from airflow_agent_memory.service.notes import documents
    from airflow_agent_memory.service.search import retrieval

    caller, scope = Trusted("benchmark"), Scope(_DAG_ID)
    stored = documents.get(caller, scope).content
    wanted: Counter[str] = Counter()
    for file in files:
        wanted += leaves(_FRONT_MATTER.sub("", file.read_text("utf-8-sig")))
    paths = [Path(os.path.relpath(file, folder / "..")).as_posix() for file in files]
    dropped = wanted - leaves(without_added_paths(stored, paths))
    print(f"{len(files)} files with {wanted.total()} lines of text, of which {dropped.total()} were dropped.")
    for text in list(dropped)[:10]:
        print(f"  Dropped: {text!r:.100}")

    expected = introductions(stored.replace("\r\n", "\n"))
    names = [file.parent.name if file.stem in ("SKILL", "_index") else file.stem for file in files]
    # A query for one item or command finds it without its lead-in, which is the hard case.
    parts = [one.parts[-1] for section in expected.values() for one in section if one.parts]
    queries = {"File names": names, "Items and commands": parts[:: len(parts) // 300 + 1]}
    passed = not dropped
    print("\n| Queries | Budget | Items and commands with their lead-in | Lead-ins with an item or command |")
    print("|---|---|---|---|")
    for kind, asked in queries.items():
        for budget in budgets:
            blocks = (retrieval.load(caller, scope, query, budget).block for query in asked)
            counts = sum((judge(block, expected) for block in blocks), Counter[str]())
            kept = _share(counts["parts with lead-in"], counts["parts"])
            followed = _share(counts["lead-ins with a part"], counts["lead-ins"])
            print(f"| {kind} ({len(asked)}) | {budget} | {kept} | {followed} |", flush=True)
            passed &= counts["parts with lead-in"] >= _TARGET * max(counts["parts"], 1)
    return passed


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} of {whole:,}" if whole else "none shown"


if __name__ == "__main__":
    main()
