# Variables to set: LAB_CONTEXT and PROD_CONTEXT (see ci/connect), and COMMENT_TOKEN, an
# access token with the scope api.
#
# Pipeline schedules to add: one at "5 * * * *", since schedules and expiry act only when
# apply runs, and one at "35 * * * *" with the variable TASK set to drift.
default:
  # No image is published. Build one that has sandhold, docker, git and curl.
  image: registry.example/sandhold-ci:latest

# It needs no secret and reaches no target, so it is all that a fork gets.
validate:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - sandhold validate --drivers docker

plan:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  script:
    - ci/connect
    - code=0
    - sandhold plan --drivers docker --holds-dir sandboxes/holds --max-changes 25 --output markdown >plan.md || code=$?
    - >-
      curl --fail --silent --show-error --output /dev/null
      --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode body@plan.md
      "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
    - exit "$code"

apply:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $TASK != "drift"
  resource_group: sandhold-apply # One apply at a time.
  script:
    - ci/connect
    # The newest files, also in a job that was queued or is repeated.
    - git fetch origin "$CI_DEFAULT_BRANCH"
    - git checkout --detach FETCH_HEAD
    - export CI_COMMIT_SHA="$(git rev-parse HEAD)"
    - sandhold apply --drivers docker --auto-approve --holds-dir sandboxes/holds --max-changes 25 --audit-log audit.jsonl
  artifacts:
    when: always
    paths: [audit.jsonl]

drift:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $TASK == "drift"
  script:
    - ci/connect
    - sandhold plan --drivers docker --holds-dir sandboxes/holds --detailed-exitcode
