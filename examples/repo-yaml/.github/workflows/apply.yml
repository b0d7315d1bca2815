name: apply
on:
  push:
    branches: [main]
  # Schedules and expiry act only when apply runs. Drop this if sandhold watch runs somewhere.
  schedule:
    - cron: "5 * * * *"
  workflow_dispatch:

permissions:
  contents: read

# One apply at a time, and never one cut short.
concurrency:
  group: sandhold-apply
  cancel-in-progress: false

jobs:
  apply:
    runs-on: ubuntu-latest
    steps:
      # Apply the newest commit, even if this job waited in the queue or is run again.
      - uses: actions/checkout@v5
        with:
          ref: main
      - name: Connect to the targets
        env:
          LAB_CONTEXT: ${{ secrets.LAB_CONTEXT }}
          PROD_CONTEXT: ${{ secrets.PROD_CONTEXT }}
        run: ci/connect
      - id: sandhold
        uses: YOUR-ORG/sandhold@main # Your copy of sandhold. Pin it to a commit.
        with:
          command: apply
          drivers: docker
          holds-dir: sandboxes/holds
          max-changes: 25
      - if: always() && steps.sandhold.outputs.audit-log
        uses: actions/upload-artifact@v4
        with:
          name: audit-log-${{ github.run_attempt }}
          path: ${{ steps.sandhold.outputs.audit-log }}
