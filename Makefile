# Every target sets up what it needs, in its own virtual environment.
PYTHON ?= python3
VENV ?= .venv
RUN := PYTHONPATH=. $(VENV)/bin/python

.PHONY: build test lint demo examples docs bench peers clean

build: $(VENV)/.build
	$(RUN) setup.py --quiet build_ext --inplace

# The whole suite on the best instruction set, then all that depends on the set on the others.
test: build $(VENV)/.test
	$(RUN) -m pytest -q
	for isa in $$($(RUN) -c "from fastconv._isa import supported; print(*supported[:-1])"); do \
		FASTCONV_ISA=$$isa $(RUN) -m pytest -q -m "not any_isa" || exit 1; \
	done

lint: $(VENV)/.build $(VENV)/.lint
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(VENV)/bin/cython-lint $$(find fastconv -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
	$(RUN) -m mypy

demo: build $(VENV)/.demo
	$(RUN) examples/demo.py $(if $(IMAGE),"$(IMAGE)")

# The first two download their weights from Hugging Face.
examples: build $(VENV)/.examples
	$(RUN) examples/piper_decoder.py
	$(RUN) examples/resnet18.py
	$(RUN) examples/stereo_warp.py
	$(RUN) examples/zarr_volume.py
	$(RUN) examples/check_backends.py

# Runs every Python block of the manual.
docs: build $(VENV)/.examples $(VENV)/.test
	$(RUN) -m tests.doc_blocks

# Compares with whichever peers are installed; `make peers` installs them all.
bench: build $(VENV)/.bench
	$(RUN) -m bench $(FILTER)

peers: $(VENV)/.peers
	$(RUN) -m pip uninstall --quiet --yes openvino-telemetry

clean:
	rm -rf build dist wheelhouse output
	find fastconv -name '*.so' -delete

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	$(RUN) -m pip install --quiet "pip>=25.1"

# A stamp for each of pyproject.toml's dependency groups.
$(VENV)/.%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(RUN) -m pip install --quiet --group $*
	touch $@
