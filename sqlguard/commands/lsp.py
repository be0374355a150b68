"""Run the language server, for an editor to talk to over standard input and output."""

import os
import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from sqlguard.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="the only way to connect; some editors pass it")


def run(arguments: Namespace) -> int:
    if not find_spec("pygls"):
        raise UsageError("the language server needs pygls; install sqlguard-lint[lsp]")
    from sqlguard.editor.server import serve

    # What a plugin prints must not land among the protocol's messages.
    writer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    code = serve(sys.stdin.buffer, writer)
    sys.stdout.flush()
    # A load may be under way, and is not worth waiting for.
    os._exit(code)
