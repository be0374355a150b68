"""The questions to time. They ask about the table and column that are joined on most, which is the slowest case."""

import csv
import subprocess
import sys
from collections import Counter
from pathlib import Path


def questions(sqlguard: str, folder: Path, script: str) -> list[tuple[str, list[str]]]:
    """Each question's label and arguments."""
    # Read as a stream, since a child's peak memory starts at its parent's.
    command = [sqlguard, "mine", "--pairs", "--format", "csv"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as mine:
        ends = Counter(row["right_sources"].partition("; ")[0] for row in csv.DictReader(mine.stdout or ()))
    column = next((name for name, _ in ends.most_common() if name), None) or sys.exit("the SQL has no join keys")
    values = {"TABLE": column.rpartition(".")[0], "TABLE.COLUMN": column, "SCRIPT": script}
    labels = (
        "uses TABLE",
        "uses TABLE.COLUMN",
        "deps SCRIPT",
        "columns SCRIPT",
        "mine --table TABLE",
        "graph --around TABLE",
        "graph",
        "graph --kind flow --format dot",
        "order",
        "impact TABLE",
        "impact TABLE.COLUMN",
        "columns SCRIPT --trace",
        "exceptions",
        "graph --kind script --format dot",
        "tags --output -",
        "mine",
        "mine --format json",
        "report --output -",
    )
    return [(label, [values.get(word, word) for word in label.split()]) for label in labels]
