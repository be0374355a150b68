"""Build a project from strings, with no files and no cache."""

from collections.abc import Mapping

from sqlguard.analyses.summarise import summarise
from sqlguard.config.settings import Config
from sqlguard.files.makefiles import find_makefiles
from sqlguard.model.facts import Settings
from sqlguard.model.sqmake import makefiles_among
from sqlguard.project.project import Project


def project_of(texts: Mapping[str, str], config: Config) -> Project:
    """`texts` holds each script's SQL by its path."""
    # Not imported above, since a cached run on files needs no parser.
    from sqlguard.mining.miner import mine

    data = {path: text.encode(errors="replace") for path, text in sorted(texts.items())}
    makefiles, settings = find_makefiles(makefiles_among(data), config, data.get)
    facts = {path: mine(data[path], settings.get(path, Settings(config.dialect_for(path)))) for path in data}
    return Project(config, {path: summarise(each) for path, each in facts.items()}, facts.__getitem__, (), makefiles)
