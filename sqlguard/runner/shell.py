"""A `sh` command, with the variables that SQMake gives one."""

import os
import subprocess
import threading
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL

from sqlguard.runner.console import Console
from sqlguard.runner.session import Failure

_LAST_OUTPUT_SECONDS = 2


class Shell(NamedTuple):
    text: str
    where: str
    uses_system_shell: bool

    @property
    def spelling(self) -> str:
        """In hexadecimal, since letter case matters to a shell."""
        return self.text.encode().hex()

    def run(self, folder: Path, schema: str, url: URL, console: Console) -> None:
        """Its output passes through the console, which hides the password."""
        console.starting(self.where, "run a shell command")
        host = ":".join(str(part) for part in (url.host, url.port) if part)
        login = {"USER": url.username, "PASSWORD": url.password, "HOST": host, "DBNAME": url.database}
        variables = {"DB": url.render_as_string(hide_password=False), "SCHEMA": schema, **login}
        try:
            process = subprocess.Popen(
                self.text if self.uses_system_shell else ["bash", "-c", self.text],
                shell=self.uses_system_shell,
                cwd=folder,
                env=os.environ | {f"SQMAKE_{name}": value or "" for name, value in variables.items()},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
        except (OSError, ValueError) as error:
            raise Failure(f"cannot start the shell: {error}") from None

        def relay() -> None:
            for line in process.stdout or ():
                console.say(f"  {line.rstrip()}")

        (relaying := threading.Thread(target=relay, daemon=True)).start()
        try:
            process.wait()
        finally:
            process.terminate()
        # A program that it left in the background, such as a tunnel, keeps the pipe open.
        relaying.join(_LAST_OUTPUT_SECONDS)
        if process.returncode:
            raise Failure(f"the shell command exited with {process.returncode}")
