"""Load small projects with the findings that they must get, from tests/cases/verdicts. The marks are model-labelled.

`=== NAME [DIALECT] [+BASE...] [WORD...]` starts a project, and `--- PATH [ENCODING]` one of its files. `=== +BASE` holds
files that later projects share. A line that ends in `<<< rule!` must get an error of that rule, `rule~` a warning and
`rule.` a note. `a|b!` accepts either rule, and `rule?` allows anything of one. Any other error or warning is a false alarm.

With the word `policy`, the two policy rules count too. With `no-errors`, any line may get a warning. With `since`, the
bases are committed first, and the rest is checked as a change.
"""

import re
from dataclasses import dataclass, field

POLICY_RULES = ("cross-schema-join", "full-outer-join")
WORDS = ("policy", "no-errors", "since")
SEVERITIES = {"!": ("error",), "~": ("warning",), ".": ("note",), "?": ("error", "warning", "note")}


@dataclass
class Case:
    name: str
    words: list
    files: dict = field(default_factory=dict)
    marks: list = field(default_factory=list)
    committed: dict = field(default_factory=dict)

    def add(self, title, text):
        path, _, encoding = title.partition(" ")
        lines = []
        for number, line in enumerate(text.split("\n"), 1):
            code, _, marks = line.partition(" <<< ")
            lines.append(code)
            self.marks += [(path, number, mark) for mark in marks.split()]
        self.files[path] = "\n".join(lines).encode(encoding or "utf-8")

    def check(self, folder):
        """The findings of `check --format json`."""
        if "since" not in self.words:
            return folder.write(self.files).data("check", "--no-cache")["findings"]
        folder.git("init", "-q")
        folder.commit(self.committed)
        folder.write(self.files).git("add", "-A")
        return folder.data("check", "--no-cache", "--since", "HEAD")["findings"]

    def faults(self, findings):
        """How those differ from the marks."""
        allowed = ("note", "warning") if "no-errors" in self.words else ("note",)
        found = [each for each in findings if "policy" in self.words or each["rule"] not in POLICY_RULES]
        missed = [mark for mark in self.marks if mark[2][-1] != "?" and not any(_fits(each, *mark) for each in found)]
        alarms = [f for f in found if f["severity"] not in allowed and not any(_fits(f, *mark) for mark in self.marks)]
        return [f"missed {path}:{line} {mark}" for path, line, mark in missed] + [
            "false {severity} {path}:{line} {rule}: {message}".format(**each) for each in alarms
        ]


def _fits(finding, path, line, mark):
    return (
        (finding["path"], finding["line"]) == (path, line)
        and finding["rule"] in re.findall(r"[\w-]+", mark)
        and finding["severity"] in SEVERITIES.get(mark[-1], ("error", "warning"))
    )


def read_cases(file):
    bases = {}
    for block in re.split(r"^=== ", file.read_text(encoding="utf-8"), flags=re.M)[1:]:
        head, *parts = re.split(r"^--- ", block, flags=re.M)
        name, *words = head.partition("\n")[0].split()
        shared = {title: text for word in words if word.startswith("+") for title, text in bases[word].items()}
        texts = shared | dict(part.split("\n", 1) for part in parts)
        if name.startswith("+"):
            bases[name] = texts
        else:
            case = _case(f"{file.stem}/{name}", words, texts)
            case.committed = _case(name, words, shared).files
            yield case


def _case(name, words, texts):
    for dialect in (word for word in words if word not in WORDS and not word.startswith("+")):
        texts = texts | {"sqlguard.toml": f'dialect = "{dialect}"\n{texts.get("sqlguard.toml", "")}'}
    case = Case(name, words)
    for title, text in texts.items():
        case.add(title, text)
    return case
