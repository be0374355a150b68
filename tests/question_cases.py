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


# A mart whose columns each end in another way.
DBT_ENDS = {
    "dbt_project.yml": "name: p",
    "models/sources.yml": "sources:\n- {name: raw, tables: [{name: sale}]}",
    "models/stg.sql": "select id, 1 as one, count(*) as n from {{ source('raw', 'sale') }} group by id",
    "models/built.sql": "\n{{ package.build('stage') }}",
    "models/any_a.sql": "{% for relation in package.find('a') %}\nselect x from {{ relation }}{% endfor %}",
    "models/any_b.sql": "{% for relation in package.find('b') %}\nselect x from {{ relation }}{% endfor %}",
    "models/mart.sql": "select s.id, s.one, s.n, b.built, a.x as \"any\"\nfrom {{ ref('stg') }} s,"
    " {{ ref('built') }} b, {{ ref('any_a') }} a",
}
# A history table that another's DDL names too, and a table that a procedure makes anew.
REMADE = {
    "sqlguard.toml": 'dialect = "tsql"',
    "Procs/Remake.sql": "CREATE PROC s.Remake AS\nEXEC sp_rename 's.Temp', 'Temp_Backup'\n"
    "CREATE TABLE s.Temp (id int, degrees int)\n"
    "ALTER TABLE s.Temp SET (SYSTEM_VERSIONING = ON (HISTORY_TABLE = s.Past))",
    "Tables/Past.sql": "CREATE TABLE s.Past (id int, degrees int)",
    "Tables/Temp.sql": "CREATE TABLE s.Temp (id int, degrees int) WITH (SYSTEM_VERSIONING = ON (HISTORY_TABLE = s.Past))",
}
