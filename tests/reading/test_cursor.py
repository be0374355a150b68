"""The token cursor never reads past its range."""

from sqlguard.model.dialects import DIALECTS
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import Excerpt, Holes
from sqlguard.reading.masking import mask
from sqlguard.reading.tokens import Tokens


def cursor_on(sql: str) -> Cursor:
    dialect, holes = DIALECTS["postgres"], Holes()
    tokens = Tokens(mask(Excerpt(sql), dialect, holes).batches[0], dialect, holes)
    return Cursor(tokens, 0, tokens.count)


def test_a_statement_is_read_from_left_to_right() -> None:
    cursor = cursor_on('create table if not exists s."T" (a numeric(1, 2) not null, b int) tablespace x')
    assert cursor.take_any({"CREATE", "ALTER"}) == "CREATE"
    assert not cursor.take("TABLE", "IF", "EXISTS")
    assert cursor.take("TABLE", "IF", "NOT", "EXISTS")
    assert cursor.follows("EXISTS")
    assert cursor.take_brackets() is None
    assert cursor.take_name() == ["s", "T"]
    columns = cursor.take_brackets()
    assert columns
    assert [item.take_until(("NOT",)).text() for item in columns.items()] == ["a numeric(1, 2)", "b int"]
    assert cursor.text() == "tablespace x"


def test_words_past_the_range_are_empty() -> None:
    inside = cursor_on("(f(a)) b").take_brackets()
    assert inside
    assert [inside.advance() for _ in range(4)] == ["F", "(", "", ""]
    assert inside.is_done
    assert not inside.take(")")
    assert inside.take_name() == []
