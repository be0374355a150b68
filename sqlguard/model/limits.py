"""The sizes past which input is refused and reported as a gap."""

FILE_BYTES = 256 * 2**20
# What is left of a file once literal rows and COPY data are skipped.
CODE_CHARACTERS = 16 * 2**20
# Brackets and CASE expressions. The compiled parser overflows the C stack some way above this.
NESTING = 200
# Dynamic SQL and routine bodies inside one another.
STRING_NESTING = 8
DYNAMIC_CHARACTERS = 2**20
# Steps that one column is followed through. A CTE or subquery takes two, and a temp table or view four.
TRACE_STEPS = 2400
# Base columns that a temp table's join key is traced to. Past these, it is one in each further schema.
TEMP_TABLE_ORIGINS = 24
# In one select list, once each `*` is spelled out.
COLUMNS = 4096
# Renderings of one template, which together must take every branch.
TEMPLATE_VARIANTS = 64
# For all of those together. A tag, an operator and a pass of a loop are steps, as is each part of a big value.
TEMPLATE_STEPS = 1_000_000
# What a macro that nothing calls gets of its own, by its length.
STEPS_PER_CHARACTER = 50
# Of any text that a template makes.
TEMPLATE_CHARACTERS = 4 * 2**20
# Macros, blocks and includes inside one another.
TEMPLATE_NESTING = 50
# Models in a row that each take their columns from the one before, or files that each include the next.
TEMPLATE_ROUNDS = 50
# Of an application's file or a notebook's cell.
PROGRAM_CHARACTERS = 4 * 2**20
# The literals and placeholders that one of its strings is built from, and the texts that branches may give it.
STRING_PARTS = 2000
STRING_VARIANTS = 64
# In a `sqmake.yml` and all that it includes.
TASKS = 20_000


def seconds_for(size: int) -> float:
    """How long a worker may spend on files of this many bytes."""
    return 60 + 10 * size / 2**20
