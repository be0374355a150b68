"""Rule cases in which a line that ends in `--!` is the place of one finding."""

from sqlguard.testing import assert_flags


def check_marks(rule, sql, dialect="tsql", **settings):
    lines = [number for number, line in enumerate(sql.split("\n"), 1) if line.endswith("--!")]
    return assert_flags(rule, sql, lines, dialect=dialect, **settings)


def marked_places(files):
    return sorted(
        (path, number)
        for path, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if line.endswith("--!")
    )


def check_project(folder, rule, files):
    """The whole project's findings are the marked ones, and so are those of each file when it is checked alone."""
    folder.write(files)
    findings = folder.data("check", "--select", f"{rule},unanalysed-sql")["findings"]
    assert [(finding["path"], finding["line"]) for finding in findings] == marked_places(files)
    alone = [
        found for path in sorted(files) if path.endswith(".sql") for found in folder.findings(path, "--select", rule)
    ]
    assert alone == [(*place, rule) for place in marked_places(files)]
    return findings
