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
        "locomo", type=Path, nargs="?", help="a folder with N.md and N.jsonl for each conversation"
    )
    parser.add_argument(
        "--model", default="Xenova/all-MiniLM-L6-v2", help="the embedding model, or '' for none"
    )
    args = parser.parse_args()
    memories = [sets.operations()]
    if args.locomo:
        conversations = [sets.read(path.with_suffix(".md")) for path in sorted(args.locomo.glob("*.jsonl"))]
        if not conversations:
            parser.error(f"{args.locomo} holds no .jsonl file of questions")
        memories = conversations + memories
    with tempfile.TemporaryDirectory() as home:
        _create_airflow(home)
        _measure(memories, args.model)


def _create_airflow(home: str) -> None:
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        del os.environ[name]
    os.environ.update(AIRFLOW_HOME=home, AIRFLOW__LOGGING__LOGGING_LEVEL="WARNING")
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, stdout=subprocess.DEVNULL)


def _measure(memories: Sequence[sets.Memory], model: str) -> None:
    from airflow.sdk.configuration import conf

    from airflow_agent_memory.service.search.embedding import indexing
    from benchmarks.recall import systems

    print("| System | Questions | Count | Recall@10 | MRR |\n|---|---|---|---|---|")
    _report("plain BM25", memories, list(map(systems.plain_bm25, memories)))
    stored = {
        "one document": list(map(systems.saved_whole, memories)),
        "note by note": list(map(systems.saved_note_by_note, memories)),
    }
    for saved, searches in stored.items():
        _report(f"words, {saved}", memories, searches)
    if model:
        os.environ["AIRFLOW__AGENT_MEMORY__EMBEDDING_MODEL"] = model
        conf.invalidate_cache()
        indexing.reindex(lambda done, total: print(f"Embedded {done} of {total}", end="\r", file=sys.stderr))
        for saved, searches in stored.items():
            _report(f"embeddings, {saved}", memories, searches)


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
