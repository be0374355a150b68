"""Cut a batch into the pieces that matter, and step over the control flow between them.

The splitter knows no grammar of blocks or loops. It looks for words that start a data statement, at
any depth of IF, WHILE or BEGIN, and hands on the few procedural statements that change how later
ones are read.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from sqlguard.model.dialects import Family, word_set
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.extent import statement_extent
from sqlguard.reading.starters import (
    DDL,
    LEADING_STARTERS,
    ROUTINES,
    STARTERS,
    TABLE_OBJECTS,
    ddl_object,
    empties_a_place,
    opens_query,
    starts_leading_statement,
    starts_statement,
)
from sqlguard.reading.tokens import QUOTED, STRING, Tokens

Kind = Literal["data", "routine", "block", "branch", "assign", "execute", "place", "object", "unknown"]

# Statements that can hold no relationship of their own.
_HARMLESS = word_set(
    """ABORT ADD ANALYZE ANALYSE ASSERT ATTACH AUDIT BACKUP BEGIN BREAK CALL CASE CHANGE CHARSET CHECK CHECKPOINT
    CHECKSUM CLEAR CLOSE CLUSTER COLLECT COMMENT COMMIT CONNECT CONTINUE CONVERT CURSOR DATABASE DBCC DEALLOCATE DECLARE
    DENY DESC DESCRIBE DETACH DISABLE DISCARD DO ELSE ELSEIF ELSIF ENABLE END EXCEPTION EXEC EXECUTE EXIT EXPLAIN EXPORT
    FETCH FLASHBACK FLUSH FOR FORALL FOREACH FSCK GENERATE GET GO GOTO GRANT HANDLER IF IMPORT INSTALL INVALIDATE
    ITERATE KILL LEAVE LET LISTEN LOAD LOCK LOCKING LOOP MOVE MSCK NOAUDIT NOTIFY NULL OPEN OPTIMIZE PRAGMA PREPARE
    PRINT PURGE QUIT RAISE RAISERROR REASSIGN RECEIVE RECONFIGURE REFRESH REINDEX RELEASE REMOVE RENAME REORG REPAIR
    REPEAT RESET RESIGNAL RESTORE RETURN REVERT REVOKE ROLLBACK SAVE SAVEPOINT SECURITY SEND SET SETUSER SHOW SHUTDOWN
    SIGNAL START SUMMARIZE THROW UNCACHE UNLISTEN UNLOCK UNSET UNTIL USE VACUUM VALUES WAITFOR WHEN WHILE XA < /
    )"""
)
_BRANCHES = word_set("IF ELSE ELSEIF ELSIF THEN WHEN WHILE END LOOP EXCEPTION")
# A statement may start after one of these.
_OPENERS = word_set("BEGIN THEN ELSE LOOP DO DECLARE REPEAT IS AS LET >") | {";", ""}
_EXECUTES = word_set("EXEC EXECUTE PREPARE UNLOAD OPEN CALL SP_EXECUTESQL SP_RENAME")
_GRANTS = word_set("GRANT REVOKE DENY AUDIT NOAUDIT")
_BEFORE_A_NAME = ROUTINES | word_set("ON CALL EXECUTE DECLARE EXISTS BODY FOR OPEN")
_OTHER_OBJECTS = word_set("SCHEMA DATABASE TYPE DOMAIN SEQUENCE EXTENSION")
_PLACES = word_set("SEARCH_PATH SCHEMA CURRENT_SCHEMA CATALOG DATABASE ALL @@DATASET_ID @@DATASET_PROJECT_ID")
_PLACERS = word_set("USE SET RESET DISCARD DATABASE COMMIT ROLLBACK ABORT")
_TRANSACTION = word_set("TRANSACTION TRAN WORK ISOLATION IMMEDIATE EXCLUSIVE DEFERRED READ") | {";", ""}


class Piece(NamedTuple):
    """`verb` is a data statement's main keyword, or an assignment's operator."""

    kind: Kind
    start: int
    verb: int
    stop: int


def split_into_pieces(tokens: Tokens, procedural: bool) -> Iterator[Piece]:
    words, count, is_tsql = tokens.words, tokens.count, tokens.dialect.family is Family.TSQL
    index = 0
    due = True
    while index < count:
        word = words[index]
        # Snowflake chains statements with an arrow.
        if word == ";" or (word == "->>" and due):
            due, index = True, index + 1
            continue
        if word == "SHOW" and due and tokens.is_name(index + 1) and not procedural and not is_tsql:
            index = tokens.find((";",), index, count)
            continue
        if piece := _data_statement(tokens, index, due):
            yield piece
            due, index = words[piece.stop] != ")", piece.stop
            continue
        if word in _GRANTS and _starts_grant(tokens, index):
            yield Piece("object", index, index, index + 1)
            index = min(tokens.find(("TO", "FROM", ";"), index + 1, count), count - 1)
            due, index = words[index] == ";", index + 1
            continue
        piece = _procedural_statement(tokens, index)
        if piece:
            yield piece
            inline = piece.kind == "routine" and tokens.dialect.inline_routines
            procedural = procedural or inline or piece.kind == "block"
        elif due and not _is_harmless(tokens, index):
            stop = statement_extent(tokens, index, count)[1]
            if not procedural or _is_stray_query(tokens, index, stop):
                yield Piece("unknown", index, index, stop)
        due, index = False, index + 1


def _starts_grant(tokens: Tokens, index: int) -> bool:
    """Where these words are not reserved they are also names, and `WITH GRANT OPTION` ends a statement."""
    words = tokens.words
    if words[index - 1] == "WITH" or not tokens.is_name(index + 1):
        return False
    if words[index] == "GRANT" or words[index] in tokens.dialect.enders:
        return True
    if words[index] in ("AUDIT", "NOAUDIT"):
        return words[index - 1] in ("", ";") and tokens.dialect.family is Family.ORACLE and words[index + 1] != "AS"
    return words[index - 1] not in _BEFORE_A_NAME and words[index + 1] not in ("AS", "IS", "CURSOR")


def _data_statement(tokens: Tokens, index: int, due: bool) -> Piece | None:
    words = tokens.words
    word = words[index]
    if word in DDL:
        kind = words[ddl_object(tokens, index)]
        has_policies = tokens.dialect.family is Family.POSTGRES and word != "DROP"
        if has_policies and words[index + 1] == "POLICY" and words[index + 3] == "ON":
            return Piece("data", index, index, tokens.find((";",), index, tokens.count))
        starts = starts_statement(tokens, index) and (
            kind in TABLE_OBJECTS
            or (word == "CREATE" and kind.endswith("INDEX"))
            or (word == "CREATE" and _is_selectable(tokens, ddl_object(tokens, index)))
            or (kind == "SCHEMA" and words[index + 3] == "TRANSFER")
            or empties_a_place(tokens, index)
        )
        # BigQuery's CREATE TABLE FUNCTION is a routine.
        starts = starts and words[ddl_object(tokens, index) + 1] != "FUNCTION"
    elif word in STARTERS:
        starts = starts_statement(tokens, index)
    elif word in LEADING_STARTERS:
        starts = (due or words[index - 1] in _OPENERS) and starts_leading_statement(tokens, index)
    elif word == "(":
        starts = due and index in tokens.closers and opens_query(tokens, index)
    else:
        # A macro that writes the WITH clause, before further CTEs.
        starts = due and word.startswith(HOLE) and words[index + 1] == "," and words[index + 3] == "AS"
    return Piece("data", index, *statement_extent(tokens, index, tokens.count)) if starts else None


def _is_selectable(tokens: Tokens, kind_at: int) -> bool:
    """Whether a new object is no table, and yet has a relation's name, as a composite type has in PostgreSQL."""
    cursor = Cursor(tokens, kind_at, tokens.count)
    if cursor.take("TYPE"):
        return bool(cursor.take_name()) and cursor.sees("AS", "(")
    return cursor.peek() in ("SEQUENCE", "QUEUE", "DICTIONARY")


def _procedural_statement(tokens: Tokens, index: int) -> Piece | None:
    words = tokens.words
    word, before, after = words[index], words[index - 1], words[index + 1]
    kind: Kind
    if word in _BRANCHES:
        kind = "branch"
    elif word in ("CREATE", "ALTER") and _is_routine(tokens, ddl_object(tokens, index)):
        return Piece("routine", index, ddl_object(tokens, index), index + 1)
    elif (word == "CREATE" and words[ddl_object(tokens, index)] in _OTHER_OBJECTS) or (
        word in ("COMMENT", "ANALYZE", "VACUUM") and before in ("", ";")
    ):
        kind = "object"
    elif word == "DECLARE" or (word == "BEGIN" and after not in _TRANSACTION):
        if not tokens.dialect.inline_routines and after != "ATOMIC":
            return None
        kind = "block"
    elif (word in _EXECUTES and before not in ROUTINES) or (word == "DO" and after in (STRING, "LANGUAGE")):
        kind = "execute"
    elif word in _PLACERS and _places_names(tokens, index):
        kind = "place"
    elif (after == "TABLE" and word.startswith("@")) or (
        word.startswith("@") and words[index + 1 : index + 3] == ["AS", "TABLE"]
    ):
        opener = tokens.skip(index + 1, ("AS", "TABLE"))
        return Piece("data", index, index, tokens.after(opener)) if opener in tokens.closers else None
    elif (before in _OPENERS or before in ("SET", ",")) and (operator := _assignment(tokens, index)):
        return Piece("assign", index, operator, operator + 1)
    else:
        return None
    return Piece(kind, index, index, index + 1)


def _is_routine(tokens: Tokens, kind_at: int) -> bool:
    """TABLE gets here only before FUNCTION."""
    word = tokens.words[kind_at]
    return word in ROUTINES or word == "TABLE" or (word == "TYPE" and tokens.words[kind_at + 1] == "BODY")


def _places_names(tokens: Tokens, index: int) -> bool:
    """Whether a statement of the session starts here, unlike the SET of ALTER ROLE or of ALTER TYPE ... SET SCHEMA."""
    words = tokens.words
    word, before = words[index], words[index - 1]
    if word == "USE":
        return before in _OPENERS or (tokens.dialect.has_optional_semicolons and before not in _BEFORE_A_NAME)
    if word == "DATABASE":
        return before in ("", ";")
    if word in ("COMMIT", "ROLLBACK", "ABORT"):
        return before in ("", ";") and words[index + 1] != "TO" and not tokens.dialect.inline_routines
    setting = tokens.skip(index + 1, ("LOCAL", "SESSION"))
    name = tokens.items[setting].text.upper() if words[setting] == QUOTED else words[setting]
    return name in _PLACES and (before in _OPENERS or before == "SESSION")


def _assignment(tokens: Tokens, index: int) -> int | None:
    """Where the operator lies, if the name at `index` is given a value, perhaps after its type."""
    words = tokens.words
    if not tokens.is_name(index) or words[index] in _HARMLESS or words[index] == "AS":
        return None
    # In a routine's header, `= value` is only a default.
    if words[index - 1] in ("AS", "IS", ",", ">") and words[index + 1] == "=" and words[index][0] != "@":
        return None
    at = index + 1
    for _ in range(4):
        if words[at] in (":=", "=", "DEFAULT"):
            return at
        if words[at] in ("+", "||") and words[at + 1] == "=":
            return at + 1
        if words[at] in _HARMLESS or words[at] in STARTERS or not (words[at] == "(" or tokens.is_name(at)):
            break
        at = tokens.after(at)
    return None


def _is_harmless(tokens: Tokens, index: int) -> bool:
    words = tokens.words
    word = words[index]
    if word in _HARMLESS or word in DDL or words[index + 1] == ":":
        return True
    if word.startswith(HOLE):
        after = words[index + 1]
        return after in ("", ";") or after.startswith(HOLE) or after in STARTERS or after in _HARMLESS
    if word == "UPDATE":
        return words[index + 1] == "STATISTICS"
    # A T-SQL batch may start with a procedure's name alone.
    parts = tokens.dotted(index)[0]
    return bool(parts) and parts[-1].lower().startswith(("sp_", "xp_", "usp_"))


def _is_stray_query(tokens: Tokens, start: int, stop: int) -> bool:
    """In a routine, an unknown word is a declaration or a call, unless clauses of a query follow it."""
    clause = tokens.find(("FROM", "WHERE", ":=", "="), start, stop)
    return clause < stop and tokens.words[clause] in ("FROM", "WHERE")
