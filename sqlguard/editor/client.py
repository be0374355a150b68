"""What the server tells an editor unasked: diagnostics, warnings and progress."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from sqlguard.errors import PluginError, UsageError
from sqlguard.files.store import Progress
from sqlguard.model.findings import Finding, Location
from sqlguard.reporters.plain import without_url_passwords

_QUIET_SECONDS = 0.5
SOURCE = "sqlguard"
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}


class Client:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._warned: set[str] = set()

    def publish(self, uri: str, version: int | None, diagnostics: list[lsp.Diagnostic]) -> None:
        self._server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics, version))

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._server.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Warning, message))

    @contextmanager
    def progress(self) -> Iterator[Progress]:
        """It appears only once a load is taking a while, and the editor has made room for it."""
        server, token = self._server, str(uuid.uuid4())
        window = server.client_capabilities.window
        due, created, has_begun = time.monotonic() + _QUIET_SECONDS, None, False

        def report(done: int, total: int) -> None:
            nonlocal due, created, has_begun
            if not (window and window.work_done_progress) or time.monotonic() < due:
                return
            due, percentage = time.monotonic() + _QUIET_SECONDS, min(100, 100 * done // max(total, 1))
            if not created:
                created = server.window_work_done_progress_create(lsp.WorkDoneProgressCreateParams(token))
            elif has_begun:
                server.progress(lsp.ProgressParams(token, lsp.WorkDoneProgressReport(percentage=percentage)))
            elif created.done() and not created.cancelled() and not created.exception():
                has_begun = True
                server.progress(
                    lsp.ProgressParams(token, lsp.WorkDoneProgressBegin("Reading SQL", percentage=percentage))
                )

        try:
            yield report
        finally:
            if has_begun:
                server.progress(lsp.ProgressParams(token, lsp.WorkDoneProgressEnd()))


def diagnostic(finding: Finding, locate: Callable[[Location], lsp.Location]) -> lsp.Diagnostic:
    related = [lsp.DiagnosticRelatedInformation(locate(each.location), each.message) for each in finding.related]
    return lsp.Diagnostic(
        locate(finding.location).range,
        "\n".join([finding.message, *finding.remarks]),
        _SEVERITIES[finding.severity or "error"],
        finding.rule,
        source=SOURCE,
        related_information=related or None,
    )


def fault_diagnostic(fault: Exception) -> lsp.Diagnostic:
    """A file with no diagnostics would seem to have passed."""
    is_foreseen = isinstance(fault, UsageError | PluginError | OSError)
    cause = fault if is_foreseen else f"internal error: {type(fault).__name__}: {fault}"
    message = without_url_passwords(f"this file was not checked: {cause}")
    return lsp.Diagnostic(
        lsp.Range(lsp.Position(0, 0), lsp.Position(0, 0)), message, lsp.DiagnosticSeverity.Error, source=SOURCE
    )
