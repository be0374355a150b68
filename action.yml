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
  sarif-file:
    description: Also write SARIF to this file.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    # Inputs reach the script as variables, so that none of them is run as shell code.
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        CHECKED: ${{ inputs.path }}
        SINCE: ${{ inputs.since }}
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        home="$RUNNER_TEMP/sqlguard"
        "$PYTHON" -m venv "$home"
        bin="$home/bin"; [ -d "$bin" ] || bin="$home/Scripts"
        "$bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
        options=(--format github)
        [ -z "$SARIF_FILE" ] || options+=(--format sarif "--output=$SARIF_FILE")
        [ -z "$SINCE" ] || options+=("--since=$SINCE")
        [ -z "$FAIL_ON" ] || options+=("--fail-on=$FAIL_ON")
        "$bin/sqlguard" check "${options[@]}" -- "$CHECKED"
