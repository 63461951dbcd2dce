"""Measure recall through the service's own search, on a throwaway SQLite database."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.recall import sets


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="*", help="folders with a NAME.md and NAME.jsonl for each memory"
    )
    parser.add_argument("--note-by-note", action="store_true", help="save each note alone, without headings")
    parser.add_argument(
        "--model", default="Xenova/all-MiniLM-L6-v2", help="the embedding model, or '' for none"
    )
    args = parser.parse_args()
    memories = [sets.operations()]
    for folder in args.folders:
        if not (found := sets.read_folder(folder)):
            parser.error(f"{folder} holds no .jsonl file of questions")
        memories += found
    with tempfile.TemporaryDirectory() as home:
        _create_airflow(home)
        _measure(memories, args.model, args.note_by_note)


def _create_airflow(home: str) -> None:
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        del os.environ[name]
    os.environ.update(AIRFLOW_HOME=home, AIRFLOW__LOGGING__LOGGING_LEVEL="WARNING")
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, stdout=subprocess.DEVNULL)


def _measure(memories: Sequence[sets.Memory], model: str, note_by_note: bool) -> None:
    from airflow.sdk.configuration import conf

    from airflow_agent_memory.service.search.embedding import indexing
    from benchmarks.recall import systems

    print("| System | Questions | Count | Recall@10 | MRR |\n|---|---|---|---|---|")
    _report("plain BM25", memories, list(map(systems.plain_bm25, memories)))
    searches = list(map(systems.saved_note_by_note if note_by_note else systems.saved_whole, memories))
    _report("words", memories, searches)
    if model:
        os.environ["AIRFLOW__AGENT_MEMORY__EMBEDDING_MODEL"] = model
        conf.invalidate_cache()
        indexing.reindex(lambda done, total: print(f"Embedded {done} of {total}", end="\r", file=sys.stderr))
        _report("words and embeddings", memories, searches)


def _report(
    system: str, memories: Sequence[sets.Memory], searches: Sequence[Callable[[str], list[str]]]
) -> None:
    by_kind = defaultdict(list)
    for memory, search in zip(memories, searches, strict=True):
        for question in memory.questions:
            by_kind[question.kind].append((question, search(question.text)))
    for kind, answers in by_kind.items():
        recall = fmean(question.recall(found) for question, found in answers)
        ranks = [question.reciprocal_rank(found) for question, found in answers if question.evidence]
        mrr = f"{fmean(ranks):.3f}" if ranks else ""
        print(f"| {system} | {kind} | {len(answers)} | {recall:.3f} | {mrr} |", flush=True)


if __name__ == "__main__":
    main()
