"""Follow each statement to the tables that it uses, through the routines and triggers that it sets off."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from sqlguard.model.dialects import word_set
from sqlguard.model.names import parse_name
from sqlguard.runner.effects import READS, ROW_WRITES, Action, Effect
from sqlguard.runner.facts import Use, uses_in
from sqlguard.runner.session import Session
from sqlguard.runner.statements import Statement
from sqlguard.runner.steps import Load, RunStep

_ROUTINES = ("function", "procedure")
_ATTACHED = ("index", "trigger", "policy")
_GRANTS = ("GRANT", "REVOKE", "COMMENT")
_HARMLESS = word_set(
    """SELECT VALUES TABLE WITH ( SET USE RESET SHOW EXPLAIN DESC DESCRIBE ANALYZE VACUUM OPTIMIZE REINDEX CLUSTER CHECK
    PRAGMA ATTACH DETACH LOCK UNLOCK SAVEPOINT RELEASE ROLLBACK PREPARE EXECUTE DEALLOCATE DISCARD"""
)
_WRITING = word_set("INSERT REPLACE UPDATE DELETE MERGE TRUNCATE RENAME")
_NO_TABLE = word_set("SCHEMA DATABASE SEQUENCE TYPE DOMAIN EXTENSION FUNCTION PROCEDURE INDEX ROLE ALL")
_CALL = re.compile(r"""(\w+)["`]?\s*\(|\bcall\s+(?:[\w"`]+\s*\.\s*)?["`]?(\w+)""")
_LASTING = re.compile(
    r"(?i)\b(?:(?:set|next)val(?= ?\()|next value for|into (?:out|dump)file|set (?:global|persist|password))\b"
)
_OTHER_DDL = r"grant|revoke|(?:create|alter|drop)\s+(?:sequence|type|domain|role|user|index|policy|trigger)"
_LASTING_IN_BODY = re.compile(rf"{_LASTING.pattern}|(?<=.)\b(?:{_OTHER_DDL})\b")


def _attached_to(statement: Statement) -> list[str]:
    """The tables of an index, trigger, policy, grant or comment, as they are written."""
    if statement.kind not in _ATTACHED and statement.verb not in _GRANTS:
        return []
    names = statement.names_after("ON", "TABLE", "MATERIALIZED", "VIEW", "ONLY", "COLUMN")
    if statement.words[:3] == ["COMMENT", "ON", "COLUMN"]:
        return [name.rpartition(".")[0] for name in names]
    if not names or names[0].upper() in _NO_TABLE | {"CONSTRAINT", "POLICY", "TRIGGER"} or "*" in statement.words[:12]:
        return []
    # SQLite gives the schema with the index's name.
    schema = statement.subject.rpartition(".")[0]
    return [f"{schema}.{name}" if schema and "." not in name else name for name in names]


def granted_schemas(statement: Statement) -> list[str]:
    return statement.names_after("SCHEMA") if statement.verb in _GRANTS and statement.has("TABLES") else []


def _turned(uses: list[Use], old: Action, new: Action) -> list[Use]:
    return [use._replace(action=new) if use.action == old else use for use in uses]


class Tracer:
    """A routine that the scripts define outranks the database's own of that name."""

    def __init__(self, steps: list[RunStep], session: Session, dialect: str) -> None:
        self._dialect = dialect
        self._uses_of = cache(lambda body: [use for _, use in uses_in(body, dialect)])
        self._routines: dict[str, list[str]] = defaultdict(list)
        self._triggers: dict[str, list[str]] = defaultdict(list)
        for statement in (each for step in steps for each in (*step.config, *step.statements) if each.verb == "CREATE"):
            if statement.kind in _ROUTINES:
                schema = parse_name(statement.subject).schema if dialect == "mysql" else ""
                self._routines[statement.name].append(f"USE {session.quoted(schema)}; " * bool(schema) + statement.code)
            elif statement.kind == "trigger":
                self._triggers[parse_name("".join(_attached_to(statement))).name.lower()].append(statement.code)
        stored = session.ask(session.ROUTINES) if session.ROUTINES else []
        for name, sql in [each for each in stored if each[0] not in self._routines]:
            self._routines[name].append(sql)

    def trace(self, step: RunStep) -> Iterator[Use]:
        """What a step does apart from its uses of tables goes straight into its effects."""
        direct = self._direct_uses([*step.config, *step.statements])
        for command in (*step.config, *step.commands):
            if isinstance(command, Load):
                yield Effect(Action.INSERT, parse_name(command.table))
            elif isinstance(command, Statement):
                uses = _refined(command, direct[command], step)
                # A column's default draws on its sequence only when rows come.
                is_stored = command.kind and not command.has("MATERIALIZED" if command.kind != "table" else "AS")
                if not is_stored and command.verb not in _GRANTS:
                    uses = list(self._with_indirect(command, uses, step))
                if all(use.action in READS for use in uses):
                    self._note_other(command, step)
                yield from (use._replace(statement=command) for use in uses)

    def _direct_uses(self, statements: list[Statement]) -> dict[Statement, list[Use]]:
        """They are mined together, for the variables and search path that one leaves to the next."""
        # `DROP INDEX i` is known by the statement that creates `i` again.
        created = {(each.kind, each.name): each for each in statements if each.verb == "CREATE"}
        attached = {each: _attached_to(created.get((each.kind, each.name), each)) for each in statements}
        texts = []
        for statement, tables in attached.items():
            code = "" if statement.kind in (*_ROUTINES, *_ATTACHED, "event", "rule") else statement.code
            texts.append(f"SELECT 1 FROM {', '.join(tables)};\n" if tables else f"{code}\n;\n")
        ends, found = list(accumulate(map(len, texts))), defaultdict(list)
        for offset, use in uses_in("".join(texts), self._dialect):
            statement = statements[min(bisect_right(ends, offset), len(ends) - 1)]
            found[statement].append(use._replace(action=Action.ATTACH) if attached[statement] else use)
        return found

    def _with_indirect(self, statement: Statement, uses: list[Use], step: RunStep) -> Iterator[Use]:
        pending = [(statement.spelling, uses, statement.verb in ("DO", "BEGIN", "PREPARE", "EXECUTE", "SET"))]
        for sql, direct, is_body in pending:
            if is_body:
                # A CREATE there may be under a condition.
                direct = _turned(direct, Action.CREATE, Action.KEEP)
            yield from direct
            if lasting := (_LASTING_IN_BODY if is_body else _LASTING).search(sql):
                step.effects.lasting.append(f"uses {lasting[0].upper()} at {statement.where()}")
            called = map("".join, _CALL.findall(sql.lower())) if self._routines else []
            written = (use.table.name.lower() for use in direct if use.action in ROW_WRITES)
            bodies = [body for name in called for body in self._routines.get(name, ())]
            bodies += [body for name in written for body in self._triggers.get(name, ())]
            known = {each[0] for each in pending}
            pending += [(body, self._uses_of(body), True) for body in dict.fromkeys(bodies) if body not in known]

    def _note_other(self, statement: Statement, step: RunStep) -> None:
        """For a statement that is not seen to write a table."""
        verb, kind, effects = statement.verb, statement.kind, step.effects
        if verb == "CREATE" and kind in (*_ROUTINES, "type", "domain", "sequence", "aggregate"):
            effects.defines.add(statement.name)
        called = parse_name("".join(statement.names_after("CALL"))).name.lower()
        if verb in _WRITING or kind in ("table", "tables", "view") or (verb == "CALL" and called not in self._routines):
            effects.unread.append(statement.where())
        if not _can_repeat(statement, step):
            effects.lasting.append(f"runs {verb} {kind.upper()}".rstrip() + f" at {statement.where()}")


def _refined(statement: Statement, uses: list[Use], step: RunStep) -> list[Use]:
    """Mining tells fewer actions apart than a run needs."""
    if statement.kind == "view" and not statement.has("MATERIALIZED"):
        uses = _turned(uses, Action.READ, Action.REFER)
    if statement.kind == "table" and ("INHERITS" in statement.words or "OF" in statement.words[:12]):
        uses = _turned(uses, Action.REFER, Action.ALTER)
    if statement.verb == "ALTER" and statement.has("PARTITION") and statement.has("DROP", "TRUNCATE", "DETACH"):
        uses = _turned(uses, Action.ALTER, Action.DELETE)
    if step.is_migration and statement.verb == "CREATE" and "EXISTS" in statement.words[:8]:
        uses = _turned(uses, Action.CREATE, Action.KEEP)
    return uses


def _can_repeat(statement: Statement, step: RunStep) -> bool:
    if statement.kind in _ROUTINES:
        same = [s for s in (*step.config, *step.statements) if s.kind in _ROUTINES and s.name == statement.name]
        is_defined = any(each.verb == "CREATE" for each in same)
        return is_defined and same[0].has("REPLACE", "IF") and not statement.has("CASCADE")
    if statement.verb in _GRANTS:
        return bool(granted_schemas(statement) or (step.effects.defines and statement.has("FUNCTION", "PROCEDURE")))
    if statement.verb == "CREATE":
        return statement.kind in ("schema", "database") or (statement.kind == "extension" and statement.has("IF"))
    return statement.verb in _HARMLESS or statement.kind == "prepare"
