"""The open files, each in the project that it belongs to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types as lsp
from pygls.uris import from_fs_path, to_fs_path

from sqlguard.config.files import config_in, root_without_config
from sqlguard.editor.lines import Lines
from sqlguard.editor.session import Loading, Session
from sqlguard.errors import UsageError
from sqlguard.model.findings import Finding, Location

_UNTITLED = "untitled:"


@dataclass(eq=False)
class Document:
    uri: str
    # As the editor spells it, which may be through a link.
    file: Path
    session: Session
    path: str
    lines: Lines
    version: int
    findings: list[Finding] = field(default_factory=list)
    # The session's revision and the diagnostics, when it was last checked. None since an edit.
    checked: tuple[int, list[lsp.Diagnostic]] | None = None


class Documents:
    """`folders` are those that the editor has open, and `is_trusted` speaks of them alone."""

    def __init__(self, folders: list[Path], is_trusted: bool, encoding: str, loading: Loading) -> None:
        self.folders, self._is_trusted, self._encoding, self._loading = folders, is_trusted, encoding, loading
        self.open: dict[str, Document] = {}
        self.sessions: dict[tuple[Path, bool, bool], Session] = {}

    def add(self, item: lsp.TextDocumentItem) -> None:
        """A file that has no name yet is taken to lie in the first folder. Old versions and the like are left out."""
        self.remove(item.uri)
        if item.uri.startswith(_UNTITLED) and self.folders:
            file = self.folders[0] / f"{item.uri.removeprefix(_UNTITLED).rpartition('/')[2]}.sql"
        elif path := to_fs_path(item.uri):
            file = Path(path)
        else:
            return
        self.open[item.uri] = Document(item.uri, file, *self._home(file), Lines(""), item.version)
        self.change(item.uri, item.text, item.version)

    def change(self, uri: str, text: str, version: int) -> None:
        if document := self.open.pop(uri, None):
            # The last to be edited comes last.
            self.open[uri] = document
            document.lines, document.version, document.checked = Lines(text, self._encoding), version, None
            document.session.edit(document.path, text.encode(errors="replace"))

    def remove(self, uri: str) -> None:
        if document := self.open.pop(uri, None):
            self._leave(document)

    def rehome(self) -> None:
        """A config that comes or goes moves files from one project to another."""
        for document in self.open.values():
            session, path = self._home(document.file)
            if (session, path) != (document.session, document.path):
                session.edit(path, document.session.buffers[document.path])
                self._leave(document)
                document.session, document.path, document.checked = session, path, None
        # The last project is kept though its files are closed, since the next file is most likely in it too.
        idle = [key for key, session in self.sessions.items() if not session.buffers]
        for key in idle if self.open else idle[:-1]:
            self.sessions.pop(key).close()

    def locator(self, document: Document) -> Callable[[Location], lsp.Location]:
        """Converts places in any file of a document's project."""
        session = document.session
        known = {each.path: (each.uri, each.lines) for each in self.open.values() if each.session is session}
        spelled = document.file.as_posix()
        root = Path(spelled.removesuffix(document.path)) if spelled.endswith(f"/{document.path}") else session.root

        def locate(location: Location) -> lsp.Location:
            path = location.path
            if path not in known:
                file = (session.root / path).resolve() if path.startswith("../") else root / path
                known[path] = from_fs_path(str(file)) or "", Lines(session.text(path), self._encoding)
            return lsp.Location(known[path][0], known[path][1].range(location))

        return locate

    def _leave(self, document: Document) -> None:
        twins = (each for each in self.open.values() if each is not document and each.session is document.session)
        if all(each.path != document.path for each in twins):
            document.session.edit(document.path, None)

    def _home(self, file: Path) -> tuple[Session, str]:
        """A stray file's folder may be a home or a drive, so nothing below it is read."""
        folder = file.parent.resolve()
        opened = [each.resolve() for each in self.folders]
        root = next(filter(_has_config, (folder, *folder.parents)), None) or root_without_config(folder)
        root = root or next(filter(folder.is_relative_to, opened), None)
        is_trusted = self._is_trusted and any(map((root or folder).is_relative_to, opened))
        key = root or folder, is_trusted, root is not None
        if key not in self.sessions:
            self.sessions[key] = Session(*key, self._loading)
        return self.sessions[key], (folder / file.name).relative_to(key[0]).as_posix()


def _has_config(folder: Path) -> bool:
    """A broken one counts. Its session says what is wrong with it."""
    try:
        return config_in(folder) is not None
    except UsageError, OSError:
        return True
