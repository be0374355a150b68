"""The comparisons that control flow has."""

from sqlguard.model.queries import Comparison


def kept_comparisons(found: list[Comparison], _text: str) -> tuple[Comparison, ...]:
    return tuple(dict.fromkeys(found))
