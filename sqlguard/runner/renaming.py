"""Point a MySQL statement at the tables that are being built aside."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from sqlguard.model.dialects import word_set
from sqlguard.runner.session import Name, Session

if TYPE_CHECKING:
    from sqlguard.runner.statements import Chain, Statement

_UNDERSTOOD = word_set("SELECT WITH ( INSERT REPLACE UPDATE DELETE TRUNCATE LOAD SET DO ANALYZE OPTIMIZE")
# These can reach a table without naming it.
_RUNS_OTHER_SQL = word_set("CALL EXECUTE PREPARE BEGIN")


def renamed(
    statement: Statement, aside: Mapping[Name, str], doomed: Collection[Name], schema: str, session: Session
) -> str | None:
    """The SQL with the names in `aside` changed, or None where that cannot be done with certainty."""

    def table(parts: tuple[str, ...]) -> Name:
        return Name(*(session.fold(part, "") for part in (schema, *parts)[-2:]))

    if statement.verb in _RUNS_OTHER_SQL or statement.kind in ("database", "schema"):
        return None
    chains = list(statement.chains())
    last_parts = {name.name for name in (*aside, *doomed)}
    if not any(session.fold(part, "") in last_parts for chain in chains for part in chain.parts):
        return statement.sql
    facts = statement.facts
    is_ddl = statement.verb in ("CREATE", "ALTER") and statement.kind in ("table", "view", "index")
    is_moved = any(made.kind == "rename" for made in facts.definitions)
    if facts.gaps or is_moved or not (is_ddl or statement.verb in _UNDERSTOOD):
        return None
    relations = {each.start: each for query in facts.queries for each in query.relations}
    ends = {each.end for each in facts.writes if each.table} | {each.end for each in facts.objects}
    edits: dict[Chain, str] = {}
    aliases = {each.alias for each in relations.values()}
    for chain in chains:
        relation = relations.get(chain.start)
        follows_keyword = chain.before in ("REFERENCES", "TABLE") or (chain.before == "LIKE" and not facts.queries)
        is_table = relation.kind == "table" if relation else chain.end in ends or follows_keyword
        if is_table and table(chain.parts) in aside:
            edits[chain] = aside[table(chain.parts)]
            if relation and relation.alias == chain.parts[-1] and not _has_alias(chain, chains):
                # MariaDB gives the table of a plain DELETE no alias.
                if (
                    statement.words[:2] == ["DELETE", "FROM"]
                    and chain.start == min(relations)
                    and chain.before == "FROM"
                ):
                    aliases.discard(relation.alias)
                else:
                    edits[chain] += f" AS {session.quoted(relation.alias)}"
        elif chain.before in ("FROM", "JOIN") and not relation and table(chain.parts) in aside:
            return None
        elif (
            chain.before == "CONSTRAINT"
            and statement.kind == "table"
            and _is_taken(chain.parts[-1], {name.schema for name in aside}, session)
        ):
            edits[chain] = session.quoted(chain.parts[-1] + "_")
    for chain in chains:
        owner, rest = (chain.parts, "") if chain.after == "*" else (chain.parts[:-1], session.quoted(chain.parts[-1]))
        if owner and chain not in edits and chain.start not in relations and chain.end not in ends:
            built = next((name for name in aside if name == table(owner) or (name.name,) == owner), None)
            if built and (chain.after != "*" or statement.sql[chain.end - 1] == "."):
                edits[chain] = f"{session.quoted(owner[-1]) if owner[-1] in aliases else aside[built]}.{rest}"
    sql = statement.sql
    for chain in sorted(edits, key=lambda chain: -chain.start):
        sql = sql[: chain.start] + edits[chain] + sql[chain.end :]
    return sql


def _has_alias(chain: Chain, chains: list[Chain]) -> bool:
    """For a table whose alias, if it has one, is its own name."""
    following = next((each for each in chains if each.start >= chain.end), None)
    return chain.after == "AS" or bool(following and following.parts == chain.parts[-1:] and chain.after not in ",()")


def _is_taken(key: str, schemas: set[str], session: Session) -> bool:
    """A foreign key's name is unique in its database, and the table that is to be replaced still has it."""
    query = "SELECT constraint_schema FROM information_schema.referential_constraints WHERE constraint_name = :name"
    return any(row[0] in schemas for row in session.ask(query, name=key))
