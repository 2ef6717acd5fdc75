# Include this file, set BOUNDWATCH_REPOSITORY to your copy of Boundwatch, and add a job that extends .boundwatch.
.boundwatch:
  image: docker.io/library/python:3.12-bookworm
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  cache:
    key: boundwatch-$CI_JOB_NAME_SLUG
    paths: [.boundwatch-builds/]
    when: always
  script:
    # GitLab's variables are read by the shell, and so stay text. Under `variables:` they would be expanded.
    - |
      export BOUNDWATCH_CACHE="$CI_PROJECT_DIR/.boundwatch-builds" BOUNDWATCH_CACHE_SIZE="${BOUNDWATCH_CACHE_SIZE:-4G}"
      export BOUNDWATCH_CI_BASE="${BOUNDWATCH_CI_BASE-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}}"
      if [ "${CI_MERGE_REQUEST_EVENT_TYPE:-}" = merged_result ]; then
        export BOUNDWATCH_CI_HEAD="$CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"
      elif [ "${CI_MERGE_REQUEST_EVENT_TYPE:-}" = merge_train ]; then
        # The site never sees a train's commit, which is compared with what it is merged into.
        export BOUNDWATCH_CI_URL="" BOUNDWATCH_CI_BASE="$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      fi
      boundwatch_source=$(mktemp -d)
      git init --quiet "$boundwatch_source"
      git -C "$boundwatch_source" fetch --quiet --depth=1 -- \
        "${BOUNDWATCH_REPOSITORY:?must be the git address of Boundwatch}" "${BOUNDWATCH_REF:-HEAD}"
      git -C "$boundwatch_source" checkout --quiet FETCH_HEAD
    - bash "$boundwatch_source/deploy/ci/check.sh" "$CI_PROJECT_DIR/boundwatch-reports"
  artifacts:
    when: always
    expose_as: Boundwatch
    paths: [boundwatch-reports/]
    reports:
      junit: boundwatch-reports/boundwatch.xml
