- id: sqlguard
  name: sqlguard
  description: Check the changed SQL files, with knowledge of the whole project.
  entry: sqlguard check --tracked --quiet
  language: python
  files: '(?i)\.(sql|ddl|dml|tsql|psql|pgsql|plsql|pls|pks|pkb|pck|prc|fnc|trg|vw|hql|bqsql|sql\.(j2|jinja2?))$|(^|/)sqmake\.ya?ml$'
  require_serial: true
  # Without it, pre-commit hides the warnings of a hook that passes.
  verbose: true

- id: sqlguard-project
  name: sqlguard (whole project)
  description: Check every SQL file, so that deletions and DDL changes are seen too.
  entry: sqlguard check --tracked --quiet
  language: python
  pass_filenames: false
  always_run: true
  require_serial: true
  verbose: true
