# Every target sets up what it needs, in its own virtual environment.
PYTHON ?= python3
VENV ?= .venv
RUN := PYTHONPATH=. $(VENV)/bin/python
# A process for each core. Their idle threads must sleep, or they would spin in each other's way.
PYTEST := OMP_WAIT_POLICY=passive $(RUN) -m pytest -q -n auto --maxprocesses 8 --dist worksteal
TOOLS := PATH="$(abspath $(VENV))/bin:$$PATH"

.PHONY: build test test-peers sanitize wheel lint demo examples docs bench peers clean

build: $(VENV)/.build
	$(RUN) setup.py --quiet build_ext --inplace

# The whole suite on the best instruction set, then all that depends on the set on the others.
test: build $(VENV)/.test
	FASTCONV_ISA= $(PYTEST)
	others=$$($(RUN) -c "from fastconv._core.isa import supported; print(*supported[:-1])") && \
	for isa in $$others; do \
		FASTCONV_ISA=$$isa $(PYTEST) -m "not any_isa" --ignore fastconv/testing || exit 1; \
	done

# The tests that `make test` skips unless a peer is installed. The import fails where they would.
test-peers: build $(VENV)/.test $(VENV)/.test-peers
	$(RUN) -c "import cv2, onnx, onnxruntime, PIL, scipy, torch"
	$(PYTEST) fastconv/onnx $$(grep -rl importorskip tests --include='*.py')

# The suite on a separate gcc build with ASan, UBSan and bounds checks, for one instruction set.
# Python keeps memory at exit, so leaks have a test of their own. ASan must find libstdc++ loaded.
ISA ?= $(if $(filter x86_64,$(shell uname -m)),avx2,baseline)
# With FOLDERS=_shared, only that folder is compiled so, and the others come from the usual build.
FOLDERS ?= *
SANITIZED := FASTCONV_SANITIZE=1 FASTCONV_FOLDERS='$(FOLDERS)' FASTCONV_ISA=$(ISA)
sanitize: $(VENV)/.build $(VENV)/.test $(if $(filter *,$(FOLDERS)),,build)
	rm -rf build/sanitize/lib
	$(SANITIZED) $(RUN) setup.py --quiet build --build-base build/sanitize \
		--build-lib build/sanitize/lib build_ext --only $(ISA)
	cp -rn fastconv build/sanitize/lib
	cp -r pyproject.toml docs examples tests build/sanitize/lib
	cd build/sanitize/lib && $(SANITIZED) PYTHONMALLOC=malloc OMP_WAIT_POLICY=passive \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16 \
		LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		$(abspath $(VENV))/bin/python -m pytest -q -n 2 --capture=sys -m "not unsanitized" $(TESTS)

# Builds the sdist, and from it a manylinux wheel with its own OpenMP runtime. Then tries the wheel.
wheel: $(VENV)/.wheel
	rm -rf dist wheelhouse
	$(VENV)/bin/python -m build
	$(TOOLS) auditwheel repair --strip dist/*.whl
	$(PYTHON) -m venv --clear build/installed
	build/installed/bin/pip install --quiet wheelhouse/*.whl
	build/installed/bin/python -I tests/installed.py
	test $$(cat wheelhouse/*.whl | wc -c) -le 5000000

lint: $(VENV)/.build $(VENV)/.lint
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	find bench fastconv -name '*.pyx' -o -name '*.pxd' | $(TOOLS) xargs -P 4 -n 32 cython-lint
	$(RUN) -m mypy

demo: build $(VENV)/.demo
	$(RUN) examples/demo.py $(if $(IMAGE),"$(IMAGE)")

# The first three download their weights from Hugging Face.
examples: build $(VENV)/.examples
	$(RUN) examples/piper_decoder.py
	$(RUN) examples/resnet18.py
	$(RUN) examples/onnx_evaluator.py
	$(RUN) examples/photo_batch.py
	$(RUN) examples/stereo_warp.py
	$(RUN) examples/registration.py
	$(RUN) examples/zarr_volume.py
	$(RUN) examples/check_backends.py --ops "max_pool1d" --dtypes float32

# Runs every Python block of the manual.
docs: build $(VENV)/.examples $(VENV)/.test $(VENV)/.test-peers
	$(RUN) -m tests.doc_blocks

# Compares with whichever peers are installed; `make peers` installs them all.
bench: build $(VENV)/.bench
	set -f; $(RUN) -m bench $(FILTER)

# ncnn would bring a second OpenCV.
peers: $(VENV)/.peers
	$(RUN) -m pip install --quiet --no-deps ncnn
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
