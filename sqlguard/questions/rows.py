"""The container of every answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

from msgspec import Struct


@dataclass(frozen=True)
class Rows[Row: Struct](Sequence[Row]):
    """An immutable sequence of immutable rows of one type."""

    row_type: type[Row]
    items: tuple[Row, ...]

    @classmethod
    def of(cls, row_type: type[Row], items: Iterable[Row]) -> Rows[Row]:
        return cls(row_type, tuple(items))

    @property
    def fields(self) -> tuple[str, ...]:
        return self.row_type.__struct_fields__

    def to_dict(self) -> dict[str, list[Any]]:
        """A new list of values for each field, as `pandas.DataFrame` and `polars.DataFrame` take them."""
        return {field: [_listed(getattr(row, field)) for row in self.items] for field in self.fields}

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.items)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Rows[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | Rows[Row]:
        return Rows(self.row_type, self.items[index]) if isinstance(index, slice) else self.items[index]

    def __repr__(self) -> str:
        return f"Rows({list(self.items)})"


def _listed(value: object) -> object:
    return [_listed(each) for each in value] if isinstance(value, tuple) else value
