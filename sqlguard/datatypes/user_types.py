"""Find what a declared type stands for: one of the server's, or an enum, domain or alias that the project makes."""

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.versions import loose_ddl
from sqlguard.datatypes.systems import system_of
from sqlguard.datatypes.values import SqlType, Typed, TypeKind
from sqlguard.model.ddl import AddMember, ColumnDefinition, CreateType, RenameType


def column_type(binder: Binder, column: ColumnDefinition) -> Typed:
    return _resolved(binder, system_of(binder.dialect.name).of_column(column))._replace(nullable=column.nullable)


def written_type(binder: Binder, text: str) -> Typed:
    return _resolved(binder, system_of(binder.dialect.name).parse(text))


def _resolved(binder: Binder, named: SqlType) -> Typed:
    if named.is_known or not named.name:
        return Typed(named)
    return binder.memo.ask(Typed(named), _user_type, binder, named)


def _user_type(binder: Binder, named: SqlType) -> Typed:
    """An enum is given every member that any script gives it, since too many only hides a finding."""
    if named.element:
        element = _resolved(binder, named.element)
        return element._replace(type=element.type.array)
    if binder.catalogue.index.is_loosened(named.name):
        return Typed(named)
    steps = _steps(binder.catalogue, binder.file, named.name)
    made = [each for _, each in steps if isinstance(each, CreateType)]
    loose = sorted({file.path for file, _ in steps if not file.has_authority and file is not binder.file})
    doubts = (loose_ddl(loose),) if loose else ()
    if made and all(each.members is not None for each in made):
        members = [member for each in made for member in each.members or ()]
        members += [each.member for _, each in steps if isinstance(each, AddMember)]
        return Typed(SqlType(named.name, TypeKind.ENUM, members=tuple(dict.fromkeys(members))), doubts=doubts)
    bases = {each.base for each in made}
    if len(bases) == 1 and (base := bases.pop()):
        found = column_type(binder, base)
        return Typed(found.type, doubts=(*doubts, *found.doubts))
    return Typed(named)


def _steps(catalogue: Catalogue, user: SqlFile, name: str) -> list[tuple[SqlFile, CreateType | AddMember]]:
    """Return the statements that make a type or add to it, under any name that it has had."""
    names, found = [name], []
    for wanted in names:
        paths = [*catalogue.index.other_makers(wanted), *catalogue.index.answer(("indexes", wanted))]
        for file in dict.fromkeys([user, *(catalogue.files[path] for path in paths)]):
            for each in file.facts.operations:
                if isinstance(each, CreateType | AddMember) and each.name.name.lower() == wanted:
                    found.append((file, each))
                elif isinstance(each, RenameType) and each.new_name.lower() == wanted:
                    names += {each.name.name.lower()}.difference(names)
    return found
