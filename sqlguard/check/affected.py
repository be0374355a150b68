"""Find the scripts whose findings may differ between two states of a project, from their recorded inputs alone."""

import os
import zlib
from array import array
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import zip_longest

from msgspec import Struct, msgpack

from sqlguard.catalogue.dbt import NODE, NODES, Dbt
from sqlguard.catalogue.inverted_index import Versions
from sqlguard.catalogue.memo import EVERYTHING, TODAY, Input
from sqlguard.catalogue.placement import Placement
from sqlguard.catalogue.topics import TOPICS
from sqlguard.check.linting import batches, lint
from sqlguard.check.reuse import Reuse
from sqlguard.check.runs import reuse_in
from sqlguard.model.dbt import stem_of
from sqlguard.model.runtime import process_count
from sqlguard.model.summary import Summary, unpacked
from sqlguard.workspace import Snapshot, Workspace


class _Record(Struct, array_like=True):
    """What every script's check asked, in one state of the project. Its lists are in the order of `paths`."""

    day: date
    # Parted by NUL.
    paths: bytes
    contents: list[str]
    # Arrays of hashes. Two inputs that share one only cost a needless look at a script.
    inputs: list[bytes]


def affected(workspace: Workspace, now: Snapshot, earlier: Workspace, then: Snapshot) -> set[str]:
    """Return today's scripts, less those that asked nothing to which the earlier project has another answer."""
    reuse, keys = reuse_in(workspace, now), now.store.keys
    is_pure = all(active.rule.pure for active in workspace.config.rules)
    if not is_pure or reuse.settings != reuse_in(earlier, then).settings:
        return set(keys)
    versions = {path: then.store.summaries.get(path) for path, _ in keys.items() ^ then.store.keys.items()}
    changed = _changed_by(versions, now)
    if not changed:
        return set()
    inputs, since_record = _recorded(workspace, now, reuse)
    if unknown := [path for path in keys if path not in inputs]:
        (batch,) = batches(workspace.config)
        lint(now.project, unknown, workspace.plugins, batch, process_count(workspace.request.jobs), reuse)
        inputs |= {path: _hashes(reuse.inputs_behind(path)).tobytes() for path in unknown}
        paths = os.fsencode("\0".join(keys))
        record = _Record(now.project.today, paths, list(keys.values()), [inputs[path] for path in keys])
        workspace.cache.store_last("inputs", msgpack.encode(record), reuse.settings)
    # The record is most often of the earlier state, so that the other scripts have been cleared already.
    return _asking({path: inputs[path] for path in unknown} if changed <= since_record else inputs, changed)


def _recorded(workspace: Workspace, now: Snapshot, reuse: Reuse) -> tuple[dict[str, bytes], set[Input]]:
    """Return the inputs of the scripts that asked nothing which has changed since the record, and those changes."""
    stored = workspace.cache.last("inputs", reuse.settings)
    record = msgpack.decode(stored, type=_Record) if stored else None
    paths = unpacked(os.fsdecode(record.paths)) if record else []
    if not record or (versions := now.store.versions(dict(zip(paths, record.contents, strict=True)))) is None:
        return {}, set()
    changed = _changed_by(versions, now) | (set() if record.day == now.project.today else {TODAY, EVERYTHING})
    inputs = dict(zip(paths, record.inputs, strict=True))
    for path in _asking(inputs, changed):
        del inputs[path]
    return inputs, changed


def _changed_by(versions: Versions, now: Snapshot) -> set[Input]:
    """Return the inputs that may differ in a project where some files are otherwise."""
    catalogue, summaries = now.project.catalogue, now.store.summaries
    changed = catalogue.index.changed_by(versions)
    if not catalogue.dbt.folders or all(_config(summaries.get(p)) == _config(each) for p, each in versions.items()):
        return changed
    # A model's config places its name in every file.
    earlier = {path: summary for path, summary in {**summaries, **versions}.items() if summary}
    here, there = catalogue.dbt, Dbt(earlier, catalogue.dbt.folders)
    changed |= {NODES, *((NODE, node) for node in (*map(stem_of, versions), *here.disabled ^ there.disabled))}
    placements = catalogue.placement, Placement(catalogue.config, there)
    for path, summary in earlier.items():
        if here.places_in(path, summary) != there.places_in(path, summary):
            changed.add(("file", path))
            for topic, entries_of in TOPICS.items():
                pairs = zip_longest(*(entries_of(placement, path, summary) for placement in placements))
                changed |= {(topic, entry[0]) for new, old in pairs if new != old for entry in (new, old) if entry}
    return changed


def _config(summary: Summary | None) -> object:
    return summary and summary.model_config


def _asking(inputs: Mapping[str, bytes], changed: Iterable[Input]) -> set[str]:
    hashes = set(_hashes(changed))
    return {path for path, own in inputs.items() if not hashes.isdisjoint(array("I", own))}


def _hashes(inputs: Iterable[Input]) -> array[int]:
    return array("I", [zlib.crc32(f"{topic}\0{key}".encode(errors="surrogatepass")) for topic, key in inputs])
