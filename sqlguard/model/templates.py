"""What a template may learn of its project. All that it asks is noted, since its facts depend on the answers."""

from collections.abc import Mapping
from typing import Any

from sqlguard.model.names import TableName
from sqlguard.model.record import Fact

# A topic and a key:
#   project           a dbt project's `Package`
#   node [NAME]       the settings that the YAML gives the file's model, or a snapshot in it
#   source SOURCE.X   the settings that place a source's table
#   macro PACKAGE.X   a macro's `Source`
#   var X             a list of the one value
#   file X            the `Source` that an include names, or False; `module` for an import, `script` for a client's
#   passes JSON       no answer: it tells that a script is included with these variables
#   inherited         the variables that all the scripts which include this one agree on
#   columns TABLE     all the column names of the table that has this `table_key`
#   stands TABLE      True if the config's `catalogue` lists it, and no script makes it
#   renders PATH...   no answer: it tells which lines of another file's macros were output
#   rendered          the lines of this file that others have output
Question = tuple[str, str]
# As the rule of a suppression: the line is checked in the files that output it.
IN_CALLERS = "(in callers)"
Answers = Mapping[Question, Any]


class Source(Fact, frozen=True):
    """Text from another file, and the line on which it starts there."""

    text: str
    path: str = ""
    line: int = 1


class Package(Fact, frozen=True):
    name: str = ""
    # For a namespace, the packages in which `adapter.dispatch` looks.
    search_order: dict[str, list[str]] = {}  # noqa: RUF012


class Library:
    def __init__(self, *answers: Answers) -> None:
        self._answers = answers
        self.asked: dict[Question, Any] = {}

    def ask(self, topic: str, key: str = "") -> Any:
        """None if there is no such thing, or it is not known."""
        question = topic, key
        if question not in self.asked:
            self.asked[question] = next((each[question] for each in self._answers if question in each), None)
        return self.asked[question]


def table_key(table: TableName) -> str:
    return "\0".join((table.name, table.schema, table.database, table.dbt))


def table_of(key: str) -> TableName:
    name, schema, database, dbt = key.split("\0")[-4:]
    return TableName(name, schema, database, dbt=dbt)  # type: ignore[arg-type]
