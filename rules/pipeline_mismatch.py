from collections.abc import Iterator

from sqlguard.api import Finding, Related, Script, rule, suggestion


@rule("pipeline-mismatch")
def pipeline_mismatch(script: Script) -> Iterator[Finding]:
    """A `sqmake.yml` disagrees with its SQL: a `depends_on` is missing, or no SQL of a task makes an output.

    A task must depend, itself or through others, on the task that creates a table that it uses, on those
    that fill a table that it reads, and on one that adds a column that it names. A `depends_on`, include or SQL
    file that does not exist is a finding too, and so is a name that two tasks have.

    These are left alone: file outputs, a `depends_on` that the SQL does not need, and the outputs of a task
    with a shell command, a procedure call or SQL that was not analysed.

    ## Bad

    ```yaml
    # sqmake.yml
    tasks:
      - name: stops
        commands: [{type: sql, code: CREATE TABLE stop AS SELECT * FROM feed}]
      - name: busy
        commands: [{type: sql, code: CREATE TABLE busy AS SELECT * FROM stop}]
        outputs: [{table: busy}]
    ```

    ## Good

    ```yaml
    # sqmake.yml
    tasks:
      - name: stops
        commands: [{type: sql, code: CREATE TABLE stop AS SELECT * FROM feed}]
      - name: busy
        commands: [{type: sql, code: CREATE TABLE busy AS SELECT * FROM stop}]
        outputs: [{table: busy}]
        depends_on: stops
    ```
    """
    if not (mismatches := script.mismatches):
        return
    for location, fault in mismatches.faults():
        yield Finding(location, fault, fault.partition(" (")[0], "correct the name")
    for each in mismatches.undeclared():
        name = f"{each.table}.{each.column}" if each.column else str(each.table)
        yield Finding(
            each.location,
            f"task {each.task} uses {name}, which task {each.maker} makes, but does not depend on it",
            f"{each.task} after {each.maker}",
            f"add {each.maker} to its `depends_on`",
            related=(Related(each.used, "used"), Related(each.made, "made")),
        )
    for output in mismatches.unmade():
        yield Finding(
            output.location,
            f"no SQL of task {output.task} makes its output {output.output}",
            f"{output.task} makes {output.output.lower()}",
            f"correct the output or the SQL{suggestion(output.output, output.made)}",
        )
