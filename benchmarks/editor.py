"""Time a keystroke, from the edit that an editor sends to the diagnostics that it gets back."""

import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from benchmarks.timing import Timing

# A quick typist's pace, which leaves a server no idle time.
_GAP_SECONDS = 0.08
_WARM_UP = 5


class Connection:
    """A bare client, so that the time is the server's."""

    def __init__(self, command: Sequence[str], folder: Path, file: Path) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._document: dict[str, Any] = {"uri": file.as_uri(), "version": 0}
        self._send("initialize", {"processId": None, "rootUri": folder.as_uri(), "capabilities": {}}, id=1)
        while self._receive().get("id") != 1:
            pass
        self._send("initialized", {})
        opened = {**self._document, "languageId": "sql", "text": file.read_text(encoding="utf-8")}
        self._timed("textDocument/didOpen", {"textDocument": opened})

    def edit(self, text: str) -> float:
        self._document["version"] += 1
        change = {"textDocument": self._document, "contentChanges": [{"text": text}]}
        return self._timed("textDocument/didChange", change)

    def close(self) -> float:
        """Returns its peak memory in MB, where the system tells it."""
        status = Path(f"/proc/{self._process.pid}/status")
        peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
        self._process.kill()
        self._process.communicate()
        return int(peak[1]) / 1024 if peak else float("nan")

    def _timed(self, method: str, params: object) -> float:
        started = time.perf_counter()
        self._send(method, params)
        while True:
            message = self._receive()
            if message.get("method") == "textDocument/publishDiagnostics":
                published = message["params"]
                if any("was not checked" in each["message"] for each in published["diagnostics"]):
                    sys.exit(published["diagnostics"][0]["message"])
                if published.get("version") in (None, self._document["version"]):
                    return time.perf_counter() - started

    def _send(self, method: str, params: object, **more: object) -> None:
        assert self._process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._process.stdin.flush()

    def _receive(self) -> Any:
        out = self._process.stdout
        assert out
        headers = b"".join(takewhile(b"\r\n".__ne__, out))
        length = re.search(rb"Content-Length: (\d+)", headers) or sys.exit(f"{self._process.args!r} has stopped")
        return json.loads(out.read(int(length[1])))


def typing(text: str) -> Iterator[str]:
    """The file after each keystroke of typing its last join's line again, so that most are of half-typed SQL."""
    last = [*re.finditer(r"(?im)^[ \t\w]*\bjoin\b.*", text)][-1:] or [*re.finditer(r".+", text)][-1:]
    start, end = last[0].span()
    while True:
        yield from (text[:stop] + text[end:] for stop in range(start + 1, end + 1))


def keystrokes(servers: Sequence[Sequence[str]], folder: Path, name: str, count: int) -> list[Timing]:
    """Return each server's median time and peak memory. They take turns, so that a busy spell slows all."""
    file = folder / name
    connections = [Connection(command, folder, file) for command in servers]
    times: list[list[float]] = [[] for _ in servers]
    for _, text in zip(range(_WARM_UP + count), typing(file.read_text(encoding="utf-8")), strict=False):
        for connection, own in zip(connections, times, strict=True):
            own.append(connection.edit(text))
            time.sleep(_GAP_SECONDS / len(servers))
    return [
        Timing(statistics.median(own[_WARM_UP:]), each.close()) for each, own in zip(connections, times, strict=True)
    ]
