"""Boil a file's facts down to what other files need of it."""

from msgspec import msgpack
from msgspec.structs import replace

from sqlguard.binding.binder import lone_binder
from sqlguard.binding.vocabulary import vocabulary_of
from sqlguard.keys.votes import joins_of, packed_equalities, votes
from sqlguard.model.ddl import Cascade, CreateExtension, Opaque, Unplaced, names_given
from sqlguard.model.facts import FileFacts, Settings
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.routines import CALLABLE
from sqlguard.model.summary import Summary, packed
from sqlguard.pipeline.accesses import combined, single_accesses

_SELECTABLE = ("sequence", "queue", "stream", "type", "alias", "aggregate")
# A gap of any other kind is in a statement whose first words were read.
_OF_WHOLE_STATEMENTS = (
    *(GapKind.DYNAMIC, GapKind.OPEN_QUOTE, GapKind.UNREADABLE_FILE, GapKind.INVALID_FILE, GapKind.OVER_LIMIT),
    *(GapKind.FOREIGN_TAG, GapKind.UNRENDERED, GapKind.MISSING_MACRO, GapKind.MISSING_FILE, GapKind.HOST_CODE),
)


def summarise(facts: FileFacts, settings: Settings) -> Summary:
    """Uses no other file, so that it can be cached with the facts."""
    stored = [definition for definition in facts.definitions if not definition.table.temporary]
    # Another script of the same session may use these under the same bare name.
    temporary = [d.table.name.lower() for d in facts.definitions if d.table.temporary and d.table.name[:1] not in "#@"]
    others = [each.name.name.lower() for each in facts.objects if each.role == "defines" and each.kind in _SELECTABLE]
    if settings.is_test and settings.host:
        # The tables of an application's test are not the project's, though another test may use them.
        others, stored = [*others, *(each.table.name.lower() for each in stored)], []
    unnamed = [each for each in stored if each.kind == "alter" and each.table.unknown_name]
    changed = [d.other if d.kind == "rename" else d.table for d in stored if d.kind in ("alter", "drop", "rename")]
    relations = [*facts.bare_reads, *(relation for query in facts.queries for relation in query.relations)]
    written = map(facts.target_of, facts.writes)
    extended = [name for each in facts.operations if isinstance(each, CreateExtension) for name in each.relations]
    operations = [*facts.operations, *(operation for each in stored for operation in each.operations)]
    binder = lone_binder(facts)
    dropped = facts.hints.dropped if settings.member and settings.member.is_step else ()
    routines = [each.name for each in facts.routines if each.kind in CALLABLE]
    triggered = [each.table for each in facts.routines if each.table]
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
        routines=tuple(dict.fromkeys((*(name.name.lower() for name in routines), *dropped))),
        called=tuple(dict.fromkeys(call.name.name.lower() for call in facts.calls)),
        packed_accesses=msgpack.encode(combined(single_accesses(binder))),
        settled_names=packed(vocabulary.settled),
        lone_names=packed(vocabulary.lone),
        packed_routines=msgpack.encode((routines, called)) if routines or called else b"",
        other_names=tuple(dict.fromkeys((*facts.hints.made, *temporary, *others, *extended))),
        in_calls=tuple(dict.fromkeys(name for _, names in facts.hints.given for name in names)),
        alters_unnamed=bool(unnamed),
        runs_unknown_sql=any(gap.kind.is_dynamic for gap in facts.gaps) or bool(unnamed),
        hides_ddl=facts.runs_scripts or any(_may_hide_ddl(facts, gap) for gap in facts.gaps),
        imports=any(isinstance(each, Opaque) for each in facts.operations),
        changes_types=any(isinstance(each, Unplaced | Cascade) for each in facts.operations),
        indexes=tuple(dict.fromkeys(name for each in operations for name in names_given(each))),
        member=settings.member and replace(settings.member, steps=None),
        is_host=bool(settings.host),
        is_test=settings.is_test,
        loosened=facts.hints.loosened,
        triggered=tuple(dict.fromkeys("" if each.unknown_name else each.name.lower() for each in triggered)),
        granted=tuple(dict.fromkeys(grant.name.name.lower() for grant in facts.grants)),
        possible_secrets=facts.possible_secrets,
        has_ignores=bool(facts.suppressions),
        weight=len(facts.statements) + len(facts.queries) + len(joins),
    )


def _may_hide_ddl(facts: FileFacts, gap: Gap) -> bool:
    """A gap after the name of a routine is taken to be in its body, which does not run with the script."""
    return gap.kind in _OF_WHOLE_STATEMENTS and not any(each.start < gap.start for each in facts.routines[1:])
