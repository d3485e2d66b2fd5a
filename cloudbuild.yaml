# Runs the checks, then plans the deployment in _ROOT, and applies it only if _APPLY is true.
# docs/deploy.md shows how to start it.

substitutions:
  _ROOT: deploy
  _STATE_BUCKET: ""
  _STATE_PREFIX: bq-steward
  _APPLY: "false"

options:
  automapSubstitutions: true
  substitutionOption: ALLOW_LOOSE
  logging: CLOUD_LOGGING_ONLY

timeout: 3600s

steps:
  # The tests fetch Terraform, its providers and tflint with micromamba.
  - id: tools
    name: condaforge/miniforge3:26.7.2-0
    script: |
      #!/bin/sh
      /opt/conda/bin/conda create --yes --quiet --prefix .tools/micromamba micromamba

  - id: check
    name: python:3.11.15-bookworm
    script: |
      #!/bin/sh
      set -eu
      CI=true PATH="$PATH:$PWD/.tools/micromamba/bin" .ci/run
      # The plan refuses a bad steward.yaml too, but this names the line at fault.
      BQ_STEWARD_CONFIG="$_ROOT/steward.yaml" .venv/bin/python -c \
        'from bq_steward.runtime.config.loading import load_config; load_config()'

  - id: plan
    name: hashicorp/terraform:1.15.8
    script: |
      #!/bin/sh
      set -eu
      cd "$_ROOT"
      terraform init -input=false \
        -backend-config="bucket=${_STATE_BUCKET:?name the bucket that holds the state}" \
        -backend-config="prefix=$_STATE_PREFIX"
      terraform plan -input=false -lock-timeout=10m -out=deploy.tfplan

  - id: apply
    name: hashicorp/terraform:1.15.8
    script: |
      #!/bin/sh
      set -eu
      if [ "$_APPLY" != true ]; then
        echo "Nothing was applied. Set _APPLY=true to apply the plan."
        exit 0
      fi
      cd "$_ROOT"
      terraform apply -input=false -lock-timeout=10m deploy.tfplan
