"""A second process that imports the parser while a hook looks at the project, and then mines the few changed files.

It only saves time. If anything goes wrong in it, the file is mined here.
"""

import atexit
import os
import signal
import sys
from contextlib import suppress
from pickle import PickleError, Pickler, Unpickler
from typing import TYPE_CHECKING

from sqlguard.model.runtime import process_count, tuned_for_analysis

if TYPE_CHECKING:
    from sqlguard.model.facts import FileFacts, Settings
    from sqlguard.model.templates import Library


class _Link:
    """One end of the two pipes. What was sent once, as a project's macros are, is not sent again."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._out = os.fdopen(outgoing, "wb")
        self._pickler, self.receive = Pickler(self._out), Unpickler(os.fdopen(incoming, "rb")).load

    def send(self, *message: object) -> None:
        self._pickler.dump(message)
        self._out.flush()

    def close(self) -> None:
        with suppress(OSError):
            self._out.close()


# Under the id of the process that started it, since a worker inherits the link and must not use it.
_links: dict[int, _Link] = {}


def start() -> None:
    """Call it before any thread or slow import."""
    if sys.platform != "linux" or process_count(0) == 1:
        return
    try:
        (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
        child = os.fork()
    except OSError:
        return
    for end in (their_in, their_out) if child else (our_in, our_out):
        os.close(end)
    if not child:
        try:
            _serve(_Link(their_in, their_out))
        finally:
            os._exit(0)
    _links[os.getpid()] = _Link(our_in, our_out)
    atexit.register(_stop, child)


def _stop(child: int) -> None:
    with suppress(OSError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _serve(link: _Link) -> None:
    from msgspec import msgpack

    from sqlguard.mining.miner import mine

    with tuned_for_analysis():
        while True:
            data, settings, library = link.receive()
            facts = mine(data, settings, library)
            link.send(msgpack.encode(facts), list(library.asked))


def mined(data: bytes, settings: Settings, library: Library) -> FileFacts | None:
    """None if there is no such process, it has failed, or this one has the parser by now."""
    if not (link := _links.get(os.getpid())) or "sqlguard.mining.miner" in sys.modules:
        return None
    from msgspec import msgpack

    from sqlguard.model.facts import FileFacts

    try:
        link.send(data, settings, library)
        encoded, questions = link.receive()
    except OSError, EOFError, PickleError:
        _links.pop(os.getpid()).close()
        return None
    for question in questions:
        library.ask(*question)
    return msgpack.decode(encoded, type=FileFacts)
