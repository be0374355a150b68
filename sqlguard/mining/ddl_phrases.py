"""Read the small parts of DDL: names, types, expressions, and the options that leave columns as they are."""

from collections.abc import Iterator

from sqlguard.model.ddl import ColumnDefinition, Opaque
from sqlguard.model.dialects import Family, word_set
from sqlguard.reading.calls import listed_items
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import STRING

_NO_TYPE = word_set(
    "CONSTRAINT UNIQUE CHECK AS NOT NULL DEFAULT REFERENCES GENERATED COMMENT OPTIONS COLLATE WITH MATERIALIZED ALIAS"
) | {"PRIMARY KEY", "FOREIGN KEY", "USING"}
_UNITS = word_set("YEAR MONTH DAY HOUR MINUTE SECOND")
_SIGNS = word_set("UNSIGNED SIGNED ZEROFILL")
_CONTINUES_TYPE = word_set("PRECISION VARYING")
_AFTER_TYPE_WORD = {
    "LONG": word_set("RAW VARCHAR VARBINARY"),
    "NATIONAL": word_set("CHAR CHARACTER VARCHAR VARYING") | {"CHAR VARYING", "CHARACTER VARYING"},
    "INTERVAL": _UNITS | {"TO"},
}
_ZONES = (("WITH", "TIME", "ZONE"), ("WITHOUT", "TIME", "ZONE"), ("WITH", "LOCAL", "TIME", "ZONE"))
_BEFORE_AN_OPERAND = word_set("CASE WHEN THEN ELSE AND OR IS IN LIKE BETWEEN DIV MOD")
_SHOWN_WORDS = 3


def take_identifier(cursor: Cursor) -> str:
    """Move past one name, which SQLite and MySQL let a string stand for, and return it. Empty if none is next."""
    tokens = cursor.tokens
    if cursor.is_done or not (tokens.is_name(cursor.at) or cursor.sees(STRING)):
        return ""
    cursor.at += 1
    return tokens.holes.restore(tokens.items[cursor.at - 1].text)


def keeps_case(cursor: Cursor) -> bool:
    """Whether quotes keep the letter case of the next name."""
    tokens = cursor.tokens
    if cursor.is_done or not tokens.dialect.folds_names:
        return False
    return tokens.dialect.letter_case(tokens.items[cursor.at].text, bool(tokens.is_quoted(cursor.at))) == "kept"


def items_of(cursor: Cursor) -> Iterator[Cursor]:
    """Yield the items of a comma list. The commas of an array or of a struct's type part none."""
    return (Cursor(cursor.tokens, start, stop) for start, stop in listed_items(cursor.tokens, cursor.at, cursor.stop))


def span_since(cursor: Cursor, start: int) -> tuple[int, int]:
    return cursor.tokens.span(start, max(start, cursor.at - 1))


def written_since(cursor: Cursor, start: int) -> str:
    """Return the text from a token up to the cursor, with its strings as they are spelled."""
    if start >= cursor.at:
        return ""
    tokens = cursor.tokens
    return tokens.holes.restore(tokens.source.text[tokens.items[start].start : tokens.items[cursor.at - 1].end + 1])


def take_rest(cursor: Cursor) -> str:
    start, cursor.at = cursor.at, cursor.stop
    return written_since(cursor, start)


def take_unknown(cursor: Cursor) -> Opaque:
    """Move past all that is left, which was not understood."""
    tokens, start = cursor.tokens, min(cursor.at, cursor.stop - 1)
    cursor.at = cursor.stop
    # Literals stay out of messages.
    names = [
        tokens.text(at, at + 1) for at in range(start, min(start + _SHOWN_WORDS, cursor.stop)) if tokens.is_name(at)
    ]
    what = f"`{' '.join(names)}`" if names else "a part of it"
    return Opaque(*span_since(cursor, start), f"{what} was not understood")


def take_type(cursor: Cursor) -> ColumnDefinition:
    """Move past a type and return a nameless column of it. Its type is empty if none is next, or a placeholder is."""
    start, first = cursor.at, cursor.peek()
    if first in _NO_TYPE or not (parts := cursor.take_name()):
        return ColumnDefinition("")
    words, arguments, is_array = [parts[-1]], tuple[str, ...](), False
    continuing = _AFTER_TYPE_WORD.get(first, _CONTINUES_TYPE)
    is_free = cursor.tokens.dialect.family is Family.SQLITE
    while word := cursor.peek():
        if word == "(" and (inside := cursor.take_brackets()):
            arguments = arguments or tuple(map(_argument, items_of(inside)))
        elif word == "<":
            _skip_angles(cursor)
        elif word == "[":
            cursor.take_until(("]",))
            is_array = cursor.take("]")
        elif cursor.take("ARRAY"):
            is_array = True
        elif cursor.take_any(_SIGNS):
            continue
        elif word in ("WITH", "WITHOUT") and (zone := next((each for each in _ZONES if cursor.take(*each)), ())):
            words += zone
        elif word in continuing or (is_free and word not in _NO_TYPE and word[0].isalpha()):
            words.append(cursor.advance())
        else:
            break
    name = " ".join(words).lower() + "[]" * is_array
    return ColumnDefinition("") if HOLE in name else ColumnDefinition("", name, written_since(cursor, start), arguments)


def _argument(item: Cursor) -> str:
    return item.tokens.string(item.at).text if item.sees(STRING) else item.text().lower()


def _skip_angles(cursor: Cursor) -> None:
    depth = 0
    while word := cursor.advance():
        depth += word.count("<") - word.count(">")
        if depth <= 0:
            return


def take_expression(cursor: Cursor) -> str:
    """Move past an expression and return it as written. It ends at a comma, or where a name follows a whole operand."""
    start, is_whole = cursor.at, False
    while (word := cursor.peek()) not in ("", ","):
        if cursor.take("::"):
            take_type(cursor)
        elif (
            cursor.take("NEXT", "VALUE", "FOR")
            or cursor.take("AT", "TIME", "ZONE")
            or cursor.take_any(_BEFORE_AN_OPERAND)
        ):
            is_whole = False
        elif word == "[":
            cursor.take_until(("]",))
        elif not cursor.tokens.is_name(cursor.at):
            is_whole = cursor.advance() in ("(", "]", "}", STRING) or word[0].isdigit()
        elif is_whole and word != "END" and word not in _UNITS:
            break
        else:
            is_whole = cursor.advance() != "NOT"
    return written_since(cursor, start)


class Options:
    """Words that say how something is stored or shown, and nothing of a table's columns.

    A `flag` stands alone, a `valued` word has one name or literal after it, and a `clause` has a list of expressions.
    Brackets may follow any of them. So is `name = value` an option, unless the name is one of `unsafe`.
    """

    def __init__(self, flags: str, valued: str, clauses: str = "", unsafe: str = "") -> None:
        self._flags, self._valued, self._unsafe = word_set(flags), word_set(valued), word_set(unsafe)
        self._clauses = frozenset(each.strip() for each in clauses.split(",") if each)

    def take(self, cursor: Cursor) -> bool:
        """Move past one option, if one is next."""
        word = cursor.peek()
        if word in self._unsafe:
            return False
        if word in self._clauses:
            cursor.advance()
            cursor.take("BY")
            while take_expression(cursor) and cursor.take(","):
                pass
        elif word in self._valued or (cursor.peek(1) == "=" and word[:1].isalpha()):
            cursor.advance()
            cursor.take("=")
            if not cursor.take_name() and not cursor.sees("("):
                cursor.advance()
        elif word in self._flags or word == STRING or word[:1].isdigit():
            cursor.advance()
        else:
            return False
        if (inside := cursor.copy().take_brackets()) and self._unsafe.isdisjoint(
            cursor.tokens.words[inside.at : inside.stop]
        ):
            cursor.advance()
        return True


# Oracle's words for a segment, which a table, a column and a key's index may all have.
_SEGMENT_FLAGS = """PCTFREE PCTUSED INITRANS MAXTRANS STORAGE LOGGING NOLOGGING COMPRESS NOCOMPRESS PARALLEL NOPARALLEL
    COMPUTE STATISTICS LOCAL GLOBAL ONLINE ENABLE DISABLE NO NOT WITH OPTIONS TAG"""
# After a column's type, a constraint or an index.
ELEMENT_OPTIONS = Options(
    flags=f"""{_SEGMENT_FLAGS} ASC DESC CLUSTERED NONCLUSTERED HASH BTREE DEFERRABLE IMMEDIATE DEFERRED ENFORCED RELY
        NORELY VALIDATE INHERIT INCLUDE WHERE NULLS DISTINCT VISIBLE VIRTUAL SPARSE
        ROWGUIDCOL FILESTREAM FOR REPLICATION MASKED ENCRYPTED ENCRYPT SALT VALUES BINARY ASCII UNICODE COMPRESSED SRID
        PLAIN MAIN EXTERNAL EXTENDED DISK MEMORY DISTKEY SORTKEY START INCREMENT BY ORDER NOORDER CACHE NOCACHE CYCLE
        NOCYCLE MINVALUE MAXVALUE NOMINVALUE NOMAXVALUE NOKEEP NOSCALE KEEP MASKING CODEC CASESPECIFIC CS UPPERCASE
        CHARACTER GRANULARITY CONFLICT ROLLBACK ABORT FAIL IGNORE REPLACE COLUMNSTORE ZEROFILL UNSIGNED""",
    valued="""COMMENT CHARSET COMPRESSION TABLESPACE INITIALLY MATCH USING PARSER ENCODE COLUMN_FORMAT POLICY MASK
        FORMAT TITLE ON FILESTREAM_ON""",
    clauses="TTL, TYPE",
)
# After a table's or a view's name and columns.
TABLE_OPTIONS = Options(
    flags=f"""{_SEGMENT_FLAGS} AS IS DEFAULT WITHOUT OIDS ROWID STRICT COMMIT PRESERVE DELETE DROP ROWS DATA PARTITIONS
        SUBPARTITIONS LINEAR SCHEMABINDING ENCRYPTION VIEW_METADATA NODE SEGMENT CREATION IMMEDIATE DEFERRED
        ORGANIZATION HEAP INDEX OVERFLOW CACHE NOCACHE MONITORING NOMONITORING ROWDEPENDENCIES NOROWDEPENDENCIES ROW
        MOVEMENT INMEMORY LOB STORE SECUREFILE BASICFILE BASIC ADVANCED OLTP INTERVAL RESULT_CACHE BUILD REFRESH FAST
        COMPLETE FORCE DEMAND QUERY REWRITE NEVER BEQUEATH DEFINER INVOKER CURRENT_USER SECURITY FOR FROM TO IN FORMAT
        DELIMITED FIELDS LINES TERMINATED ESCAPED BY COLLECTION ITEMS MAP KEYS NULL DEFINED STORED TEXTFILE PARQUET ORC
        RCFILE SEQUENCEFILE INPUTFORMAT OUTPUTFORMAT SERDE SERDEPROPERTIES TBLPROPERTIES PROPERTIES CLUSTERED SORTED
        INTO BUCKETS DISTKEY SORTKEY COMPOUND INTERLEAVED AUTO DISTRIBUTED RANDOMLY REPLICATED COPY GRANTS ACCESS
        CHARACTER PRIMARY UNIQUE FALLBACK POPULATE SHALLOW DEEP SCHEMA BINDING EVOLUTION COMPENSATION PCTTHRESHOLD
        SUBSTITUTABLE AT ALL LEVELS CONSTRAINTS""",
    valued="""ON TEXTIMAGE_ON FILESTREAM_ON TABLESPACE USING ENGINE COMMENT CHARSET COLLATE COLLATION SET AUTO_INCREMENT
        ROW_FORMAT KEY_BLOCK_SIZE LOCATION SERVER DISTSTYLE ENCODE BACKUP POLICY CONNECTION CLUSTER COLUMN VARRAY""",
    clauses="PARTITION BY, SUBPARTITION, CLUSTER BY, ORDER BY, PRIMARY KEY, SAMPLE, TTL, SETTINGS",
    unsafe="LEDGER ENABLE_SCHEMA_EVOLUTION",
)
