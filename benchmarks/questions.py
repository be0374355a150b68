"""The questions to time. They ask about the table and column that are joined on most, which is the slowest case."""

import json
import subprocess
from collections import Counter
from pathlib import Path


def questions(sqlguard: str, folder: Path, script: str) -> list[tuple[str, list[str]]]:
    """Each question's label and arguments."""
    mined = subprocess.run([sqlguard, "mine", "--format", "json"], cwd=folder, capture_output=True, check=True)
    ends = Counter(tuple(pair[2:]) for row in json.loads(mined.stdout)["relationships"] for pair in row["key_pairs"])
    table, column = ends.most_common(1)[0][0]
    values = {"TABLE": table, "TABLE.COLUMN": f"{table}.{column}", "SCRIPT": script}
    labels = (
        "uses TABLE",
        "uses TABLE.COLUMN",
        "deps SCRIPT",
        "columns SCRIPT",
        "mine --table TABLE",
        "graph --around TABLE",
        "graph",
        "graph --kind flow --format dot",
        "mine",
        "mine --format json",
        "report --output -",
    )
    return [(label, [values.get(word, word) for word in label.split()]) for label in labels]
