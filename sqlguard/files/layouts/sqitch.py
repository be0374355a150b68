"""Sqitch runs the changes that its plan lists, each from `deploy/`, and takes them back from `revert/`."""

import re
from collections.abc import Iterator

from sqlguard.files.vote import folder_of
from sqlguard.model.sources import Checkout, Member, SchemaSource, order_of, undoing

# A change or a tag. Pragmas start with `%`, and comments with `#`.
_ENTRY = re.compile(r"^[ \t]*\+?[ \t]*(@?[^\s%#@\[-][^\s\[]*)", re.M)


def members(checkout: Checkout, plans: list[str]) -> Iterator[tuple[str, Member]]:
    for plan in plans:
        folder = folder_of(plan)
        source = SchemaSource("migrations", folder, tool="sqitch")
        entries = _ENTRY.findall((checkout.read(plan) or b"").decode("utf-8-sig", "replace"))
        last = {name: at for at, name in enumerate(entries)}
        for at, name in enumerate(entries):
            if name.startswith("@"):
                continue
            # A change that is reworked later keeps its script under the name of a tag that lies between.
            tags = [each for each in entries[at : last[name]] if each.startswith("@")] or [""]
            script = next((name + tag for tag in tags if f"{folder}deploy/{name}{tag}.sql" in checkout.scripts), name)
            yield f"{folder}deploy/{script}.sql", Member(source, order_of(str(at)))
            yield f"{folder}verify/{script}.sql", Member(source, order_of(f"{at}.1"))
            yield f"{folder}revert/{script}.sql", undoing(source, order_of(str(at)))
