"""Findings as an editor takes them."""

from collections.abc import Callable

from lsprotocol import types as lsp

from sqlguard.errors import PluginError, UsageError
from sqlguard.model.findings import Finding, Location
from sqlguard.reporters.plain import without_url_passwords

SOURCE = "sqlguard"
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}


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
