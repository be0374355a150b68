import re
from collections.abc import Iterator

from sqlguard.api import Change, Doubt, Finding, Location, Member, Related, Script, order_of, rule

# The version in a file's name, for Flyway and for the tools that put a number first.
_FLYWAY = re.compile(r"(?:.*/)?V(\d+(?:[._]\d+)*)__")
_NUMBERED = re.compile(r"(\d+)[_-]\D[^/]*$")
# Flyway, Prisma and Play store a checksum of each file that they apply.
_CHECKSUMMED = re.compile(rf"{_FLYWAY.pattern}|(?:.*/)?(?:migration\.sql|evolutions/.*)$")
# These run only what is new in a file, or read a schema without running it.
_EDITED_IN_PLACE = ("liquibase", "sqitch", "sqlc")
_ANY_TOOL = Doubt("fault", "nothing shows which tool runs these files, and some take two of one number")


@rule("migration-history", weighed=True, judges_changes=True)
def migration_history(script: Script, change: Change | None = None) -> Iterator[Finding]:
    """Two migrations have one version, or a change rewrites migrations that have been applied.

    Two branches each add the next number, and the tool then refuses to start. That is an error where the names or
    marks are those of Flyway, goose, dbmate or golang-migrate, and a warning for the newest of other numbered files.

    In the hook and with `--since`, it also flags an applied migration that is edited or deleted, since databases that
    have run it will differ from new ones, and warns of a new one that sorts before an applied one. With `--since`, a
    migration counts as applied if the base commit has it. In the hook, the main branch must have it too.

    Undo scripts, repeatable migrations and a squash are left alone. So are comments and layout, unless the tool
    keeps a checksum, as Flyway, Prisma and Play do.

    ## Bad

    ```sql
    -- migrations/V7__add_fax.sql
    ALTER TABLE customer ADD fax text;
    -- migrations/V7__add_town.sql
    ALTER TABLE customer ADD town text;
    ```

    ## Good

    ```sql
    -- migrations/V7__add_fax.sql
    ALTER TABLE customer ADD fax text;
    -- migrations/V8__add_town.sql
    ALTER TABLE customer ADD town text;
    ```
    """
    member = script.binder.file.member
    if not (member and member.is_step and member.source.has_authority) or member.source.tool in _EDITED_IN_PLACE:
        return
    if not change:
        yield from _repeated(script, member) if not member.source.tool else ()
    elif script.path in change.added:
        yield from _out_of_order(script, member, change)
    elif script.path in change.edited:
        yield from _edited(script, change)
    elif change.now.index.answer(("sources", member.source.key)) and not change.is_squash:
        advice = "put it back, and undo its work in a new migration"
        yield Finding(
            _top(script.path), "this migration has been applied, and the change deletes it", "deleted", advice
        )


def _top(path: str) -> Location:
    return Location(path, 1, 1, 1, 2)


def _version(path: str, member: Member) -> tuple[str, ...]:
    found = _FLYWAY.match(path) or _NUMBERED.match(path.removeprefix(member.source.root))
    return order_of(re.sub(r"(?:[._]0+)+$", "", found[1])) if found else ()


def _repeated(script: Script, member: Member) -> Iterator[Finding]:
    catalogue, version = script.binder.catalogue, _version(script.path, member)
    paths = catalogue.index.answer(("versions", f"{member.source.key} {member.order[0]}")) if version else ()
    # `1_a.mysql.up.sql` and `1_a.postgres.up.sql` are one migration, and code may go with one.
    alike = (path for path in paths if path.rpartition(".")[2] == script.path.rpartition(".")[2])
    rivals = [path for path in alike if path < script.path and _stem(path) != _stem(script.path)]
    if not (first := next((path for path in rivals if _version(path, member) == version), None)):
        return
    is_known = (
        _FLYWAY.match(script.path) or script.path.endswith(".up.sql") or script.binder.file.directives("has a version")
    )
    later = (catalogue.member(path) for path in catalogue.index.answer(("sources", member.source.key)))
    if is_known or not any(each and each.order[:1] > version for each in later):
        yield Finding(
            _top(script.path),
            f"this migration has the same version as {first}",
            f"version of {first.rpartition('/')[2]}",
            "give the newer of the two the next free version",
            related=(Related(_top(first), "the version is used"),),
            doubts=() if is_known else (_ANY_TOOL,),
        )


def _stem(path: str) -> str:
    return path if _FLYWAY.match(path) else path.rpartition("/")[2].partition(".")[0]


def _out_of_order(script: Script, member: Member, change: Change) -> Iterator[Finding]:
    applied = [(_version(path, each), path) for path, each in change.applied(member.source.key)]
    (newest, last), version = max(applied, default=((), "")), _version(script.path, member)
    is_free = version and version not in dict(applied)
    if is_free and version < newest and not member.source.tool and not change.is_squash:
        yield Finding(
            _top(script.path),
            f"this new migration sorts before {last}, which has been applied",
            "out of order",
            "give it a later version: a tool may refuse it, skip it, or run it in another order on new databases",
            "warning",
            (Related(_top(last), "the last applied migration is"),),
        )


def _edited(script: Script, change: Change) -> Iterator[Finding]:
    file, is_exact = script.binder.file, bool(_CHECKSUMMED.match(script.path))
    if change.is_squash or (offset := change.first_edit(file, is_exact)) is None:
        return
    location = script.locate(offset, offset + 1)
    if script.binder.catalogue.index.summary(script.path).is_host:
        # Code may be rewritten freely, so long as it does the same to the schema.
        old, new = (
            [(d.kind, d.table, d.columns, d.dropped_columns, d.renamed_columns) for d in each.facts.definitions]
            for each in (change.earlier(script.path), script.binder)
        )
        if old == new:
            return
    harm = "its tool will find another checksum" if is_exact else "databases that have run it will not get the edit"
    message = f"this migration has been applied, and the change edits it: {harm}"
    yield Finding(location, message, "edited", "put it back, and make the change in a new migration")
