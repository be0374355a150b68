"""What ends a step."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Failure(Exception):
    """`where` is the file and line, once known. `offset` is the place in the statement, if the server gave one."""

    def __init__(self, message: str, where: str = "", offset: int | None = None) -> None:
        super().__init__(message)
        self.message, self.where, self.offset = message, where, offset

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


def out_of_bounds(table: object, where: str = "") -> Failure:
    return Failure(f"this would change {table}, which it does not build, so it is undone", where)


@contextmanager
def located(at: str | Callable[[int | None], str]) -> Iterator[None]:
    """`at` is a file and line, or gives the one for an offset."""
    try:
        yield
    except Failure as failure:
        failure.where = failure.where or (at if isinstance(at, str) else at(failure.offset))
        raise
