"""Speak the Language Server Protocol. Every message is handed to the checker's thread, so none holds up the next."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import RPCMessage, RPCRequest
from pygls.uris import to_fs_path

from sqlguard.check.withholding import Withholder
from sqlguard.editor.checker import Checker
from sqlguard.editor.client import Client
from sqlguard.editor.completion import completions
from sqlguard.editor.documents import Document
from sqlguard.editor.fixes import quick_fixes
from sqlguard.editor.hover import hover_at
from sqlguard.editor.navigation import definitions_at, references_at
from sqlguard.editor.pages import Page, Pages
from sqlguard.editor.trust import disarm_child_processes
from sqlguard.model.findings import Location
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.model.version import __version__

REFRESH = "sqlguard.refresh"
APPLY_FIX = "sqlguard.applyFix"
# Once a load has taken this long, questions get an empty answer instead of waiting for it.
_PATIENCE_SECONDS = 1.0
_GLANCE_SECONDS = 0.05


class _Protocol(LanguageServerProtocol):
    def handle_message(self, message: RPCMessage) -> None:
        """pygls drops a request that follows `shutdown`, where the protocol asks for an error."""
        if server.is_shut_down and isinstance(message, RPCRequest):
            self._send_response(message.id, error=JsonRpcInvalidRequest("the server is shut down").to_response_error())
        else:
            super().handle_message(message)


class Server(LanguageServer):
    checker: Checker
    is_shut_down = False

    async def answer[Answer](
        self, uri: str, question: Callable[[Document], Answer], needs_facts: bool = True
    ) -> Answer | None:
        """None for a file that is not checked."""
        checker = self.checker

        def asked() -> Answer | None:
            if not (document := checker.documents.open.get(uri)):
                return None
            document.session.update()
            is_known = document.session.has_read if needs_facts else document.session.may_hold_sql
            return question(document) if is_known(document.path) else None

        future = asyncio.wrap_future(checker.ask(asked))
        try:
            while not (since := checker.loading_since) or time.monotonic() - since < _PATIENCE_SECONDS:
                if (await asyncio.wait([future], timeout=_GLANCE_SECONDS))[0]:
                    return future.result()
            return None
        finally:
            future.cancel()

    async def located(
        self, uri: str, position: lsp.Position, find: Callable[[Page, int], list[Location]]
    ) -> list[lsp.Location] | None:
        def places(document: Document) -> list[lsp.Location]:
            found = find(Pages(document.session)[document.path], document.lines.offset_at(position))
            return list(map(self.checker.documents.locator(document), found))

        return await self.answer(uri, places) or None


# Whole texts, since the file is read again whole, and pygls misplaces a partial change after a form feed.
server = Server("sqlguard", __version__, text_document_sync_kind=lsp.TextDocumentSyncKind.Full, protocol_cls=_Protocol)


def serve(reader: BinaryIO, writer: BinaryIO) -> int:
    """Returns the exit code that the protocol asks for."""
    disarm_child_processes()
    with tuned_for_analysis():
        server.start_io(reader, writer)
    return 0 if server.is_shut_down else 1


def _folders() -> list[Path]:
    uris = [each.uri for each in server.workspace.folders.values()] or [server.workspace.root_uri or ""]
    return [Path(path) for uri in uris if uri and (path := to_fs_path(uri))]


@server.feature(lsp.INITIALIZE)
def initialize(params: lsp.InitializeParams) -> None:
    options = params.initialization_options
    is_trusted = isinstance(options, dict) and options.get("trusted") is True
    encoding = lsp.PositionEncodingKind(server.workspace.position_encoding).value
    server.checker = Checker(Client(server), _folders(), is_trusted, encoding)


@server.feature(lsp.SHUTDOWN)
def shutdown(_: None) -> None:
    server.is_shut_down = True


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def did_open(params: lsp.DidOpenTextDocumentParams) -> None:
    server.checker.tell(lambda: server.checker.documents.add(params.text_document))


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def did_change(params: lsp.DidChangeTextDocumentParams) -> None:
    uri, version = params.text_document.uri, params.text_document.version
    text = server.workspace.get_text_document(uri).source
    server.checker.tell(lambda: server.checker.documents.change(uri, text, version))


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def did_close(params: lsp.DidCloseTextDocumentParams) -> None:
    server.checker.tell(lambda: server.checker.close(params.text_document.uri))


@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
@server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def did_change_on_disk(_: object) -> None:
    server.checker.tell(server.checker.scan_soon)


@server.feature(lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def did_change_workspace_folders(_: lsp.DidChangeWorkspaceFoldersParams) -> None:
    server.checker.documents.folders = _folders()
    server.checker.tell(server.checker.scan_soon)


@server.command(REFRESH)
async def refresh() -> None:
    await asyncio.wrap_future(server.checker.ask(server.checker.catch_up))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
async def definition(params: lsp.DefinitionParams) -> list[lsp.Location] | None:
    return await server.located(params.text_document.uri, params.position, definitions_at)


@server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
async def references(params: lsp.ReferenceParams) -> list[lsp.Location] | None:
    find = partial(references_at, with_declarations=params.context.include_declaration)
    return await server.located(params.text_document.uri, params.position, find)


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
async def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    def describe(document: Document) -> lsp.Hover | None:
        found = hover_at(Pages(document.session)[document.path], document.lines.offset_at(params.position))
        if not found:
            return None
        text = Withholder(document.session.project).text(found[0])
        # Plain text, so that no name in the SQL can act as a link or an image.
        return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text), document.lines.range(found[1]))

    return await server.answer(params.text_document.uri, describe)


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["."]))
async def completion(params: lsp.CompletionParams) -> lsp.CompletionList:
    found = await server.answer(
        params.text_document.uri, partial(completions, position=params.position), needs_facts=False
    )
    return found or lsp.CompletionList(True, [])


@server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix]))
async def code_action(params: lsp.CodeActionParams) -> list[lsp.CodeAction] | list[lsp.Command] | None:
    def offer(document: Document) -> list[lsp.CodeAction]:
        server.checker.check(document)
        return quick_fixes(document, params.range)

    is_wanted = not params.context.only or lsp.CodeActionKind.QuickFix in params.context.only
    actions = await server.answer(params.text_document.uri, offer) if is_wanted else None
    texts, workspace = server.client_capabilities.text_document, server.client_capabilities.workspace
    if not actions or (texts and texts.code_action and texts.code_action.code_action_literal_support):
        return actions
    can_apply = workspace and workspace.apply_edit
    return [lsp.Command(each.title, APPLY_FIX, arguments=[each.edit]) for each in actions if can_apply]


@server.command(APPLY_FIX)
async def apply_fix(edit: lsp.WorkspaceEdit) -> None:
    """For an editor that takes a fix only as a command."""
    await server.workspace_apply_edit_async(lsp.ApplyWorkspaceEditParams(edit))
