"""SQL to time: a folder's, or generated; and projects of any size made from it."""

import random
import re
import subprocess
from collections.abc import Mapping
from itertools import cycle, islice
from pathlib import Path

from sqlguard.model.text import decode

_NAMED_TABLE = re.compile(
    r"(?i)\b((?:from|join|into|table|view|update)\s+(?:if\s+(?:not\s+)?exists\s+)?)([\w.`\[\]\"-]*\w)"
)


def read_folder(folder: Path) -> dict[str, str]:
    """Re-encoded as UTF-8 under plain names, since the other tools read nothing else."""
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".sql" and path.is_file())
    texts = (decode(path.read_bytes()) for path in files)
    return {f"{number:05}.sql": text for number, text in enumerate(texts) if text}


def generated(count: int = 200) -> dict[str, str]:
    rng = random.Random(0)

    def statement() -> str:
        parent, child = rng.sample(range(60), 2)
        columns = "".join(
            f",\n    CASE WHEN c.col_{n} > {n} THEN COALESCE(p.col_{n}, 0) END AS out_{n}"
            if n % 3 == 0
            else f",\n    c.col_{n}"
            for n in range(rng.randint(5, 25))
        )
        return (
            f"-- Step for table {child}.\nINSERT INTO mart.result_{child}\nSELECT\n    p.id{columns}\n"
            f"FROM core.table_{child} AS c\nINNER JOIN core.table_{parent} AS p ON p.id = c.table_{parent}_id\n"
            "WHERE c.status IN ('open', 'held') AND p.created >= '2020-01-01';\n\n"
        )

    return {f"{number:05}.sql": "".join(statement() for _ in range(16)) for number in range(count)}


def multiplied(files: Mapping[str, str], count: int) -> dict[str, str]:
    """`count` distinct files. Each pass over the corpus has tables of its own, as a larger project would."""
    copies = {}
    for number, (name, text) in enumerate(islice(cycle(files.items()), count)):
        copy = number // len(files)
        renamed = _NAMED_TABLE.sub(rf"\1\2_{copy}", text) if copy else text
        copies[f"{copy}/{name}"] = f"-- File {number}\n{renamed}"
    return copies


def write_repository(folder: Path, files: Mapping[str, str], dialect: str) -> Path:
    settings = f"dialect = {dialect}\nrules = AM05\nlarge_file_skip_byte_limit = 0\n"
    configs = {
        "sqlguard.toml": f'dialect = "{dialect}"\n',
        ".sqruff": f"[sqruff]\n{settings}",
        ".sqlfluff": f"[sqlfluff]\n{settings}templater = raw\nprocesses = 0\nmax_parse_nodes = 0\n",
    }
    for name, text in {**files, **configs}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    commit = "-c user.name=benchmark -c user.email= commit -q --no-gpg-sign --no-verify -m files".split()
    for command in (["init", "-q"], ["add", "-A"], commit):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder
