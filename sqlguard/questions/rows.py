"""The base of the rows, and the container of every answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, overload

from msgspec import Struct


class Row(Struct, frozen=True, gc=False):
    script_name: str
    line: int


@dataclass(frozen=True)
class Rows[Item: Struct](Sequence[Item]):
    """An immutable sequence of immutable rows of one type."""

    row_type: type[Item]
    items: tuple[Item, ...]

    def where(self, is_kept: Callable[[Item], bool]) -> Rows[Item]:
        return Rows(self.row_type, tuple(filter(is_kept, self.items)))

    @property
    def fields(self) -> tuple[str, ...]:
        return self.row_type.__struct_fields__

    def to_dict(self) -> dict[str, list[Any]]:
        """A new list of values for each field, as `pandas.DataFrame` and `polars.DataFrame` take them."""
        return {field: [_listed(getattr(row, field)) for row in self.items] for field in self.fields}

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Rows[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | Rows[Item]:
        return Rows(self.row_type, self.items[index]) if isinstance(index, slice) else self.items[index]

    def __repr__(self) -> str:
        return f"Rows({list(self.items)})"


def _listed(value: object) -> object:
    return [_listed(each) for each in value] if isinstance(value, tuple) else value
