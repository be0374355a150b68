"""The thread that does all analysis: the editor's messages in order, then whatever checks they call for."""

import gc
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from lsprotocol import types as lsp

from sqlguard.editor.client import Client, diagnostic, fault_diagnostic
from sqlguard.editor.documents import Document, Documents
from sqlguard.editor.session import Session
from sqlguard.files.store import Progress

# A gap this long between messages is a pause in the typing.
_PAUSE_SECONDS = 0.15
_CHECKS_WITHOUT_PAUSE = 50
# The disk is looked at this often, or less where that would take more than this part of the time.
_SCAN_SECONDS = 0.5
_SCAN_SHARE = 0.04
# The parser needs as deep a stack as a main thread has.
_STACK_BYTES = 64 * 2**20


class Checker:
    """Only `tell`, `ask` and `loading_since` are for other threads."""

    def __init__(self, client: Client, folders: list[Path], is_trusted: bool, encoding: str) -> None:
        self._client = client
        self.documents = Documents(folders, is_trusted, encoding, self._loading)
        self.loading_since: float | None = None
        self._jobs: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._checks_since_tidying = 0
        self._has_loaded = False
        self._scan_at = 0.0
        threading.stack_size(_STACK_BYTES)
        threading.Thread(target=self._run, name="checker", daemon=True).start()
        threading.stack_size(0)

    def tell(self, job: Callable[[], object]) -> None:
        self._jobs.put(job)

    def ask[Answer](self, question: Callable[[], Answer]) -> Future[Answer]:
        future: Future[Answer] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(question())
                except Exception as error:
                    future.set_exception(error)

        self.tell(job)
        return future

    def close(self, uri: str) -> None:
        self.documents.remove(uri)
        self._client.publish(uri, None, [])

    def scan_soon(self) -> None:
        self._scan_at = 0.0

    def catch_up(self) -> None:
        """Follow the disk now, and bring every open file's diagnostics up to date."""
        self.documents.rehome()
        for session in self.documents.sessions.values():
            session.scan(lambda: True)
            session.update()
            session.settle()
        while document := self._next_stale():
            self.check(document)

    def check(self, document: Document) -> None:
        """Publish a file's diagnostics, unless the editor has them already."""
        session = document.session
        session.update()
        if document.checked and document.checked[0] == session.revision:
            return
        shown = self._diagnostics(document)
        if not document.checked or document.checked[1] != shown:
            self._client.publish(document.uri, document.version, shown)
        document.checked = session.revision, shown
        self._checks_since_tidying += 1

    def _diagnostics(self, document: Document) -> list[lsp.Diagnostic]:
        session, document.findings = document.session, []
        if session.fault:
            return [fault_diagnostic(session.fault)]
        self._announce(session)
        try:
            document.findings = session.findings(document.path)
            locate = self.documents.locator(document)
            return [diagnostic(each, locate) for each in document.findings]
        except Exception as fault:
            return [fault_diagnostic(fault)]

    def _announce(self, session: Session) -> None:
        if skipped := session.workspace.skipped_plugins:
            self._client.warn_once(
                f"sqlguard did not load {', '.join(skipped)}, since the editor does not say that {session.root} is "
                "trusted. Their rules are not checked."
            )
        for notice in session.workspace.notices:
            self._client.warn_once(f"sqlguard: {notice}")

    def _run(self) -> None:
        # It would otherwise count as part of the first load.
        import sqlguard.mining.miner  # noqa: F401

        while True:
            try:
                self._step()
            except Exception:
                traceback.print_exc()
                self._scan_at = time.monotonic() + _SCAN_SECONDS

    def _step(self) -> None:
        """Messages come first, so that a run of keystrokes costs one check."""
        if self._checks_since_tidying >= _CHECKS_WITHOUT_PAUSE:
            self._tidy()
        if self._jobs.empty() and (document := self._next_stale()):
            self.check(document)
            return
        is_due = self._checks_since_tidying or self._scan_at < time.monotonic() + _PAUSE_SECONDS
        try:
            job = self._jobs.get(timeout=_PAUSE_SECONDS if is_due else self._scan_at - time.monotonic())
        except Empty:
            job = self._tidy if self._checks_since_tidying else self._scan
        job()

    def _next_stale(self) -> Document | None:
        """Edited files first, the latest of them before the others."""
        documents = list(reversed(self.documents.open.values()))
        edited = next((each for each in documents if not each.checked), None)
        return edited or next(filter(_is_behind, documents), None)

    def _tidy(self) -> None:
        self._checks_since_tidying = 0
        for session in self.documents.sessions.values():
            session.settle()
        # What a load made is set aside, so that later searches for cycles take no time.
        if self._has_loaded:
            gc.unfreeze()
        gc.collect()
        if self._has_loaded:
            gc.freeze()
        self._has_loaded = False

    def _scan(self) -> None:
        started = time.monotonic()
        self.documents.rehome()
        sessions = self.documents.sessions.values()
        if all(session.scan(self._jobs.empty) for session in sessions):
            for session in sessions:
                if session.fault:
                    session.update()
            self._scan_at = time.monotonic() + max(_SCAN_SECONDS, (time.monotonic() - started) / _SCAN_SHARE)

    @contextmanager
    def _loading(self) -> Iterator[Progress]:
        self.loading_since, self._has_loaded = time.monotonic(), True
        try:
            with self._client.progress() as progress:
                yield progress
        finally:
            self.loading_since = None


def _is_behind(document: Document) -> bool:
    return document.session.has_news or not document.checked or document.checked[0] != document.session.revision
