"""Give each script its place in a schema source."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache as once
from functools import partial

from msgspec import msgpack
from msgspec.structs import replace

from sqlguard.config.settings import Config
from sqlguard.errors import PluginError, UsageError
from sqlguard.files.cache import Cache, digest
from sqlguard.model.dbt import DbtFolder
from sqlguard.model.dialects import DIALECTS
from sqlguard.model.facts import Settings
from sqlguard.model.globs import path_matches
from sqlguard.model.sources import SQL_ALONE, Checkout, Layout, Member, Members, SchemaSource

_TRUSTED = Member(SchemaSource("ddl", ""))


def add_sources(
    files: dict[str, Settings],
    paths: Sequence[str],
    config: Config,
    read: Callable[[str], bytes | None],
    layouts: Iterable[Layout],
    model_folders: Sequence[DbtFolder] = (),
    cache: Cache | None = None,
) -> list[str]:
    """Complete the settings of `files`, and return the migrations whose steps are not read.

    The first claim to a script places it, and a later one may vouch for it.
    """
    exclude, trusted = config.settings.exclude, config.settings.trusted_ddl
    checkout = Checkout(paths, {path: settings.host for path, settings in files.items()}, read)
    if exclude:
        checkout = replace(checkout, read=lambda path: None if path_matches(path, exclude) else read(path))
    if cache:
        checkout = replace(checkout, kept=partial(_kept, cache))
    claims = [*_models(files, model_folders), *(claim for layout in layouts for claim in _claims(layout, checkout))]
    claims += [(path, _TRUSTED) for path in files if path_matches(path, trusted)] if trusted else []
    for path, claim in claims:
        if settings := files.get(path):
            member, source = settings.member or claim, claim.source
            if source.has_authority and not member.source.has_authority:
                member = replace(member, source=replace(member.source, has_authority=True))
            is_told = source.dialect in DIALECTS and not settings.dialect
            files[path] = replace(settings, member=member, dialect=source.dialect if is_told else settings.dialect)
    firsts = dict(reversed(claims))
    return [
        path
        for path, claim in firsts.items()
        if claim.source.unread
        and not claim.undoes
        and claim.steps is None
        and checkout.scripts.get(path) not in SQL_ALONE
    ]


def _kept(cache: Cache, checkout: Checkout, files: list[str], reader: Callable[[Checkout], Members]) -> Members:
    """The first memo lists what the reader read, which may be more than `files`."""
    asked: dict[str, bytes | None] = {}

    def read(path: str) -> bytes | None:
        return asked[path] if path in asked else asked.setdefault(path, checkout.read(path))

    answer = once(lambda: reader(replace(checkout, read=read)))
    key = digest(ascii((files, checkout.scripts)).encode(), msgpack.encode(list(map(read, files))))
    paths = cache.memo(key, list[str], lambda: (answer(), [*asked])[1])
    return cache.memo(digest(key.encode(), msgpack.encode(list(map(read, paths)))), Members, answer)


def _claims(layout: Layout, checkout: Checkout) -> list[tuple[str, Member]]:
    try:
        return list(layout.members(checkout))
    except UsageError:
        raise
    except Exception as error:
        raise PluginError(f"the reader of '{layout.name}' sources crashed: {type(error).__name__}: {error}") from error


def _models(files: Mapping[str, Settings], folders: Sequence[DbtFolder]) -> Iterator[tuple[str, Member]]:
    """A model is built from its own text. `folders` has the innermost first."""
    for path, settings in files.items() if folders else ():
        folder = next((each for each in folders if path.startswith(each.path)), None)
        is_model = settings.dbt in ("model", "dataform") or (folder and path.startswith(f"{folder.path}models/"))
        if folder and (is_model or settings.dbt):
            yield path, Member(SchemaSource("models", folder.path, has_authority=bool(is_model)))
