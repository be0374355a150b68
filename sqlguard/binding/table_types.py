"""Give a T-SQL variable or parameter the columns of its `CREATE TYPE ... AS TABLE`."""

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.places import is_same
from sqlguard.catalogue.tables import Table
from sqlguard.catalogue.versions import loose_ddl
from sqlguard.model.ddl import CreateType
from sqlguard.model.names import TableName


def declared_type(file: SqlFile, variable: TableName, statement: int) -> TableName | None:
    """Return the type that a variable was last declared with before a statement."""
    if not variable.name.startswith("@") or statement >= len(file.facts.statements):
        return None
    user = file.facts.statements[statement]
    declared = reversed(file.facts.routines[user.routine].declarations)
    own = (each.type for each in declared if each.name == variable.name.lower() and each.start < user.start)
    return None if user.is_fragment else next(own, None)


def of_table_type(catalogue: Catalogue, user: SqlFile, variable: TableName, name: TableName) -> Table | None:
    """A type has no ALTER, and is made again instead. Where its versions differ, a column may be that of any."""
    made = catalogue.memo.ask([], _versions, catalogue, name)
    if not made or not all(each.columns for _, each in made):
        return None
    file, last = made[-1]
    is_proven = any(maker is user or maker.has_authority for maker, _ in made)
    table = Table(variable, "table", file.locate(last.start, last.end))
    table.doubts = () if is_proven else (loose_ddl([maker.path for maker, _ in made]),)
    if all(each.columns == last.columns for _, each in made):
        table.columns = {column.name.lower(): column for column in last.columns}
    else:
        table.others = tuple(sorted({column.name.lower() for _, each in made for column in each.columns}))
    return table


def _versions(catalogue: Catalogue, name: TableName) -> list[tuple[SqlFile, CreateType]]:
    files = (catalogue.files[path] for path in catalogue.index.other_makers(name.name.lower()))
    made = ((file, each) for file in files for each in file.facts.operations)
    return [(file, each) for file, each in made if isinstance(each, CreateType) and is_same(name, each.name)]
