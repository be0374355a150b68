"""Drop the hints, options and clauses that the parser rejects, and respell those that it knows in another form."""

from sqlguard.mining.clauses import CLAUSES
from sqlguard.mining.repairs.edits import Edits, Repair, spell
from sqlguard.model.dialects import Family, word_set
from sqlguard.reading.calls import start_of_name
from sqlguard.reading.cursor import Cursor
from sqlguard.reading.starters import opens_query

_TABLE_HINTS = word_set(
    "NOLOCK READUNCOMMITTED READCOMMITTED READPAST ROWLOCK PAGLOCK TABLOCK TABLOCKX UPDLOCK XLOCK HOLDLOCK NOEXPAND"
    " INDEX FORCESEEK"
)


def _with(edits: Edits, word: Cursor) -> None:
    if word.peek(1) == "OFFSET" and edits.tokens.dialect.arrays_in_from:
        _offsets_of_a_path(edits, word)
    else:
        _ctes_without_as(edits, word.ahead(1))


def _offsets_of_a_path(edits: Edits, word: Cursor) -> None:
    """The parser takes BigQuery's `FROM a, a.items AS item WITH OFFSET` only with its UNNEST spelled out."""
    tokens, alias = edits.tokens, word.at - 1
    last = alias if word.peek(-2) == "." else alias - 1 - (word.peek(-2) == "AS")
    first = start_of_name(tokens, last)
    if edits.start < first < last and tokens.words[first - 1] in (",", "JOIN", "FROM"):
        edits.insert(first, "UNNEST (", first)
        edits.insert(last + 1, ")" if last < alias else f") AS {tokens.items[last].text}", last)


def _ctes_without_as(edits: Edits, ctes: Cursor) -> None:
    """Spark lets `WITH a (SELECT ...)` go without its AS."""
    while ctes.take_name():
        if not ctes.take("AS") and ctes.peek() == "(" and opens_query(ctes.tokens, ctes.at):
            edits.insert(ctes.at, "AS", ctes.at)
        if not (ctes.take_brackets() and ctes.take(",")):
            return


def _bare_hint(edits: Edits, word: Cursor) -> None:
    if word.follows("(") and (word.peek() != "INDEX" or edits.tokens.dialect.family is Family.TSQL):
        edits.skip(word.at - 1, edits.tokens.after(word.at - 1))


def _into(edits: Edits, word: Cursor) -> None:
    tokens, percent = edits.tokens, word.follows("PERCENT")
    ends_a_top = word.peek(-1 - percent) == ")" and word.peek(-4 - percent) == "TOP"
    if word.follows("INSERT", "MERGE", "EVOLUTION") or (ends_a_top and word.peek(-5 - percent) == "MERGE"):
        return
    edits.found.intos.append(word.at)
    end = tokens.find(CLAUSES, word.at + 1, edits.level_end(word.at))
    if word.peek(1) not in ("OUTFILE", "DUMPFILE"):
        end = min(end, _end_of_targets(word.ahead(1)))
    edits.skip(word.at - 2 * word.follows("COLLECT"), end)


def _end_of_targets(targets: Cursor) -> int:
    targets.at = targets.tokens.skip(targets.at, ("STRICT", "TEMP", "TEMPORARY", "UNLOGGED", "TABLE"))
    targets.take_name()
    while targets.peek() in (",", "(", "ON", ":") and not opens_query(targets.tokens, targets.at):
        targets.advance()
        targets.take_name()
    return targets.at


def _union(edits: Edits, word: Cursor) -> None:
    """A loop that builds a union leaves an operator at one end."""
    end = edits.tokens.skip(word.at + 1, ("ALL", "DISTINCT"))
    if word.follows("(") or end >= edits.level_end(word.at):
        edits.replace(word.at, end)


def _search_or_cycle(edits: Edits, word: Cursor) -> None:
    is_cycle = word.peek() == "CYCLE" and (word.follows(")") or edits.found.adds_columns)
    if not is_cycle and word.peek(1) not in ("DEPTH", "BREADTH"):
        return
    rest = Cursor(edits.tokens, word.at, edits.stop)
    rest.take_until(("SET", "SELECT", "FROM"))
    if rest.take("SET"):
        rest.advance()
        while rest.take_any(("TO", "DEFAULT", "USING")):
            rest.advance()
        edits.found.adds_columns = True
        edits.skip(word.at, rest.at)


def _versions(edits: Edits, word: Cursor) -> None:
    """Oracle's `VERSIONS BETWEEN SCN MINVALUE AND MAXVALUE`."""
    if word.peek(1) == "BETWEEN" and word.peek(4) == "AND" and word.peek(6) not in ("(", "-"):
        edits.found.adds_columns = True
        edits.skip(word.at, word.at + 6)


def _partitioned_join(edits: Edits, word: Cursor) -> None:
    """Oracle's `a PARTITION BY (x) RIGHT JOIN b`."""
    rest = word.ahead(1)
    if edits.tokens.dialect.has_packages and rest.take_brackets() and rest.peek() in ("LEFT", "RIGHT", "ON"):
        edits.skip(word.at, rest.at)


def _pipe(edits: Edits, word: Cursor) -> None:
    """The parser lacks the pipe operators SET, DROP and RENAME, each of which is a SELECT in short."""
    tokens, operator, items = edits.tokens, word.peek(1), edits.tokens.items
    end = tokens.find(("|>",), word.at + 1, edits.level_end(word.at))
    listed = list(tokens.split(word.at + 2, end))
    if operator not in ("SET", "DROP", "RENAME") or not listed:
        return
    at = items[word.at + 1]
    names = [token for first, _ in listed for token in (*spell(",", at), items[first])][1:]
    head = [*spell("SELECT * EXCEPT (", at), *names, *spell(")" if operator == "DROP" else ") ,", at)]
    edits.replace(word.at + 1, end if operator == "DROP" else word.at + 2, head)
    for first, stop in listed if operator == "SET" else ():
        edits.replace(first, first + 2)
        edits.replace(stop, stop, [*spell("AS", at), items[first]])


def _perform(edits: Edits, word: Cursor) -> None:
    if not word.follows(",", "SELECT", "AS", "("):
        edits.replace(word.at, word.at + 1, "SELECT")


REPAIRS: dict[str, Repair] = {
    **dict.fromkeys(_TABLE_HINTS, _bare_hint),
    **dict.fromkeys(("SEARCH", "CYCLE"), _search_or_cycle),
    "|>": _pipe,
    "INTO": _into,
    "PARTITION BY": _partitioned_join,
    "PERFORM": _perform,
    "UNION": _union,
    "VERSIONS": _versions,
    "WITH": _with,
}
