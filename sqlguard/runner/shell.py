"""A `sh` command, with the variables that SQMake gives one."""

import os
import subprocess
import threading
from collections.abc import Iterable

from sqlalchemy import URL

from sqlguard.runner.console import Console
from sqlguard.runner.failures import Failure
from sqlguard.runner.steps import RunStep, Shell

_LAST_OUTPUT_SECONDS = 2


def run_shell(command: Shell, step: RunStep, url: URL, console: Console) -> None:
    """Its output passes through the console, which hides the password."""
    pipeline = step.node.pipeline
    variables = {
        "DB": url.render_as_string(hide_password=False),
        "SCHEMA": pipeline.makefile.schema if pipeline else "",
        "USER": url.username,
        "PASSWORD": url.password,
        "HOST": ":".join(str(part) for part in (url.host, url.port) if part),
        "DBNAME": url.database,
    }
    try:
        process = subprocess.Popen(
            command.text if command.uses_system_shell else ["bash", "-c", command.text],
            shell=command.uses_system_shell,
            cwd=step.folder,
            env=os.environ | {f"SQMAKE_{name}": value or "" for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
    except (OSError, ValueError) as error:
        raise Failure(f"cannot start the shell: {error}") from None
    relay = threading.Thread(target=_relay, args=(process.stdout, console), daemon=True)
    relay.start()
    try:
        process.wait()
    except BaseException:
        process.terminate()
        raise
    # A program that it left in the background, such as a tunnel, keeps the pipe open.
    relay.join(_LAST_OUTPUT_SECONDS)
    if process.returncode:
        raise Failure(f"the shell command exited with {process.returncode}")


def _relay(output: Iterable[str], console: Console) -> None:
    for line in output:
        console.say(f"  {line.rstrip()}")
