"""Boil a file's facts down to what other files need of it."""

from msgspec import msgpack

from sqlguard.binding.binder import lone_binder
from sqlguard.binding.vocabulary import vocabulary_of
from sqlguard.keys.votes import joins_of, packed_equalities, votes
from sqlguard.model.facts import FileFacts
from sqlguard.model.routines import CALLABLE
from sqlguard.model.summary import Summary, packed
from sqlguard.pipeline.accesses import combined, single_accesses


def summarise(facts: FileFacts) -> Summary:
    """Uses no other file, so that it can be cached with the facts."""
    stored = [definition for definition in facts.definitions if not definition.table.temporary]
    # Another script of the same session may use these under the same bare name.
    temporary = [d.table.name.lower() for d in facts.definitions if d.table.temporary and d.table.name[:1] not in "#@"]
    changed = [d.other if d.kind == "rename" else d.table for d in stored if d.kind in ("alter", "drop", "rename")]
    relations = [*facts.bare_reads, *(relation for query in facts.queries for relation in query.relations)]
    written = map(facts.target_of, facts.writes)
    binder = lone_binder(facts)
    routines = [each.name for each in facts.routines if each.kind in CALLABLE]
    called = list(dict.fromkeys(call.name for call in facts.calls))
    vocabulary = vocabulary_of(facts)
    joins = joins_of(binder)
    return Summary(
        statements=len(facts.statements),
        created=tuple(dict.fromkeys(d.table for d in stored if d.kind not in ("alter", "drop"))),
        changed=tuple(dict.fromkeys(name.name.lower() for name in changed if name)),
        votes=votes(joins),
        packed_equalities=packed_equalities(joins),
        read=tuple(dict.fromkeys(r.table for r in relations if r.table and not r.table.temporary)),
        written=tuple(dict.fromkeys(table for table in written if table and not table.temporary)),
        model_config=facts.model_config,
        has_types=any(column.type for definition in stored for column in definition.columns),
        has_gaps=bool(facts.gaps),
        runs_scripts=facts.runs_scripts,
        sets_session=facts.sets_session,
        routines=tuple(dict.fromkeys(name.name.lower() for name in routines)),
        called=tuple(dict.fromkeys(call.name.name.lower() for call in facts.calls)),
        packed_accesses=msgpack.encode(combined(single_accesses(binder))),
        settled_names=packed(vocabulary.settled),
        lone_names=packed(vocabulary.lone),
        packed_routines=msgpack.encode((routines, called)) if routines or called else b"",
        hinted=tuple(dict.fromkeys((*facts.hints.made, *temporary))),
        commented=facts.hints.commented,
        has_serious_gaps=any(gap.serious or gap.reason.startswith("dynamic") for gap in facts.gaps),
        in_database_project=facts.in_database_project,
        triggered=tuple(dict.fromkeys(each.table.name.lower() for each in facts.routines if each.table)),
        granted=tuple(dict.fromkeys(grant.name.name.lower() for grant in facts.grants)),
        has_ignores=bool(facts.suppressions),
        weight=len(facts.statements) + len(facts.queries) + len(joins),
    )
