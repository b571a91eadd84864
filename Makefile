# Every target sets up what it needs, in its own virtual environment.
PYTHON ?= python3
VENV ?= .venv
RUN := PYTHONPATH=. $(VENV)/bin/python
TOOLS := PATH="$(abspath $(VENV))/bin:$$PATH"

.PHONY: build test test-torch test-onnx test-porting sanitize wheel lint demo examples docs bench peers clean

build: $(VENV)/.build
	$(RUN) setup.py --quiet build_ext --inplace

# The whole suite on the best instruction set, then all that depends on the set on the others.
test: build $(VENV)/.test
	FASTCONV_ISA= $(RUN) -m pytest -q
	others=$$($(RUN) -c "from fastconv._core.isa import supported; print(*supported[:-1])") && \
	for isa in $$others; do \
		FASTCONV_ISA=$$isa $(RUN) -m pytest -q -m "not any_isa" || exit 1; \
	done

# The tests that `make test` skips unless PyTorch happens to be installed.
test-torch: build $(VENV)/.test $(VENV)/.torch
	$(RUN) -m pytest -q tests/core/test_torch.py

# What `make test` skips without onnx. The import fails where a test would skip.
test-onnx: build $(VENV)/.test $(VENV)/.onnx
	$(RUN) -c "import onnx, onnxruntime"
	$(RUN) -m pytest -q fastconv/onnx tests/onnx tests/test_api_reference.py

# Runs the manual's rows on porting a warp against the libraries themselves.
test-porting: build $(VENV)/.test $(VENV)/.porting
	$(RUN) -c "import cv2, scipy, torch"
	$(RUN) -m pytest -q tests/sample/test_porting.py

# The suite on a separate gcc build with ASan, UBSan and bounds checks, for one instruction set.
# Python keeps memory at exit, so leaks have a test of their own. ASan must find libstdc++ loaded.
ISA ?= $(if $(filter x86_64,$(shell uname -m)),avx2,baseline)
SANITIZED := FASTCONV_SANITIZE=1 FASTCONV_ISA=$(ISA)
sanitize: $(VENV)/.build $(VENV)/.test
	$(SANITIZED) $(RUN) setup.py --quiet build --build-base build/sanitize \
		--build-lib build/sanitize/lib build_ext --only $(ISA)
	cp -r pyproject.toml docs examples tests build/sanitize/lib
	cd build/sanitize/lib && $(SANITIZED) PYTHONMALLOC=malloc \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16 \
		LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		$(abspath $(VENV))/bin/python -m pytest -q --capture=sys -m "not unsanitized" $(TESTS)

# Builds the sdist, and from it a manylinux wheel with its own OpenMP runtime. Then tries the wheel.
wheel: $(VENV)/.wheel
	rm -rf dist wheelhouse
	$(VENV)/bin/python -m build
	$(TOOLS) auditwheel repair --strip dist/*.whl
	test $$(cat wheelhouse/*.whl | wc -c) -le 5000000
	$(PYTHON) -m venv --clear build/installed
	build/installed/bin/pip install --quiet wheelhouse/*.whl
	build/installed/bin/python -I tests/installed.py

lint: $(VENV)/.build $(VENV)/.lint
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(TOOLS) cython-lint $$(find bench fastconv -name '*.pyx' -o -name '*.pxd')
	$(RUN) -m mypy

demo: build $(VENV)/.demo
	$(RUN) examples/demo.py $(if $(IMAGE),"$(IMAGE)")

# The first three download their weights from Hugging Face.
examples: build $(VENV)/.examples
	$(RUN) examples/piper_decoder.py
	$(RUN) examples/resnet18.py
	$(RUN) examples/onnx_evaluator.py
	$(RUN) examples/stereo_warp.py
	$(RUN) examples/zarr_volume.py
	$(RUN) examples/check_backends.py

# Runs every Python block of the manual.
docs: build $(VENV)/.examples $(VENV)/.test
	$(RUN) -m tests.doc_blocks

# Compares with whichever peers are installed; `make peers` installs them all.
bench: build $(VENV)/.bench
	set -f; $(RUN) -m bench $(FILTER)

peers: $(VENV)/.peers
	$(RUN) -m pip uninstall --quiet --yes openvino-telemetry

clean:
	rm -rf build dist wheelhouse output
	find fastconv -name '*.so' -delete

$(VENV)/pip-is-recent:
	$(PYTHON) -m venv $(VENV)
	$(RUN) -m pip install --quiet "pip>=25.1"
	touch $@

# A stamp for each of pyproject.toml's dependency groups.
$(VENV)/.%: pyproject.toml | $(VENV)/pip-is-recent
	$(RUN) -m pip install --quiet --group $*
	touch $@
