"""`--clean`: drop what builds made, under the same guards as a rebuild."""

from pathlib import Path

from sqlguard.model.report import relative_path
from sqlguard.pipeline.walks import post_order
from sqlguard.runner.backups import keep_if_only_counted
from sqlguard.runner.console import Console, Result
from sqlguard.runner.guard import Guard
from sqlguard.runner.plan import Plan
from sqlguard.runner.session import Found, Session
from sqlguard.runner.state import Artifact


def clean(plan: Plan, session: Session, console: Console) -> Result:
    """With no target, the work of removed scripts goes too. The records stay, so the next run finds it missing."""
    graph, history, state, folder = plan.graph, plan.history, plan.state, plan.graph.targets.folder
    ids = {step.id for step in plan.asked}
    ids |= {ran.id for ran in history.removed.values() if graph.targets.would_hold(ran.step)}
    declared = {table for step in graph.steps for table in step.written} - graph.built.keys()
    names = {each.name for each in state.every(Artifact) if ids & {*each.steps[:1]}} - declared

    def dependants(table: Found) -> list[Found]:
        own = filter(state.owns, session.dependants(table))
        return [each for each in own if each.name in graph.builders or each.name in names]

    tables = list(post_order(filter(state.owns, filter(None, map(session.find, sorted(names)))), dependants))
    guard, going = Guard(plan, session, []), {found.name for found in tables}
    if refused := [risk for found in tables if (risk := next(guard.dropping_risks(found, going), ""))]:
        return Result(refused=refused)
    paths = sorted(path for _, path in names if history.file(path).name in names and (folder / path).is_file())
    paths = [path for path in paths if not any(guard.file_risks(path))]
    if not plan.options.is_dry:
        session.execute(session.BEGIN)
        keep_if_only_counted(session, plan, tables, console)
        session.drop_all(tables)
        session.execute("COMMIT")
        for path in paths:
            (folder / path).unlink()
        history.note_files(paths)
    dropped = [*map(str, tables), *(f"file {relative_path(folder / path, Path.cwd())}" for path in paths)]
    for thing in dropped:
        console.tell(f"{'would drop' if plan.options.is_dry else 'dropped'} {thing}")
    if not dropped:
        console.say("Nothing to drop")
    return Result(dropped=dropped)
