"""A rule's manual: rendered in a terminal, Markdown elsewhere."""

from typing import TextIO

from sqlguard.model.rule import Rule


def write_manual(rule: Rule, out: TextIO) -> None:
    markdown = f"# {rule.name}\n\nDefault severity: {rule.severity}.\n\n{rule.documentation}\n"
    if out.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console(file=out).print(Markdown(markdown))
    else:
        out.write(markdown)
