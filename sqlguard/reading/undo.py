"""Find what tools keep in a script besides the SQL that it runs: an undo part, front matter, their own comments."""

import re

# goose, sql-migrate, dbmate, MyBatis, tern, Play and node-pg-migrate.
_UNDO = re.compile(
    r"--[ \t]*(?:\+goose[ \t]+down|\+migrate[ \t]+down|migrate:down|//[ \t]*@undo|create above / drop below|!downs"
    r"|down[ \t]+migration[ \t]*$)",
    re.I | re.M,
)
_FORWARD = re.compile(
    r"--[ \t]*(?:\+goose[ \t]+up|\+migrate[ \t]+up|migrate:up|!ups|up[ \t]+migration[ \t]*$)", re.I | re.M
)
_LIQUIBASE = re.compile(r"--[ \t]*liquibase[ \t]+formatted[ \t]+sql", re.I)
_PLAY_COMMENT = re.compile(r"^#(?![\w#]).*", re.M)
# `---` is also a comment and `name:` a label, so the first key must be one that describes a document.
_FRONT_MATTER = re.compile(
    r"---[ \w]*\n(?=(?i:title|name|description|summary|id|author|owner|tags|date|version): +\S)"
    r"(?>(?:(?:[\w-]+:|[ \t#]|- )[^\n]*\n|\n)+)---[ \t]*(?=\n|\Z)"
)


def undo_parts(text: str) -> tuple[tuple[int, int], ...]:
    """Return each range from a tool's mark for going back to its next mark for going forward."""
    parts: list[tuple[int, int]] = []
    while undo := _UNDO.search(text, parts[-1][1] if parts else 0):
        forward = _FORWARD.search(text, undo.end())
        parts.append((undo.start(), forward.start() if forward else len(text)))
    return tuple(parts)


def has_migration_marks(text: str) -> bool:
    """Whether a migration tool's comments mark the script as its own."""
    return any(marks.search(text) for marks in (_UNDO, _FORWARD, _LIQUIBASE))


def without_tool_comments(text: str) -> str:
    """Hide what a tool takes out of a file before the server sees it. Offsets are kept."""
    if front := _FRONT_MATTER.match(text):
        text = re.sub(r"[^\n]", " ", front[0]) + text[front.end() :]
    if "!Ups" not in text:
        return text
    # Play takes a line that starts with `#` for a comment, whatever the database.
    return _PLAY_COMMENT.sub(lambda line: f"--{line[0][2:]}" if len(line[0]) > 1 else " ", text)
