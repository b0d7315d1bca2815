# Variables to set: LAB_CONTEXT and PROD_CONTEXT (see ci/connect), and COMMENT_TOKEN, an
# access token with the scope api.
#
# Pipeline schedules to add, on GitLab 17.8 or later:
#   "5 * * * *" with the description apply. Schedules and expiry act only when apply runs.
#   "35 * * * *" with the description drift.
# A schedule with any description but apply only reports drift, so a typo changes no sandbox.
default:
  # No image is published. Build one that has sandhold, docker, git and curl.
  image: registry.example/sandhold-ci:latest

# This job needs no secret and reaches no target, so it is the only job that a fork gets.
validate:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - sandhold validate --drivers docker

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  script:
    - code=0
    - ci/connect sandhold plan --drivers docker --holds-dir sandboxes/holds --max-changes 25 --output markdown >plan.md || code=$?
    - >-
      curl --fail --silent --show-error --output /dev/null
      --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode body@plan.md
      "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
    - exit "$code"

apply:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SCHEDULE_DESCRIPTION == "apply"
  resource_group: sandhold-apply # One apply at a time.
  script:
    # Apply the newest commit, even if this job waited in the queue or is run again.
    - git fetch origin "$CI_DEFAULT_BRANCH"
    - git checkout --detach FETCH_HEAD
    - export CI_COMMIT_SHA="$(git rev-parse HEAD)"
    - ci/connect sandhold apply --drivers docker --auto-approve --holds-dir sandboxes/holds --max-changes 25 --audit-log audit.jsonl
  artifacts:
    when: always
    paths: [audit.jsonl]

drift:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule" && $CI_PIPELINE_SCHEDULE_DESCRIPTION != "apply"
  script:
    - ci/connect sandhold plan --drivers docker --holds-dir sandboxes/holds --detailed-exitcode
