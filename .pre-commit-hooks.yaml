- id: sqlguard
  name: sqlguard
  description: Check the SQL of the changed files, and report what the change causes in any other.
  entry: sqlguard check --staged --only-named --quiet
  language: python
  language_version: python3.14
  additional_dependencies: ["sqlglot[c]"]
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
  files: '(?i)\.(sql|ddl|dml|tsql|psql|pgsql|plsql|pls|pks|pkb|pck|prc|fnc|trg|vw|hql|bqsql|sqlx|sql\.(j2|jinja2?)|pyw?|r|ipynb|[rq]md|go|java|cs|[jt]sx?|[cm][jt]s|dtsx|rdlc?|rsd|ya?ml)$'
  # Deleted files are never passed, and a config is no SQL file.
  always_run: true
  require_serial: true
  # Without it, pre-commit hides the warnings of a hook that passes.
  verbose: true

- id: sqlguard-project
  name: sqlguard (whole project)
  description: Check all the SQL, on every commit.
  entry: sqlguard check --tracked --quiet
  language: python
  language_version: python3.14
  additional_dependencies: ["sqlglot[c]"]
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
  pass_filenames: false
  always_run: true
  require_serial: true
  verbose: true
