# Each target sets up what it needs in .venv. Choose the interpreter with PYTHON=python3.12.
PYTHON ?= python3
VENV ?= .venv
RUN := $(VENV)/bin/python
INSTALL := $(RUN) -m pip install --quiet --disable-pip-version-check
BENCHMARKS := $(shell grep -l '^if __name__ == "__main__"' benchmarks/*.py)

# .r holds conda-forge's R where the system cannot provide one. That R needs its own C++ library,
# which must be loaded before numpy loads the system's.
export PATH := $(CURDIR)/.r/bin:$(PATH)
WITH_R = LD_PRELOAD="$$(find $(CURDIR)/.r/lib/libstdc++.so.6 2>/dev/null) $$LD_PRELOAD" $(RUN)

.PHONY: demo test lint paper bench references r

demo: $(VENV)/has-plot
	$(RUN) examples/boston.py

test: lint r
	OPENBLAS_NUM_THREADS=1 $(WITH_R) -m pytest -n 2

lint: $(VENV)/has-dev
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy

paper: $(VENV)/has-plot
	$(RUN) -m benchmarks.paper

bench: $(VENV)/has-bench r
	set -e; for module in $(subst /,.,$(BENCHMARKS:.py=)); do $(WITH_R) -m $$module; done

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
