#!/usr/bin/env bash
# Runs pytest on the versions that Colab comes with, which are the oldest that setup.cfg allows.
# Arguments go to pytest; without any it runs what `make test` runs.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! .venv-colab/installed -nt setup.cfg ]; then
    .venv/bin/python -m venv --clear .venv-colab
    .venv/bin/uv pip install --quiet --system-certs --python .venv-colab/bin/python --editable '.[dev]' \
        jax==0.7.2 flax==0.11.2 optax==0.2.8 orbax-checkpoint==0.12.4 grain==0.2.18 \
        tensorflow-datasets==4.9.10
    touch .venv-colab/installed
fi
.venv-colab/bin/python -m pytest "$@"
