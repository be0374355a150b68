"""Compare what sqlguard finds in a dbt project with what it finds in the SQL that dbt compiled from it."""

import json
from collections import defaultdict

from support import BIN, run


def disagreements(project, scratch, dialect="duckdb"):
    """For each model that dbt compiled, what differs. `scratch` is an empty folder for the compiled SQL."""
    manifest = json.loads((project / "target/manifest.json").read_text(encoding="utf-8"))
    own = [node for node in manifest["nodes"].values() if node["package_name"] == manifest["metadata"]["project_name"]]
    models = [node for node in own if node["resource_type"] in ("model", "snapshot") and node.get("compiled_code")]
    ephemeral = {node["name"]: node["original_file_path"] for node in models if not node["relation_name"]}
    stored = {node["original_file_path"]: node for node in models if node["relation_name"]}
    for path, node in stored.items():
        (scratch / path).parent.mkdir(parents=True, exist_ok=True)
        (scratch / path).write_text(f"create table {node['relation_name']} as {node['compiled_code']}", "utf-8")
    for node in (node for node in own if node["resource_type"] == "seed"):
        header = (project / node["original_file_path"]).read_text("utf-8").partition("\n")[0]
        columns = ", ".join(f"{name} text" for name in header.split(","))
        (scratch / f"{node['name']}.sql").write_text(f"create table {node['relation_name']} ({columns})", "utf-8")
    database = next(iter(stored.values()))["database"]
    ours, theirs = _Found(project, dialect, "", ephemeral), _Found(scratch, dialect, database, {})
    return {
        path: [
            (part, *pair)
            for part in ("reads", "outputs")
            if _differ(*(pair := (ours.of(part, path), theirs.of(part, path))))
        ]
        for path in stored
    }


def _differ(ours, theirs):
    return ours != theirs or not theirs


class _Found:
    """Names lose dbt's database and target schema. An ephemeral model is seen through, as dbt pastes it in."""

    def __init__(self, folder, dialect, database, ephemeral):
        self._database, self._ephemeral = database, ephemeral
        self._reads, self._outputs = defaultdict(set), defaultdict(dict)
        options = ["--no-cache", "--dialect", dialect, "--format", "json"]
        for row in run([BIN / "sqlguard", "mine", *options], folder, check=True).json["tables"]:
            if row["role"] == "reads":
                self._reads[row["script_name"]].add(self._name(row["table"]))
        for row in run([BIN / "sqlguard", "columns", ".", "--show", "outputs", *options], folder).json["outputs"]:
            if row["target"]:
                column = self._name(f"{row['target']}.{row['name']}")
                self._outputs[row["script_name"]].setdefault(column, set()).update(map(self._name, row["sources"]))

    def _name(self, name):
        return (
            name.lower()
            .removeprefix(f"{self._database}.")
            .removeprefix("dev.")
            .removeprefix("dev_")
            .replace("<target>_", "")
        )

    def of(self, part, path):
        if part == "reads":
            inner = [self.of(part, self._ephemeral[name]) for name in self._reads[path] & self._ephemeral.keys()]
            # Only a later run of an incremental model reads its own table.
            own = {column.rpartition(".")[0] for column in self._outputs[path]}
            return (self._reads[path] - self._ephemeral.keys() - own).union(*inner)
        return [(column, self._behind(sources)) for column, sources in self._outputs[path].items()]

    def _behind(self, sources):
        found = set()
        for source in sources:
            path = self._ephemeral.get(source.partition(".")[0])
            found |= self._behind(self._outputs[path].get(source, ())) if path else {source}
        return found
