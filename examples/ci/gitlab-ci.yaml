# Copy to .gitlab-ci.yml, with ship.sh as ci/ship.sh. The job's image needs slipway,
# argo and kubectl, and the file variable KUBECONFIG holds the slipway-ci account's file.
check:
  stage: test
  script:
    - slipway check submission.yaml

ship:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: [submission.yaml]
  script:
    - ci/ship.sh submission.yaml >ship.env
  artifacts:
    reports:
      # Later jobs get SUBMISSION_ID and ENDPOINT as variables.
      dotenv: ship.env
