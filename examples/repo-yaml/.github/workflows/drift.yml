name: drift
on:
  # Between two applies, and clear of the hours at which the schedules change.
  schedule:
    - cron: "35 * * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Connect to the targets
        env:
          LAB_CONTEXT: ${{ secrets.LAB_CONTEXT }}
          PROD_CONTEXT: ${{ secrets.PROD_CONTEXT }}
        run: ci/connect
      - uses: YOUR-ORG/sandhold@main # Your copy of sandhold. Pin it to a commit.
        with:
          command: drift
          drivers: docker
          holds-dir: sandboxes/holds
