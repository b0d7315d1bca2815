name: sandhold
description: Validate, plan or apply sandhold's files, or check the fleet for drift.

inputs:
  command:
    description: "validate, plan, apply, or drift: a plan that fails if it has changes."
    required: true
  files:
    description: Files and folders to read, one a line. The default is sandboxes.* and sandboxes/.
  tags:
    description: Values for CUE tags, one KEY=VALUE a line.
  selector:
    description: Choose entries by their labels, such as team=ml.
  drivers:
    description: The only drivers that the files or a saved plan may use, such as docker,kubernetes. Set it with holds-dir.
  holds-dir:
    description: Count a release only if its file is in this folder.
  max-changes:
    description: With more changes than this, refuse all but those for holds.
  plan-file:
    description: Where plan saves the plan, or the saved plan that apply carries out.
  comment:
    description: true posts the report on the pull request, which needs the permission pull-requests write.
    default: "false"
  token:
    description: The token that posts the comment.
    default: ${{ github.token }}
  working-directory:
    description: Where sandhold runs.
    default: .
  binary:
    description: A sandhold that the runner already has. The default is to build the action's own version.

outputs:
  exit-code:
    description: sandhold's exit code.
    value: ${{ steps.sandhold.outputs.exit-code }}
  report:
    description: The path of the report in Markdown. validate has none.
    value: ${{ steps.sandhold.outputs.report }}
  audit-log:
    description: The path of the events of an apply, as JSON lines.
    value: ${{ steps.sandhold.outputs.audit-log }}

runs:
  using: composite
  steps:
    - if: inputs.binary == ''
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    # Inputs reach the script as variables, so that no shell ever reads them as code.
    - id: sandhold
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/packaging/action/run"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_TAGS: ${{ inputs.tags }}
        INPUT_SELECTOR: ${{ inputs.selector }}
        INPUT_DRIVERS: ${{ inputs.drivers }}
        INPUT_HOLDS_DIR: ${{ inputs.holds-dir }}
        INPUT_MAX_CHANGES: ${{ inputs.max-changes }}
        INPUT_PLAN_FILE: ${{ inputs.plan-file }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_BINARY: ${{ inputs.binary }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
