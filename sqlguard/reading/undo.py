"""Find the part of a migration that takes it back, for the tools that keep both in one file."""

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
_PLAY_COMMENT = re.compile(r"^#(?![\w#]).*", re.M)


def undo_start(text: str) -> int:
    """Where the undo part starts, or -1. One that comes first is left to apply, since the rest then outdoes it."""
    undo = _UNDO.search(text)
    return undo.start() if undo and not _FORWARD.search(text, undo.end()) else -1


def without_tool_comments(text: str) -> str:
    """Play takes a line that starts with `#` for a comment, whatever the database. Offsets are kept."""
    if "!Ups" not in text:
        return text
    return _PLAY_COMMENT.sub(lambda line: f"--{line[0][2:]}" if len(line[0]) > 1 else " ", text)
