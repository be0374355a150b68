"""Drive `sqlguard lsp` as an editor does, through pytest-lsp. In a text, `|` marks the cursor."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest_lsp
from lsprotocol import types as lsp
from pygls.uris import to_fs_path
from support import BIN

SHOP = """CREATE TABLE shop.customer (
    customer_id int PRIMARY KEY,
    -- Not the email of the order.
    email varchar(80) UNIQUE,
    region text
);
CREATE TABLE shop.orders (
    order_id int PRIMARY KEY,
    customer_id int REFERENCES shop.customer (customer_id),
    total numeric(10, 2)
);
"""
POSTGRES = 'dialect = "postgres"\n'
_SEVERITIES = {1: "error", 2: "warning", 3: "note"}


def lines_of(text):
    return re.split(r"\r\n|\r|\n", text)


def units(text):
    return len(text.encode("utf-16-le")) // 2


def offset_of(text, position):
    starts = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", text))]
    line = text[starts[position.line] :].encode("utf-16-le")
    return starts[position.line] + len(line[: 2 * position.character].decode("utf-16-le"))


def text_in(text, span):
    return text[offset_of(text, span.start) : offset_of(text, span.end)]


def applied(text, edit):
    return text[: offset_of(text, edit.range.start)] + edit.new_text + text[offset_of(text, edit.range.end) :]


class Editor:
    def __init__(self, client, root):
        self.client, self.root = client, root
        self.texts, self._version = {}, 0

    def uri(self, name):
        return name if ":" in name else (self.root / name).as_uri()

    def name(self, uri):
        return to_fs_path(uri).removeprefix(f"{self.root}/")

    def text(self, name):
        return self.texts[name] if name in self.texts else (self.root / name).read_bytes().decode()

    def type(self, name, text=None):
        """Opens the file if need be. Returns it and the cursor's position."""
        before, cursor, after = (self.text(name) if text is None else text).partition("|")
        self._version += 1
        if name in self.texts:
            whole = lsp.TextDocumentContentChangeWholeDocument(before + after)
            document = lsp.VersionedTextDocumentIdentifier(self._version, self.uri(name))
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [whole]))
        else:
            item = lsp.TextDocumentItem(self.uri(name), "sql", self._version, before + after)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[name] = before + after
        position = lsp.Position(len(lines_of(before)) - 1, units(lines_of(before)[-1])) if cursor else None
        return {"text_document": lsp.TextDocumentIdentifier(self.uri(name)), "position": position}

    def save(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(self.texts[name].encode())
        self.client.text_document_did_save(lsp.DidSaveTextDocumentParams(lsp.TextDocumentIdentifier(self.uri(name))))

    def close(self, name):
        del self.texts[name]
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(self.uri(name))))

    async def refresh(self):
        await self.client.workspace_execute_command_async(lsp.ExecuteCommandParams("sqlguard.refresh"))

    def diagnostics(self, name):
        return list(self.client.diagnostics.get(self.uri(name), ()))

    def rules(self, name):
        return [each.code for each in self.diagnostics(name)]

    async def shows(self, name, rules):
        """Waits for the server to publish these by itself."""
        for _ in range(3000):
            if self.uri(name) in self.client.diagnostics and self.rules(name) == rules:
                return self.diagnostics(name)
            await asyncio.sleep(0.01)
        raise AssertionError(f"{name} has {self.diagnostics(name)}, not {rules}")

    def findings(self, name):
        """In the terms of `check --format json`."""
        lines = lines_of(self.texts[name])

        def place(at):
            return at.line + 1, offset_of(lines[at.line], lsp.Position(0, at.character)) + 1

        return [
            (*place(each.range.start), each.code, _SEVERITIES[each.severity], each.message.partition("\n")[0])
            for each in self.diagnostics(name)
        ]

    async def cursor(self, name, text):
        at = self.type(name, text)
        await self.refresh()
        return at

    def _places(self, found):
        places = [(self.name(each.uri), each.range) for each in found or ()]
        return [(name, span.start.line + 1, text_in(self.text(name), span)) for name, span in places]

    async def definition(self, name, text):
        params = lsp.DefinitionParams(**await self.cursor(name, text))
        return self._places(await self.client.text_document_definition_async(params))

    async def references(self, name, text, with_declaration=False):
        params = lsp.ReferenceParams(lsp.ReferenceContext(with_declaration), **await self.cursor(name, text))
        return self._places(await self.client.text_document_references_async(params))

    async def hover(self, name, text):
        found = await self.client.text_document_hover_async(lsp.HoverParams(**await self.cursor(name, text)))
        return found and found.contents.value

    async def completions(self, name, text):
        found = await self.client.text_document_completion_async(lsp.CompletionParams(**await self.cursor(name, text)))
        return list(found.items)

    async def fixes(self, name, text):
        """The text that each quick fix at the cursor would leave, by its title."""
        at = await self.cursor(name, text)
        params = lsp.CodeActionParams(at["text_document"], lsp.Range(*[at["position"]] * 2), lsp.CodeActionContext([]))
        actions = await self.client.text_document_code_action_async(params)
        return {each.title: applied(self.texts[name], *each.edit.changes[self.uri(name)]) for each in actions or ()}


@asynccontextmanager
async def editor_in(root, capabilities=None, has_folder=True, **options):
    client = await pytest_lsp.ClientServerConfig([str(BIN / "sqlguard"), "lsp"]).start()
    try:
        await client.initialize_session(
            lsp.InitializeParams(
                capabilities or pytest_lsp.client_capabilities("visual-studio-code"),
                workspace_folders=[lsp.WorkspaceFolder(root.as_uri(), "project")] if has_folder else None,
                initialization_options=options or None,
            )
        )
        yield Editor(client, root)
    finally:
        await client.shutdown_session()
        await client.stop()
