"""Follow each statement to what it uses, through the views, routines and triggers that it sets off."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.model.dialects import word_set
from sqlguard.model.names import TableName, parse_name
from sqlguard.runner.effects import READS, ROW_WRITES, UNSEEN, Action, Effect, Use, uses_in
from sqlguard.runner.session import CALLED, ROUTINES, TYPES, Session
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import RunStep

_ATTACHED = ("index", "trigger", "policy")
_GRANTS = ("GRANT", "REVOKE", "COMMENT")
_VERBS = {"CREATE": Action.CREATE, "ALTER": Action.ALTER, "DROP": Action.DROP}
_HARMLESS = word_set(
    """SELECT VALUES TABLE WITH ( SET USE RESET SHOW EXPLAIN DESC DESCRIBE ANALYZE VACUUM OPTIMIZE REINDEX CLUSTER CHECK
    PRAGMA ATTACH DETACH LOCK UNLOCK SAVEPOINT RELEASE ROLLBACK PREPARE EXECUTE DEALLOCATE DISCARD DO BEGIN"""
)
# These may hold statements of their own.
_BLOCKS = word_set("DO BEGIN PREPARE EXECUTE SET")
_KIND_WORDS = word_set("TABLE MATERIALIZED VIEW ONLY COLUMN FUNCTION PROCEDURE TYPE DOMAIN SEQUENCE")
_NO_TABLE = word_set("SCHEMA DATABASE EXTENSION INDEX ROLE ALL CONSTRAINT POLICY TRIGGER")
_NAME = r"""((?:[\w"`]+ ?\. ?)?[\w"`]+)"""
_CALL = re.compile(r"""(\w+)["`]? ?\(|\bcall (?:[\w"`]+ ?\. ?)?["`]?(\w+)""")
_SEQUENCE = re.compile(rf"(?i)\b(?:(?:set|next)val ?\( ?(?:pg_get_serial_sequence ?\( ?)?|next value for )'?{_NAME}")
_BEYOND_TABLES = re.compile(r"(?i)\b(?:into (?:out|dump)file|set (?:@@)?(?:global|persist|password|default role))\b")
# Mining gives no facts for these.
_TYPE_IN_BODY = re.compile(rf"(?i)\bcreate (?:type|domain) {_NAME}")
_BARRED_IN_BODY = re.compile(
    r"(?i)\b(?:grant|revoke|(?<!delete )(?<!update )cascade|(?:alter|drop) (?:type|domain|index)"
    r"|(?:create|create or replace|alter|drop) "
    r"(?:function|procedure|routine|sequence|role|user|owned|policy|trigger|event|rule|extension))\b"
)
_BRANCH = re.compile(r"(?i)\b(?:if|exception|handler)\b")


class _Body(NamedTuple):
    """A view, routine or trigger, under the name that sets it off. `uses` is None until they are mined."""

    name: TableName
    sql: str
    uses: list[Use] | None = None


def _subjects(statement: Statement, dialect: str) -> list[Effect[str]]:
    """Return what mining does not tell: a statement's work on a routine, a type, or what hangs on a table."""
    kind, verb = statement.kind, statement.verb
    if kind in (*ROUTINES, *TYPES) and (kind != "sequence" or dialect == "postgres"):
        return [Effect(_VERBS[verb], name) for name in statement.names_after(kind.upper())]
    if kind not in _ATTACHED and verb not in _GRANTS:
        return []
    names = statement.names_after("ON", *_KIND_WORDS)
    if statement.starts("COMMENT", "ON", "COLUMN"):
        names = [name.rpartition(".")[0] for name in names]
    if not names or names[0].upper() in _NO_TABLE or statement.has("*"):
        return []
    # SQLite gives the schema with the index's name.
    schema = statement.subject.rpartition(".")[0]
    action = Action.ALTER if kind == "trigger" else Action.ATTACH
    return [Effect(action, f"{schema}.{name}" if schema and "." not in name else name) for name in names]


def _turned(uses: list[Use], old: Action, new: Action) -> list[Use]:
    return [use._replace(action=new) if use.action == old else use for use in uses]


def _refined(statement: Statement, uses: list[Use]) -> list[Use]:
    """Tell apart what mining takes for one action."""
    if statement.kind == "view" and not statement.has("MATERIALIZED"):
        return _turned(uses, Action.READ, Action.REFER)
    if statement.kind == "table" and statement.has("INHERITS", "OF"):
        return _turned(uses, Action.REFER, Action.ALTER)
    if statement.verb == "DELETE" and not statement.has("WHERE", "LIMIT", "USING", "JOIN"):
        return _turned(uses, Action.DELETE, Action.EMPTY)
    if statement.verb == "REFRESH":
        return _turned(uses, Action.UPDATE, Action.EMPTY)
    if statement.has("EXCHANGE"):
        return [*uses, *(Effect(Action.UPDATE, parse_name(name)) for name in statement.names_after("WITH", "TABLE"))]
    return uses


class Tracer:
    """What the scripts define outranks the database's own of that name."""

    def __init__(self, steps: list[RunStep], session: Session, dialect: str) -> None:
        self._dialect, self._mined = dialect, cache(lambda sql: [use for _, use in uses_in(sql, dialect)])
        self._direct = {step: self._direct_uses([*step.config, *step.statements]) for step in steps}
        # By kind, and by name in lower case.
        self._bodies: dict[tuple[str, str], list[_Body]] = defaultdict(list)
        created = set()
        for statement, uses in (each for direct in self._direct.values() for each in direct.items()):
            for made in (use for use in uses if use.action not in READS and statement.verb == "CREATE"):
                kind = (
                    "routine" if statement.kind in ROUTINES else "type" if statement.kind in TYPES else statement.kind
                )
                created.add(name := made.table.name.lower())
                body = _Body(made.table, statement.code)
                if statement.makes_window:
                    kind = "view"
                    body = _Body(made.table, statement.code, _turned(uses, Action.REFER, Action.READ))
                elif dialect == "mysql" and made.table.schema:
                    body = _Body(made.table, f"USE {session.quoted(made.table.schema)}; {statement.code}")
                self._bodies[kind, name.removesuffix(CALLED)].append(body)
        for kind, schema, name, sql in session.bodies():
            if (table := TableName(name + CALLED * (kind == "routine"), schema)).name.lower() not in created:
                self._bodies[kind, name.lower()].append(_Body(table, sql))

    def _direct_uses(self, statements: list[Statement]) -> dict[Statement, list[Use]]:
        """They are mined together, for the variables and search path that one leaves to the next."""
        # `DROP INDEX i` is known by the statement that creates `i` again.
        remade = {
            (each.kind, each.name): each for each in statements if each.verb == "CREATE" and each.kind in _ATTACHED
        }
        told_by = {each: each if each.has("ON") else remade.get((each.kind, each.name), each) for each in statements}
        subjects = {each: _subjects(told_by[each], self._dialect) for each in statements}
        texts = [
            f"SELECT 1 FROM {', '.join(use.table for use in uses)};\n" if uses else f"{each.code}\n;\n"
            for each, uses in subjects.items()
        ]
        ends, found = list(accumulate(map(len, texts))), {each: list[Use]() for each in statements}
        for offset, use in uses_in("".join(texts), self._dialect):
            statement = statements[min(bisect_right(ends, offset), len(ends) - 1)]
            if subjects[statement]:
                is_routine = statement.kind not in _ATTACHED and statement.has("FUNCTION", "PROCEDURE")
                table = replace(use.table, name=use.table.name.lower() + CALLED) if is_routine else use.table
                use = Effect(subjects[statement][0].action, table)
            found[statement].append(use)
        return {statement: _refined(statement, uses) for statement, uses in found.items()}

    def trace(self, step: RunStep, statement: Statement) -> list[Use]:
        """Return a statement's uses, and refuse the step for anything else that the statement would leave."""
        direct, verb, kind = self._direct[step][statement], statement.verb, statement.kind
        is_seen = any(use.action not in READS for use in direct) and kind not in ("event", "rule")
        is_called = ("routine", parse_name("".join(statement.names_after("CALL"))).name.lower()) in self._bodies
        is_set_up = verb == "CREATE" and kind in ("schema", "database", "extension") and not statement.replaces
        if not (
            is_seen or is_called or is_set_up or verb in _HARMLESS or kind == "prepare" or statement.granted_schemas
        ):
            step.refuse(statement, "is not on a table, view, routine or type that the pipeline creates")
        words = statement.vocabulary - {statement.name if kind in TYPES else ""}
        needed = [body.name for word in sorted(words) for body in self._bodies.get(("type", word), ())]
        if kind in ROUTINES:
            needed += map(parse_name, statement.names_after("SETOF"))
        elif kind in ("view", *_ATTACHED) and not statement.has("MATERIALIZED"):
            needed += (body.name for body in self._called(statement.spelling))
        elif verb not in _GRANTS:
            direct = list(self._with_indirect(step, statement, direct))
        return [
            use._replace(statement=statement) for use in (*(Effect(Action.REFER, each) for each in needed), *direct)
        ]

    def _called(self, sql: str) -> list[_Body]:
        names = dict.fromkeys(map("".join, _CALL.findall(sql.lower())))
        return [body for name in names for body in self._bodies.get(("routine", name), ())]

    def _with_indirect(self, step: RunStep, statement: Statement, direct: list[Use]) -> Iterator[Use]:
        pending, seen = [(statement.spelling, direct, statement.verb in _BLOCKS)], set()
        for code, uses, is_block in pending:
            sql = " ".join(code.split())
            # A body starts with its own CREATE.
            inner = sql.partition("(")[2] if is_block and code != statement.spelling else sql
            if barred := _BEYOND_TABLES.search(sql) or (is_block and _BARRED_IN_BODY.search(inner)):
                step.refuse(statement, f"runs {barred[0].upper()}")
            if is_block:
                uses = _turned(uses, Action.CREATE, Action.DECLARE) if _BRANCH.search(sql) else uses
                uses = [*(Effect(Action.CREATE, parse_name(name)) for name in _TYPE_IN_BODY.findall(sql)), *uses]
                if any(("routine", name) not in self._bodies for _, name in _CALL.findall(sql.lower()) if name):
                    uses = [*uses, Effect(Action.UPDATE, UNSEEN)]
            bodies = self._called(sql)
            yield from (Effect(Action.READ, body.name) for body in bodies)
            yield from uses
            yield from (Effect(Action.UPDATE, parse_name(name)) for name in _SEQUENCE.findall(sql))
            for action, table, *_ in uses:
                views = [each for each in self._bodies.get(("view", table.name.lower()), ()) if table.may_be(each.name)]
                if action in ROW_WRITES and views and statement.verb not in ("REFRESH", "ALTER", "RENAME"):
                    step.refuse(statement, f"writes through {table}, whose rows lie in other tables")
                bodies += views if action == Action.READ else []
                bodies += self._bodies.get(("trigger", table.name.lower()), ()) if action in ROW_WRITES else []
            for body in (body for body in bodies if body.sql not in seen):
                seen.add(body.sql)
                found = self._mined(body.sql) if body.uses is None else body.uses
                is_view = body in self._bodies.get(("view", body.name.name.lower()), ())
                pending.append((body.sql, [use for use in found if use.action in READS or not is_view], not is_view))
