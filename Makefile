# `make PYTHON=python3.12 ...` chooses the interpreter for a new .venv; the default is the newest.
BIN := .venv/bin

.PHONY: weights bench demo test test-slow notebooks lint install

demo: install
	$(BIN)/python -m bevis_jax.main --config=configs/demo.py

test: install
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

test-slow: install
	$(BIN)/python -m pytest -m slow

notebooks: install
	$(BIN)/python -m pytest tests/notebooks.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@if command -v shellcheck >/dev/null; then shellcheck launch/*.sh scripts/*.sh .ci/run; fi

# Rewrites the table in docs/performance.md. ROWS="crf unet" only prints those topics.
# PEERS=DIR uses an environment that already has benchmarks/peers/requirements.txt.
PEERS ?= .venv-peers
bench: install $(if $(filter .venv-peers,$(PEERS)),.venv-peers/installed)
	$(BIN)/python -m benchmarks.harness --peers="$(PEERS)" $(ROWS)

# Takes the oldest suitable Python, since spconv needs 3.11.
.venv-peers/installed: benchmarks/peers/requirements.txt
	"$$(sh scripts/find_pythons.sh | tail -n 1)" -m venv --clear .venv-peers
	.venv-peers/bin/python -m pip install --quiet --prefer-binary --requirement $<
	@touch $@

# Retrains the bundled model. FURNITURE is a folder of Sweet Home 3D's libraries.
FURNITURE ?= /usr/share/sweethome3d/furniture
weights: install
	$(BIN)/python -m bevis_jax.main --config=rooms_sparse --config.data.furniture="$(FURNITURE)"
	$(BIN)/python scripts/bundle.py runs/rooms_sparse

install: .venv/installed

.venv/installed: setup.cfg
	@if [ -f $@ ]; then $(BIN)/python -m pip install --quiet --editable '.[dev]'; \
	else sh scripts/make_venv.sh .venv "$(PYTHON)"; fi
	@touch $@
