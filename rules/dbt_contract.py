from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.api import Claim, Contract, Finding, Related, Script, contracts, first_few, rule

# dbt compares the types that the warehouse's driver reports, and every driver tells these apart. Widths may not count.
_KINDS = {"INTEGER": "number", "DECIMAL": "number", "FLOAT": "number", "TEXT": "text", "BOOLEAN": "boolean"}
_KINDS |= {"DATE": "date", "TIME": "time", "TIMESTAMP": "timestamp"}


@rule("dbt-contract", weighed=True)
def dbt_contract(script: Script) -> Iterator[Finding]:
    """A dbt model's columns or types differ from its enforced contract.

    dbt refuses to build such a model. The finding stands in the YAML: on a column that the model lacks or gives
    another kind of type, and on the model's name for the columns that the contract leaves out. A model whose columns
    are not all known, and a column whose type is not, are left alone.

    ## Bad

    ```yaml
    # dbt_project.yml
    name: farm
    # models/hens.yml
    models:
      - name: hens
        config: {contract: {enforced: true}}
        columns: [{name: hen_id, data_type: integer}]
    -- models/hens.sql
    select 1 as hen_id, 'red' as colour
    ```

    ## Good

    ```yaml
    # dbt_project.yml
    name: farm
    # models/hens.yml
    models:
      - name: hens
        config: {contract: {enforced: true}}
        columns: [{name: hen_id, data_type: integer}]
    -- models/hens.sql
    select 1 as hen_id
    ```
    """
    for contract in contracts(script.binder):
        name, columns = contract.table.name, contract.table.known_columns()
        listed = {claim.column.lower(): claim for claim in contract.columns}
        if columns.is_exact and (unlisted := [each for each in columns.names if each.lower() not in listed]):
            message = f"the contract of {name} leaves out {first_few(unlisted, 12)}"
            finding = _finding(script, contract, contract.entry, message, "list each column, with its data_type")
            yield replace(finding, details=tuple(sorted(map(str.lower, unlisted))))
        for key, claim in listed.items():
            if columns.has(key) is False:
                message = f"{name} has no column {claim.column}, which its contract lists"
                yield _finding(script, contract, claim, message, "select the column, or take it out of the contract")
            elif columns.has(key):
                yield from _other_type(script, contract, claim)


def _other_type(script: Script, contract: Contract, claim: Claim) -> Iterator[Finding]:
    listed, given = contract.types(script.binder, claim)
    if _KINDS.keys() >= {listed.kind, given.type.kind} and _KINDS[listed.kind] != _KINDS[given.type.kind]:
        message = f"{contract.table.name}.{claim.column} is {given.type}, and its contract says {listed}"
        finding = _finding(script, contract, claim, message, "cast the column, or correct its data_type")
        yield replace(finding, doubts=(*finding.doubts, *given.doubts))


def _finding(script: Script, contract: Contract, claim: Claim, message: str, advice: str) -> Finding:
    table = contract.table
    return Finding(
        script.locate(claim.start, claim.end),
        message,
        subject=f"{table.name.key} {claim.column.lower()}".strip(),
        help=advice,
        doubts=table.known_columns().doubts,
        related=(Related(table.location, f"{table.name} is defined"),),
    )
