name: sqlguard
description: Check a repository's SQL joins, keys and writes.

inputs:
  path:
    description: The folder to check.
    default: .
  since:
    description: Report only what was introduced since this git ref. Needs a checkout with fetch-depth 0.
    default: ""
  fail-on:
    description: The least severity that fails the step. The default is the config's.
    default: ""
  summary:
    description: Write what the change does to the job summary, against `since` or else the pull request's base.
    default: "true"
  sarif-file:
    description: Also write SARIF to this file.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.14"
        # The workflow's later steps keep their own Python.
        update-environment: false
    # Inputs reach the script as variables, so that none of them is run as shell code.
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        CHECKED: ${{ inputs.path }}
        SINCE: ${{ inputs.since }}
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        SUMMARY: ${{ inputs.summary }}
        BASE: ${{ github.event.pull_request.base.sha }}
      run: |
        # setup-python would have set this. A self-hosted runner's Python cannot find libpython without it.
        libraries="$(dirname "$PYTHON")/../lib"
        [ ! -d "$libraries" ] || export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        home="$RUNNER_TEMP/sqlguard"
        "$PYTHON" -m venv "$home"
        bin="$home/bin"; [ -d "$bin" ] || bin="$home/Scripts"
        install=("$bin/python" -m pip install --quiet --only-binary sqlglotc)
        "${install[@]}" "${GITHUB_ACTION_PATH}[fast]" || "${install[@]}" "$GITHUB_ACTION_PATH"
        # First, since a check that fails ends the step. A checkout without the history gets no summary, and goes on.
        base="${SINCE:-$BASE}"
        if [ "$SUMMARY" = true ] && [ -n "$base" ]; then
          "$bin/sqlguard" diff -- "$base" "$CHECKED" >> "$GITHUB_STEP_SUMMARY" || echo "The job summary was not written."
        fi
        # GitHub shows ten annotations of each severity, so the log lists every finding too.
        options=(--format text --format github)
        [ -z "$SARIF_FILE" ] || options+=(--format sarif "--output=$SARIF_FILE")
        [ -z "$SINCE" ] || options+=("--since=$SINCE")
        [ -z "$FAIL_ON" ] || options+=("--fail-on=$FAIL_ON")
        "$bin/sqlguard" check "${options[@]}" -- "$CHECKED"
