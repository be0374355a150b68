"""SQL to time: a folder's, or generated; and projects of any size made from it."""

import random
import re
import subprocess
from collections.abc import Mapping
from functools import partial
from itertools import accumulate, cycle, islice
from pathlib import Path

from sqlglot import Tokenizer

import sqlguard
from sqlguard.model.text import decode

_WORD = re.compile(r"\w+")


def read_folder(folder: Path) -> dict[str, str]:
    """Re-encoded as UTF-8 under plain names, since the other tools read nothing else."""
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".sql" and path.is_file())
    texts = (decode(path.read_bytes()) for path in files)
    return {f"{number:05}.sql": text for number, text in enumerate(texts) if text}


def sampled(files: Mapping[str, str], size: int) -> dict[str, str]:
    """Return files of about `size` characters in all, chosen at random. None is over a tenth of that."""
    names = [name for name, text in files.items() if len(text) <= size // 10]
    random.Random(0).shuffle(names)
    totals = accumulate(len(files[name]) for name in names)
    return {name: files[name] for name, total in zip(names, totals, strict=True) if total <= size}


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
    scripts = (sqlguard.read_sql(text) for text in files.values())
    tables = {row.table.rpartition(".")[2].lower() for script in scripts for row in script.tables()}
    tables -= set(map(str.lower, Tokenizer.KEYWORDS))
    copies = {}
    for number, (name, text) in enumerate(islice(cycle(files.items()), count)):
        copy = number // len(files)
        # Wherever the name stands, since it may qualify a column.
        rename = partial(_renamed, tables, f"_{copy}")
        copies[f"{copy}/{name}"] = f"-- File {number}\n{_WORD.sub(rename, text) if copy else text}"
    return copies


def _renamed(tables: set[str], suffix: str, word: re.Match[str]) -> str:
    return word[0] + suffix if word[0].lower() in tables else word[0]


def write_repository(folder: Path, files: Mapping[str, str], dialect: str, templater: str = "raw") -> Path:
    """Return the folder, as a git repository in which the other tools have one rule on."""
    settings = f"dialect = {dialect}\nrules = AM05\nlarge_file_skip_byte_limit = 0\n"
    configs = {
        "sqlguard.toml": f'dialect = "{dialect}"\n',
        ".sqruff": f"[sqruff]\n{settings}",
        ".sqlfluff": f"[sqlfluff]\n{settings}templater = {templater}\nprocesses = 0\nmax_parse_nodes = 0\n",
    }
    for name, text in {**files, **configs}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    commit = "-c user.name=benchmark -c user.email= commit -q --no-gpg-sign --no-verify -m files".split()
    for command in (["init", "-q"], ["add", "-A"], commit):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder
