# Each target sets up what it needs in .venv. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV ?= .venv
RUN := $(VENV)/bin/python
INSTALL := $(RUN) -m pip install --quiet --disable-pip-version-check
# A benchmark is a module, or a module and one of its parts. The races are timed, so each runs alone.
RACES := speed tables_speed scaling paths interfaces process families_speed shapes cluster \
	mixed.speed bma dirichlet.speed dirichlet.jags
SCORES := limits noise inference_bands inference_tests accuracy inference_errors series forecasts \
	families inference_coefficients mixed.size mixed.coverage mixed.curves mixed.tables interactions \
	differences nested ablation priors terms dirichlet.linear dirichlet.others \
	dirichlet.curves paper figures

# .r holds conda-forge's R where the system cannot provide one. That R needs its own C++ library,
# which must be loaded before numpy loads the system's.
export PATH := $(CURDIR)/.r/bin:$(PATH)
WITH_R = LD_PRELOAD="$$(find $(CURDIR)/.r/lib/libstdc++.so.6 2>/dev/null) $$LD_PRELOAD" $(RUN)

.PHONY: demo test suite oldest newest lint paper bench references r

demo: $(VENV)/has-plot
	$(RUN) examples/boston.py

test: lint suite

suite: $(VENV)/has-test r
	OPENBLAS_NUM_THREADS=1 $(WITH_R) -m pytest -n 2

# The suite at every lower bound in pyproject.toml. The version of rpy2 follows R's.
oldest:
	mkdir -p .venv-oldest
	sed -nE '/rpy2/d; s/.*"([a-z-]+)(\[[a-z,]+\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml > .venv-oldest/pins
	PIP_CONSTRAINT=$(CURDIR)/.venv-oldest/pins $(MAKE) suite VENV=.venv-oldest

# The suite on conda-forge's latest Python, with the latest of everything else.
newest:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-python --channel conda-forge python
	$(MAKE) suite VENV=.venv-newest PYTHON=.venv-python/bin/python

lint: $(VENV)/has-dev
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy

paper: $(VENV)/has-plot
	$(RUN) -m benchmarks.paper

bench: $(VENV)/has-bench r
	$(MAKE) -j1 $(RACES:%=.bench/%.md)
	OPENBLAS_NUM_THREADS=1 $(MAKE) -j2 $(SCORES:%=.bench/%.md)

# Each table is kept, so a run that is stopped goes on from there. Delete .bench to start again.
.bench/%.md:
	@mkdir -p .bench
	$(WITH_R) -m benchmarks.$(subst ., ,$*) > $@.part
	@mv $@.part $@

references: r
	Rscript data/references/record.R

r: | $(RUN)
	bash .ci/provide-r $(RUN)

$(RUN):
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/has-%
$(VENV)/has-%: pyproject.toml | $(RUN)
	$(INSTALL) --editable ".[$*]"
	touch $@
