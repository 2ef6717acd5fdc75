name: Boundwatch
description: Fail a change whose GPU kernels can no longer be launched.
branding: {icon: cpu, color: green}

inputs:
  directory:
    description: The folder that holds boundwatch.toml.
    default: .
  base:
    description: Count only what is new since the merge base with this branch, tag or commit. Empty counts all.
    default: ${{ github.event.pull_request.base.ref || github.event.merge_group.base_sha }}
  builds:
    description: Check only these builds, one name a line.
    default: ""
  config:
    description: Use this file, not the directory's boundwatch.toml.
    default: ""
  url:
    description: Upload the reports to this Boundwatch site.
    default: ""
  token:
    description: The project's upload token. With none, as on a fork, nothing is uploaded.
    default: ""
  install:
    description: Set it to false where boundwatch and the compilers are on PATH already.
    default: "true"

outputs:
  status:
    description: pass (warnings too), fail or error.
    value: ${{ steps.check.outputs.status }}
  markdown:
    description: The path of the Markdown report.
    value: ${{ steps.check.outputs.reports }}/boundwatch.md
  sarif:
    description: The path of the SARIF report, for code scanning. It leaves out what is waived.
    value: ${{ steps.check.outputs.reports }}/boundwatch.sarif
  junit:
    description: The path of the JUnit report.
    value: ${{ steps.check.outputs.reports }}/boundwatch.xml

runs:
  using: composite
  steps:
    - id: check
      shell: bash
      # Through the environment, so that the shell never reads a name or an input as code.
      env:
        BOUNDWATCH_CI_DIRECTORY: ${{ inputs.directory }}
        BOUNDWATCH_CI_BASE: ${{ inputs.base }}
        BOUNDWATCH_CI_HEAD: ${{ github.event.pull_request.head.sha }}
        BOUNDWATCH_CI_BUILDS: ${{ inputs.builds }}
        BOUNDWATCH_CI_CONFIG: ${{ inputs.config }}
        BOUNDWATCH_CI_URL: ${{ inputs.url }}
        BOUNDWATCH_CI_INSTALL: ${{ inputs.install }}
        BOUNDWATCH_TOKEN: ${{ inputs.token }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/boundwatch.XXXXXX")
        code=0
        bash "$GITHUB_ACTION_PATH/deploy/ci/check.sh" "$reports" || code=$?
        case $code in 0) status=pass ;; 1) status=fail ;; *) status=error ;; esac
        printf 'reports=%s\nstatus=%s\n' "$reports" "$status" >>"$GITHUB_OUTPUT"
        if [[ -f $reports/boundwatch.sarif ]]; then
          python3 "$GITHUB_ACTION_PATH/deploy/ci/drop-waived.py" "$reports/boundwatch.sarif"
        fi
        # GitHub drops a summary of more than 1 MiB.
        if [[ -f $reports/boundwatch.md ]]; then head -c 1000000 "$reports/boundwatch.md" >>"$GITHUB_STEP_SUMMARY"; fi
        exit "$code"
