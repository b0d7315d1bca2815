name: review
on:
  pull_request:
    branches: [main]

permissions:
  contents: read

jobs:
  # This job needs no secret and reaches no target, so it is the only job that a fork gets.
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: YOUR-ORG/sandhold@main # Your copy of sandhold. Pin it to a commit.
        with:
          command: validate
          drivers: docker

  plan:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - name: Connect to the targets
        env:
          LAB_CONTEXT: ${{ secrets.LAB_CONTEXT }}
          PROD_CONTEXT: ${{ secrets.PROD_CONTEXT }}
        run: ci/connect
      - uses: YOUR-ORG/sandhold@main
        with:
          command: plan
          drivers: docker
          holds-dir: sandboxes/holds
          max-changes: 25
          comment: true
