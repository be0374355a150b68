"""Put together what the renderings of one template gave."""

from sqlguard.mining.mined import Mined
from sqlguard.mining.statements import StatementMiner, fed_by
from sqlguard.model.dialects import Dialect
from sqlguard.model.facts import WriteClause
from sqlguard.model.gaps import Gap
from sqlguard.model.queries import NO_QUERY, Relation
from sqlguard.reading.context import Context
from sqlguard.reading.excerpt import Excerpt, Holes
from sqlguard.reading.reader import Reader
from sqlguard.reading.rendering import Model, Rendering
from sqlguard.reading.templates.models import table_of


def reads_cleanly(dialect: Dialect, holes: Holes, variant: Excerpt) -> bool:
    """Some part of a template that seems optional is needed, so that no real run leaves it out."""
    reader, mined = Reader(dialect, holes, lambda _: None, checks_syntax=True), Mined()
    for statement in reader.read(variant, Context()):
        StatementMiner(statement, mined).mine()
    return not reader.gaps and not mined.gaps


def doubt_rare_statements(mined: Mined, rendering: Rendering, by_variant: dict[int, list[int]]) -> None:
    """Weaken each statement that no rendering has while all variables are at their defaults."""
    needs = {n: rendering.not_by_default.get(variant) for variant in reversed(by_variant) for n in by_variant[variant]}
    for number, weakness in needs.items():
        if weakness:
            mined.statements[number] = mined.statements[number].weakened(weakness)


def doubted_errors(rendering: Rendering, errors: dict[int, set[Gap]]) -> set[Gap]:
    """A syntax error counts if some real run has it, or if every rendering does."""
    if not rendering.unsure or not errors:
        return set()
    proven = [found for number, found in errors.items() if number not in rendering.unsure]
    faults = [{gap.fault for gap in found if number not in rendering.made_up} for number, found in errors.items()]
    shared = set.intersection(*faults)
    return {gap for found in errors.values() for gap in found if gap.fault not in shared}.difference(*proven)


def only_mentioned(rendering: Rendering, mined: Mined) -> list[Relation]:
    """A model depends on each table that its template names, whether or not its SQL does."""
    if not rendering.mentions:
        return []
    used = {relation.table for query in mined.queries for relation in query.relations}
    used.update(write.table for write in mined.writes)
    unused = (each for each in rendering.mentions if each[2] not in used)
    return [Relation("table", table.name, start, end, table) for start, end, table in unused]


def add_model(mined: Mined, model: Model, by_variant: dict[int, list[int]]) -> None:
    """A model writes its table, with the last query of each rendering."""
    queries = []
    for variant in model.variants:
        results = (mined.statements[number].result for number in by_variant.get(variant, ()))
        queries += [query for query in results if query != NO_QUERY][-1:]
    writes = []
    for query in dict.fromkeys(queries) or [NO_QUERY]:
        number = mined.queries[query].statement if query != NO_QUERY else len(mined.statements)
        start = mined.statements[number].start if query != NO_QUERY else model.start
        writes.append(fed_by(WriteClause("create-as", start, start + 1, number, model.table), query))
    mined.writes += writes
    mined.definitions.append(table_of(model, writes, mined.queries))
