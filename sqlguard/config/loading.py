"""Build a Config from its file and the command line."""

from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.config.settings import PROTECTING_RULE, ActiveRule, CommonRuleOptions, Config, FailOn, FileSettings
from sqlguard.config.validation import Problems, field_types
from sqlguard.errors import UsageError
from sqlguard.model.report import relative_path
from sqlguard.model.rule import Rule


class Request(Struct, frozen=True):
    """What the caller asks for. It outranks the config file."""

    paths: tuple[Path, ...] = ()
    config: Path | None = None
    dialect: str = ""
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    fail_on: FailOn | None = None
    baseline: bool = True
    since: str = ""
    tracked: bool = False
    # Also report what the staged change causes in files that were not asked for.
    staged: bool = False
    # The caller has chosen among the staged scripts, and names those that it wants checked.
    only_named: bool = False
    cache: bool = True
    # 0 for as many as there are cores.
    jobs: int = 0
    # Files to read as a `sqmake.yml`, whatever they are called.
    makefiles: tuple[Path, ...] = ()
    # Off for a caller that wants only the files which a database client can run.
    embedded: bool = True


def build_config(
    root: Path, file: Path | None, table: dict[str, Any], text: str, rules: Mapping[str, Rule], request: Request
) -> Config:
    problems = Problems()
    given = problems.table(table, {**field_types(FileSettings), "rules": dict[str, Any]}, "")
    sections = given.pop("rules", {})
    settings = FileSettings(**given)
    catalogue = tuple(relative_path(root / entry.replace("\\", "/"), root) for entry in settings.catalogue)
    settings = replace(
        settings,
        catalogue=catalogue,
        # What it lists is known, and not checked.
        exclude=(*settings.exclude, *(f"./{entry}" for entry in catalogue)),
        dialect=problems.dialect(settings.dialect),
        overrides=tuple(replace(o, dialect=problems.dialect(o.dialect)) for o in settings.overrides),
        extensions=tuple("." + extension.lower().lstrip("*.") for extension in settings.extensions),
        embedded=request.embedded and settings.embedded,
        fail_on=request.fail_on or settings.fail_on,
    )
    for encoding in (settings.encoding, *(override.encoding for override in settings.overrides)):
        problems.encoding(encoding)
    problems.rule_names([*sections, *settings.suppressions.forbid], rules)
    keys = {entry: key for entry in settings.foreign_keys if (key := problems.foreign_key(entry))}
    active = [_activate(rule, sections.get(name), request, problems) for name, rule in sorted(rules.items())]
    if problems.found:
        raise UsageError(f"{file}: {'; '.join(problems.found)}")
    settings = replace(settings, dialect=problems.dialect(request.dialect) or settings.dialect)
    problems.rule_names([*request.select, *request.ignore], rules)
    if problems.found:
        raise UsageError("; ".join(problems.found))
    off = tuple(name for name, rule in rules.items() if not rule.on_by_default)
    return Config(root, file, text, settings, tuple(filter(None, active)), tuple(sorted(rules)), keys, off)


def only_known_rules(table: dict[str, Any], rules: Container[str]) -> dict[str, Any]:
    """A config's table, less what it says of other rules."""
    table = dict(table)
    if isinstance(sections := table.get("rules"), dict):
        table["rules"] = {name: section for name, section in sections.items() if name in rules}
    if isinstance(policy := table.get("suppressions"), dict) and isinstance(policy.get("forbid"), list):
        table["suppressions"] = {**policy, "forbid": [name for name in policy["forbid"] if str(name) in rules]}
    return table


def _activate(rule: Rule, section: object, request: Request, problems: Problems) -> ActiveRule | None:
    options = {}
    if section not in (None, {}):
        options = problems.table(section, field_types(CommonRuleOptions) | rule.option_types, f"rules.{rule.name}.")
    severity, include, exclude = (options.pop("severity", None), options.pop("include", ()), options.pop("exclude", ()))
    if rule.name == PROTECTING_RULE and request.protect:
        options["tables"] = (*options.get("tables", ()), *request.protect)
    is_on = severity != "off" and (rule.on_by_default or section is not None)
    is_chosen = rule.name in request.select if request.select else is_on
    if not is_chosen or rule.name in request.ignore:
        return None
    return ActiveRule(rule, None if severity == "off" else severity, include, exclude, options)
