"""Find the SQL in a dbt project's YAML: hooks, and the relations of snapshots."""

from collections.abc import Iterator

import yaml

from sqlguard.model.dbt import HOOK_KEYS
from sqlguard.model.sqmake import Text
from sqlguard.reading.excerpt import Excerpt
from sqlguard.reading.hosts.sqmake import excerpt_of


def sql_in(text: str) -> Iterator[tuple[str, Excerpt]]:
    """Each hook, and each snapshot's relation after its name."""
    try:
        root = yaml.compose(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError:
        return

    def excerpt(node: yaml.Node) -> Excerpt:
        return excerpt_of(Text(node.value, node.start_mark.index, node.end_mark.index), text)

    for snapshot in map(_fields, _items(_fields(root).get("snapshots"))):
        name, relation = snapshot.get("name"), snapshot.get("relation")
        if isinstance(name, yaml.ScalarNode) and isinstance(relation, yaml.ScalarNode):
            yield name.value, excerpt(relation)
    pending, seen = [(root, False)], set()
    while pending:
        node, is_hook = pending.pop()
        if (id(node), is_hook) in seen:
            continue
        seen.add((id(node), is_hook))
        if isinstance(node, yaml.ScalarNode) and is_hook:
            yield "", excerpt(node)
        pending += [(item, is_hook) for item in _items(node)]
        for key, value in _fields(node).items():
            if key not in ("vars", "meta", "+meta"):
                pending.append((value, key == "sql" if is_hook else key.lstrip("+").replace("-", "_") in HOOK_KEYS))


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {key.value: value for key, value in pairs if isinstance(key, yaml.ScalarNode)}
