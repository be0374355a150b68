"""Build a project from strings, with no files and no cache."""

from collections.abc import Iterable, Mapping

from sqlguard.analyses.summarise import summarise
from sqlguard.config.settings import Config
from sqlguard.files.makefiles import find_makefiles
from sqlguard.files.sources import add_sources
from sqlguard.model.facts import Settings
from sqlguard.model.sources import Layout
from sqlguard.model.sqmake import makefiles_among
from sqlguard.project.project import Project


def project_of(texts: Mapping[str, str], config: Config, layouts: Iterable[Layout] = ()) -> Project:
    """`texts` holds each script's SQL by its path."""
    # Not imported above, since a cached run on files needs no parser.
    from sqlguard.mining.miner import mine

    data = {path: text.encode(errors="replace") for path, text in sorted(texts.items())}
    makefiles, settings = find_makefiles(makefiles_among(data), config, data.get)
    files = {path: settings.get(path, Settings(config.dialect_for(path))) for path in data}
    add_sources(files, list(data), config, data.get, layouts)
    facts = {path: mine(data[path], files[path]) for path in data}
    summaries = {path: summarise(each, files[path]) for path, each in facts.items()}
    return Project(config, summaries, facts.__getitem__, (), makefiles)
