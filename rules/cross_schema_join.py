from collections.abc import Iterator
from datetime import date

from sqlguard.api import (
    Allowance,
    Approval,
    Exempt,
    Finding,
    SchemaPattern,
    Script,
    TableName,
    are_apart,
    in_two_databases,
    is_in,
    is_system,
    place_names,
    rule,
)


class SchemaPair(Allowance, frozen=True):
    between: tuple[SchemaPattern, SchemaPattern]


@rule("cross-schema-join", kind="policy")
def cross_schema_join(
    script: Script, *, shared: Exempt[tuple[SchemaPattern, ...]] = (), allow: tuple[SchemaPair, ...] = ()
) -> Iterator[Finding]:
    """A join's keys come from tables in different schemas or databases.

    Schemas mark who owns data and who may see it. A join across them couples two owners' tables, and
    can link records that were kept apart on purpose.

    A correlated subquery joins too. Keys are traced through CTEs, subqueries and temp tables. A view or
    dbt model counts as its own schema. Bare names are placed by `USE`, `search_path`, `default-schema` or a unique
    match in the project's DDL. A side whose schema is unknown, and a system schema, are left alone.

    ## Bad

    ```sql
    SELECT c.claim_id, c.patient_id INTO #claims FROM billing.claim c
    SELECT p.mrn FROM clinical.patient p JOIN #claims c ON c.patient_id = p.patient_id
    ```

    ## Good

    ```sql
    SELECT p.mrn FROM clinical.patient p JOIN clinical.v_claim c ON c.patient_id = p.patient_id
    ```

    ## Options

    - `shared`: schemas that anyone may join to. Each is `schema`, `database.schema` or `database.*`, with
      wildcards. A name alone also matches a database.
    - `allow`: approved pairs, as `{ between = ["a", "b"], paths = [...], reason = "...", expires = 2027-12-31 }`.
      Only `between` is required. An entry holds through the day on which it expires.
    """
    approved = [
        pair.between for pair in allow if pair.covers(script.path, script.project.today if pair.expires else date.min)
    ]

    def is_exempt(one: TableName, other: TableName) -> bool:
        return any(is_system(table) or any(is_in(table, place) for place in shared) for table in (one, other)) or any(
            is_in(one, a) and is_in(other, b) for pair in approved for a, b in (pair, pair[::-1])
        )

    for join in (*script.joins, *script.correlated_subqueries):
        crossings = [
            (left, right)
            for _, left, right in join.traced_keys
            if are_apart(left.surface, right.surface) and not is_exempt(left.surface, right.surface)
        ]
        if not crossings:
            continue
        left, right = crossings[0]
        boundary = "databases" if in_two_databases(left.surface, right.surface) else "schemas"
        places = place_names(left.surface, right.surface)
        pairs = {" = ".join(sorted(o.identity for o in ends)) for ends in crossings}
        yield Finding(
            join.location,
            f"{left.surface} is joined to {right.surface}, across {boundary}",
            ", ".join(sorted(pairs)),
            f'join through a view that the owner publishes, or approve between = ["{places[0]}", "{places[1]}"]',
            related=(*left.via, *right.via),
            approval=Approval.of("allow", between=sorted(places, key=str.lower)),
        )
