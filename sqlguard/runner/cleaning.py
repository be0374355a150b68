"""`--clean`: drop what builds made, under the same guards as a rebuild. A change is never undone."""

from __future__ import annotations

from pathlib import Path

from sqlguard.model.report import relative_path
from sqlguard.pipeline.walks import post_order
from sqlguard.runner.console import Console
from sqlguard.runner.effects import Action
from sqlguard.runner.files import writing
from sqlguard.runner.guard import Guard, refusal
from sqlguard.runner.plan import Plan
from sqlguard.runner.results import Result
from sqlguard.runner.session import Name, Session
from sqlguard.runner.state import Made
from sqlguard.runner.undoing import keep_copy


def clean(plan: Plan, session: Session, allowed: tuple[str, ...], is_dry: bool, console: Console) -> Result:
    """With no target, the work of removed scripts goes too."""
    graph, history, state = plan.graph, plan.history, plan.state
    ids = {history.ids[step] for step in graph.asked if step not in plan.roles.changes}
    ids |= {
        ran.id
        for ran in history.others
        if ran.id in history.removed and not ran.is_change and graph.scope.would_hold(ran.step)
    }
    kept = {
        table
        for table, users in graph.users.items()
        if table not in plan.roles.built and any(Action.KEEP in each for each in users.values())
    }
    made = [each for each in state.every(Made) if each.steps and each.steps[0] in ids and each.name not in kept]

    def is_own(table: Name) -> bool:
        return bool((found := session.find(table)) and state.owns(found))

    def dependants(table: Name) -> list[Name]:
        every = session.dependants(found) if (found := session.find(table)) else []
        return [each for each in every if (each in plan.roles.built or each in named) and is_own(each)]

    named = [each.name for each in made if each.stamp and is_own(each.name)]
    tables = list(filter(None, map(session.find, post_order(named, dependants))))
    plan.reasons = {}
    guard = Guard(plan, allowed, {found.name for found in tables})
    if refused := [refusal(*risk) for found in tables for risk in guard.risks(session, found, True, set(), found.name)]:
        return Result(refused=refused)
    paths = [each.name.name for each in made if each.name == plan.written.made(each.name.name).name]
    files = {
        path: graph.scope.folder / path
        for path in paths
        if (graph.scope.folder / path).is_file() and not plan.written.risk(path)
    }
    if not is_dry and made:
        session.begin()
        for found in tables:
            if not found.name.matches(allowed):
                keep_copy(session, found, state.made(found.name), console)
            session.drop(found)
        state.save(
            session,
            plan.news,
            [
                *(Made(found.name) for found in tables),
                *(each for each in made if not each.stamp and each.name.name not in paths),
            ],
        )
        for path, file in files.items():
            with writing(file):
                file.unlink()
            plan.written.note(path)
    return Result(dropped=[*map(str, tables), *(f"file {relative_path(file, Path.cwd())}" for file in files.values())])
