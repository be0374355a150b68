"""What ends a step."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlguard.runner.statements import Statement


class Failure(Exception):
    """`where` is the file and line, once known. `offset` is the place in the statement, if the server gave one."""

    def __init__(self, message: str, where: str = "", offset: int | None = None, code: str = "") -> None:
        super().__init__(message)
        self.message, self.where, self.offset, self.code = message, where, offset, code

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


@contextmanager
def located(at: Statement | str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        failure.where = failure.where or (at if isinstance(at, str) else at.where(failure.offset))
        raise
