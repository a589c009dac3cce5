# For a cluster that has Ray but not our dependencies:
#   ray job submit --working-dir . --runtime-env jobs/runtime-env.yaml -- python jobs/sweep.py …
# Each node installs what the uploaded pyproject.toml asks for, so it must reach a package index.
pip:
  - ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}
config:
  setup_timeout_seconds: 1800
