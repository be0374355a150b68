"""Load small projects with the findings that they must get, from tests/cases/verdicts. The marks are model-labelled.

`=== NAME [DIALECT] [+BASE...] [policy]` starts a project, and `--- PATH [ENCODING]` one of its files. `=== +BASE` holds
files that later projects share. A line that ends in `<<< rule` must get an error or warning of that rule; `a|b` accepts
either, and `rule?` allows one. Any other error or warning is a false alarm. The two policy rules count only with `policy`.
"""

import re
from dataclasses import dataclass, field

POLICY_RULES = ("cross-schema-join", "full-outer-join")


@dataclass
class Case:
    name: str
    with_policy: bool
    files: dict = field(default_factory=dict)
    marks: dict = field(default_factory=dict)

    def add(self, title, text):
        path, _, encoding = title.partition(" ")
        lines = []
        for number, line in enumerate(text.split("\n"), 1):
            code, _, mark = line.partition(" <<< ")
            lines.append(code)
            if mark:
                self.marks[path, number] = mark.split()
        self.files[path] = "\n".join(lines).encode(encoding or "utf-8")

    def faults(self, findings):
        """How the findings of `check --format json` differ from the marks."""
        counted = [
            f for f in findings if f["severity"] != "note" and (self.with_policy or f["rule"] not in POLICY_RULES)
        ]
        found = {(f["path"], f["line"], f["rule"]): f["message"] for f in counted}
        faults = []
        for place, marks in self.marks.items():
            required = [mark for mark in marks if not mark.endswith("?")]
            faults += [f"missed {place} {m}" for m in required if all((*place, r) not in found for r in m.split("|"))]
        for (path, line, rule), message in found.items():
            if not any(rule in mark.rstrip("?").split("|") for mark in self.marks.get((path, line), ())):
                faults.append(f"false alarm {(path, line)} {rule}: {message}")
        return faults


def read_cases(file):
    bases = {}
    for block in re.split(r"^=== ", file.read_text(encoding="utf-8"), flags=re.M)[1:]:
        head, *parts = re.split(r"^--- ", block, flags=re.M)
        name, *words = head.partition("\n")[0].split()
        texts = {title: text for word in words if word.startswith("+") for title, text in bases[word].items()}
        texts.update(part.split("\n", 1) for part in parts)
        if name.startswith("+"):
            bases[name] = texts
            continue
        for dialect in (word for word in words if word != "policy" and not word.startswith("+")):
            texts["sqlguard.toml"] = f'dialect = "{dialect}"\n{texts.get("sqlguard.toml", "")}'
        case = Case(f"{file.stem}/{name}", "policy" in words)
        for title, text in texts.items():
            case.add(title, text)
        yield case
