"""Point a MySQL statement at the tables that are being built aside."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING

from sqlguard.model.dialects import word_set
from sqlguard.reading.excerpt import Excerpt
from sqlguard.runner.session import Name, Session

if TYPE_CHECKING:
    from sqlguard.runner.statements import Chain, Statement

_UNDERSTOOD = word_set("SELECT WITH ( INSERT REPLACE UPDATE DELETE TRUNCATE LOAD SET DO ANALYZE OPTIMIZE")
# These can reach a table without naming it.
_RUNS_OTHER_SQL = word_set("CALL EXECUTE PREPARE BEGIN")


class Renaming:
    """`aside` has the quoted name that stands for each table. `doomed` tables are still there, but should not be."""

    def __init__(self, session: Session, aside: Mapping[Name, str], doomed: Collection[Name]) -> None:
        self._session, self._aside, self._schema = session, aside, session.search_path()[0]
        self._last_parts = {name.name for name in (*aside, *doomed)}

    def sql(self, statement: Statement) -> str | None:
        """None where it cannot be done with certainty."""
        if statement.verb in _RUNS_OTHER_SQL or statement.kind in ("database", "schema"):
            return None
        chains = list(statement.chains())
        if not any(self._session.fold(part, "") in self._last_parts for chain in chains for part in chain.parts):
            return statement.sql
        edits = self._edits(statement, chains) if _is_understood(statement) else None
        if edits is None:
            return None
        in_order = sorted((chain.start, chain.end, text) for chain, text in edits.items())
        return Excerpt(statement.sql).edit(in_order).text

    def _table(self, parts: tuple[str, ...]) -> Name:
        return Name(*(self._session.fold(part, "") for part in (self._schema, *parts)[-2:]))

    def _edits(self, statement: Statement, chains: list[Chain]) -> dict[Chain, str] | None:
        """A table in FROM keeps its name as an alias, so that its columns need no change."""
        facts, quoted = statement.facts, self._session.quoted
        relations = {each.start: each for query in facts.queries for each in query.relations}
        targets = {each.end for each in facts.writes if each.table} | {each.end for each in facts.objects}
        # MariaDB gives the table of a plain DELETE no alias.
        bare = (
            min(relations, default=None)
            if statement.words[:2] == ["DELETE", "FROM"] and not statement.has("USING")
            else None
        )
        aliases = {each.alias for start, each in relations.items() if start != bare}
        edits: dict[Chain, str] = {}
        for chain, following in zip_longest(chains, chains[1:]):
            relation, aside = relations.get(chain.start), self._aside.get(self._table(chain.parts))
            if relation:
                has_alias = relation.alias != chain.parts[-1] or _is_its_own_alias(chain, following)
                if aside and relation.kind == "table":
                    edits[chain] = aside if has_alias or chain.start == bare else f"{aside} AS {quoted(relation.alias)}"
            elif (
                chain.end in targets
                or chain.before in ("REFERENCES", "TABLE")
                or (chain.before == "LIKE" and not relations)
            ):
                edits |= {chain: aside} if aside else {}
            elif aside and chain.before in ("FROM", "JOIN"):
                return None
            elif chain.before == "CONSTRAINT" and statement.kind == "table" and self._is_taken(chain.parts[-1]):
                edits[chain] = quoted(chain.parts[-1] + "_")
            elif column := self._column(chain, statement.sql[chain.end - 1] == ".", aliases):
                edits[chain] = column
        return edits

    def _column(self, chain: Chain, is_star: bool, aliases: set[str]) -> str | None:
        """A column whose qualifier no longer names anything."""
        owner, rest = (chain.parts, "") if is_star else (chain.parts[:-1], self._session.quoted(chain.parts[-1]))
        table = (
            next((each for each in self._aside if each == self._table(owner) or (each.name,) == owner), None)
            if owner
            else None
        )
        if not table or (len(owner) == 1 and owner[0] in aliases):
            return None
        return f"{self._session.quoted(owner[-1]) if owner[-1] in aliases else self._aside[table]}.{rest}"

    def _is_taken(self, key: str) -> bool:
        """A foreign key's name is unique in its database, and the table that is to be replaced still has it."""
        query = "SELECT constraint_schema FROM information_schema.referential_constraints WHERE constraint_name = :name"
        return any(row[0] == table.schema for row in self._session.ask(query, name=key) for table in self._aside)


def _is_understood(statement: Statement) -> bool:
    is_ddl = statement.verb in ("CREATE", "ALTER") and statement.kind in ("table", "view", "index")
    is_moved = any(made.kind == "rename" for made in statement.facts.definitions)
    return (is_ddl or statement.verb in _UNDERSTOOD) and not is_moved and not statement.facts.gaps


def _is_its_own_alias(chain: Chain, following: Chain | None) -> bool:
    return chain.after == "AS" or bool(following and following.parts == chain.parts[-1:] and chain.after not in ",()")
