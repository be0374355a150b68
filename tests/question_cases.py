"""Projects that the tests of questions, graphs and the report share."""

from support import CASES

AWKWARD_NAMES = [
    "<img src=x onerror=alert(1)>",
    "</script><b>bold</b>",
    'it\'s "quoted" \\N &amp; #35; |x|',
    "[bold red]markup[/]",
    "=1+2",
    "__a__ **b** $$c$$ fa:fa-car %%{init}%%",
    "__proto__",
]


def library(folder):
    source = CASES / "library"
    return folder.write({file.relative_to(source): file.read_bytes() for file in source.rglob("*.*") if file.is_file()})


def awkward(folder):
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in AWKWARD_NAMES]
    sql = "".join(
        f"INSERT INTO {name} SELECT t.{name} FROM hub h FULL JOIN {name} t ON t.{name} = h.{name} WHERE t.{name} > 0;\n"
        for name in quoted
    )
    return folder.write({"sqlguard.toml": 'dialect = "postgres"', "%%{a}%% <i>.sql": sql})


def picked(rows, *fields):
    values = [tuple(row[field] if isinstance(row, dict) else getattr(row, field) for field in fields) for row in rows]
    return [value[0] for value in values] if len(fields) == 1 else values
