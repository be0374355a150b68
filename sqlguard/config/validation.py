"""Check a config's keys and values against the settings and the rules' options."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from sqlguard.config.settings import CommonRuleOptions, ConfiguredKey, FileSettings
from sqlguard.errors import suggestion
from sqlguard.model.dialects import DIALECT_ALIASES, DIALECTS
from sqlguard.model.names import parse_name, split_name
from sqlguard.model.rule import Rule

_KEY_END = r"\s*([^()]+?)\s*\(([^()]+)\)\s*"


class Problems:
    """Collects every fault, so that one run names them all."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def convert(self, value: object, wanted: Any, where: str, default: Any = None) -> Any:
        try:
            return msgspec.convert(value, wanted)
        except msgspec.ValidationError as error:
            self.found.append(_explain(str(error), wanted, where))
            return default

    def table(self, given: object, types: Mapping[str, Any], where: str) -> dict[str, Any]:
        """The valid entries of a table, by their Python names."""
        converted = {}
        for key, value in self.convert(given, dict[str, Any], where.rstrip("."), {}).items():
            if key not in types:
                self.found.append(f"unknown key '{where}{key}'{suggestion(key, types)}")
            elif (checked := self.convert(value, types[key], where + key)) is not None:
                converted[key.replace("-", "_")] = checked
        return converted

    def dialect(self, name: str) -> str:
        known = DIALECT_ALIASES.get(name.lower(), name.lower())
        if known and known not in DIALECTS:
            self.found.append(f"unknown dialect '{name}'{suggestion(name, [*DIALECTS, *DIALECT_ALIASES])}")
        return known

    def encoding(self, name: str) -> None:
        try:
            "".encode(name or "ascii")
        except LookupError, ValueError:
            self.found.append(f"unknown encoding '{name}'; give a name such as 'cp1251' or 'shift_jis'")

    def rule_names(self, names: list[str], rules: Mapping[str, Rule]) -> None:
        self.found += [f"unknown rule '{name}'{suggestion(name, rules)}" for name in names if name not in rules]

    def foreign_key(self, text: str) -> ConfiguredKey | None:
        if match := re.fullmatch(f"{_KEY_END}->{_KEY_END}", text):
            child, parent = (tuple(split_name(name)[-1] for name in match[at].split(",")) for at in (2, 4))
            if len(child) == len(parent):
                return parse_name(match[1]), child, parse_name(match[3]), parent
        self.found.append(f"foreign key '{text}' must read 'child(a, b) -> parent(a, b)'")
        return None


def field_types(struct: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(struct)}


def _explain(message: str, wanted: Any, where: str) -> str:
    message, _, path = message.partition(" - at `$")
    where += path.rstrip("`")
    if unknown := re.match(r"Object contains unknown field `(.*)`", message):
        return f"unknown key '{where}.{unknown[1]}'{suggestion(unknown[1], _words(wanted, 'properties'))}"
    if wrong := re.match(r"Invalid enum value '?(.*?)'?$", message):
        return f"unknown value '{wrong[1]}' for '{where}'{suggestion(wrong[1], _words(wanted, 'enum'))}"
    if where.endswith("server-version"):
        return f'\'{where}\' must be a version in quotes, such as "16" or "8.0.36"'
    return f"'{where}': {message[0].lower()}{message[1:]}".replace("`", "'").replace(" | null", "")


def _words(wanted: Any, kind: str) -> set[str]:
    def walk(node: object) -> Iterator[str]:
        for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
            yield from map(str, value) if key == kind else ()
            yield from walk(value)

    return set(walk(msgspec.json.schema(wanted)))


def json_schema(rules: Mapping[str, Rule]) -> dict[str, Any]:
    """A JSON Schema for `sqlguard.toml`."""
    sections = []
    for name, rule in sorted(rules.items()):
        fields = [(key.replace("-", "_"), kind, rule.defaults[key]) for key, kind in rule.option_types.items()]
        section = msgspec.defstruct(name, fields, bases=(CommonRuleOptions,), namespace={"__doc__": rule.summary})
        sections.append((name.replace("-", "_"), section, msgspec.UNSET))
    all_rules = msgspec.defstruct("Rules", sections, rename="kebab", forbid_unknown_fields=True)
    whole = msgspec.defstruct("sqlguard", [("rules", all_rules, msgspec.UNSET)], bases=(FileSettings,))
    schema = msgspec.json.schema(whole)
    for name in ("sqlguard", "Override"):
        schema["$defs"][name]["properties"]["dialect"] = {"enum": sorted([*DIALECTS, *DIALECT_ALIASES])}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
