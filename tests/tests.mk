# The tests, the benchmarks and the checkers. Included by the Makefile.

# The files whose names start with cuda_ need the toolkit's headers.
TEST_SOURCES := $(filter-out $(if $(NVCC),,tests/c/cuda_%),$(wildcard tests/c/*.c))
C_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(TEST_SOURCES)))
FAKES := $(BUILD)/tests/fakes/libcuda.so.1 $(BUILD)/tests/fakes/libzeros.so \
    $(BUILD)/tests/fakes/libslow.so $(BUILD)/tests/fakes/libflaky.so \
    $(BUILD)/tests/fakes/libfunctions.so
LUAUNIT := $(call lua_module,luaunit)

.PHONY: test-programs test-long manual
.SECONDARY: $(C_TESTS:=.o) $(BUILD)/tests/c/support.o

$(BUILD)/tests/c/%_test: $(BUILD)/tests/c/%_test.o $(BUILD)/tests/c/support.o $(OBJECTS)
	@echo "LINK $@"
	@$(LINK) $^ -lcmocka $(LUA_STATIC) $(SYSTEM_LIBS) -o $@

$(BUILD)/tests/fakes/libcuda.so.1: tests/c/fake_driver.c
$(BUILD)/tests/fakes/libzeros.so: tests/c/fake_cblas.c
$(BUILD)/tests/fakes/libslow.so: tests/c/slow_cblas.c
$(BUILD)/tests/fakes/libflaky.so: tests/c/flaky_cblas.c
$(BUILD)/tests/fakes/libfunctions.so: tests/c/functions.c
$(FAKES):
	@mkdir -p $(@D)
	@$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O1 -shared -fPIC $^ -o $@

# A fake cuBLAS and driver in one file, a client of them, and a host that loads the client privately.
APPLY := $(BUILD)/tests/apply
APPLY_PROGRAMS := $(if $(SANITIZE),,$(if $(NVCC),$(APPLY)/client.so $(APPLY)/host))
WITH_CUBLASLT = $(addprefix -L,$(CUDA_LIBRARIES)) $(addprefix -Wl$(COMMA)-rpath$(COMMA),$(CUDA_LIBRARIES)) \
    -lcublasLt
CUDA_LIBRARIES = $(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/lib)
$(APPLY)/libcublas_fake.so: tests/c/cuda_fake_cublas.c tests/c/cuda_fake_cublas.h
	@mkdir -p $(@D) && ln -sf $(@F) $(@D)/libcuda.so.1
	@$(CC) $(LANGUAGE) $(WARNINGS) -O1 -shared -fPIC $< $(WITH_CUBLASLT) -o $@ \
	    -Wl,--version-script=bindings/preload/versions.map
$(APPLY)/client.so: tests/c/cuda_apply_client.c $(APPLY)/libcublas_fake.so
	@$(CC) $(LANGUAGE) $(WARNINGS) -O1 -shared -fPIC $< -L$(@D) -lcublas_fake $(WITH_CUBLASLT) -o $@
$(APPLY)/host: tests/c/cuda_apply_host.c
	@mkdir -p $(@D) && $(CC) $(LANGUAGE) $(WARNINGS) $< -ldl -o $@

# The simulated GPU. One library is its driver and NVML, and the other its cuBLAS and cuBLASLt.
SIMULATOR := $(BUILD)/tests/simulator
SIMULATOR_SOURCES := $(if $(NVCC),$(wildcard tests/simulator/*.c))
SIMULATOR_LIBRARIES := $(if $(SANITIZE),,$(if $(NVCC),$(SIMULATOR)/libcublas.so.13))
SIMULATED_CUBLAS := $(addprefix $(SIMULATOR)/,calls.o cublas.o cublaslt.o descriptors.o)
$(SIMULATOR)/%.o: tests/simulator/%.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -fvisibility=default -MMD -MP -c $< -o $@
$(SIMULATOR)/core.a: $(filter $(BUILD)/core/%,$(OBJECTS))
	@mkdir -p $(@D) && rm -f $@ && $(AR) qcs $@ $^
$(SIMULATOR)/libcuda.so.1: $(filter-out $(SIMULATED_CUBLAS),$(SIMULATOR_SOURCES:%.c=$(BUILD)/%.o)) \
    $(SIMULATOR)/core.a
	@$(LINK) -shared -Wl,-z,defs,-Bsymbolic,-soname,libcuda.so.1 $^ -lm -pthread -o $@
	@ln -sf $(@F) $(@D)/libnvidia-ml.so.1
$(SIMULATOR)/libcublas.so.13: $(SIMULATED_CUBLAS) $(SIMULATOR)/core.a $(SIMULATOR)/libcuda.so.1
	@$(LINK) -shared -Wl,-z,defs,-Bsymbolic $^ -lm -pthread -o $@
	@ln -sf $(@F) $(@D)/libcublas.so.12

# Beside the test programs, so that the build folder can be copied to a node that has no Lua.
$(BUILD)/tests/luaunit.lua: $(LUAUNIT)
	$(if $(LUAUNIT),,$(error luaunit is needed; "make deps" installs it))
	@mkdir -p $(@D) && cp $< $@

$(BUILD)/tests/host: scripts/examples/host.c $(BUILD)/libblasbench.a
	@$(LINK) $(WARNINGS) -Ibindings $^ $(LUA_STATIC) $(SYSTEM_LIBS) -o $@

$(BUILD)/tests/cuda_host: tests/c/cuda_host.cu $(BUILD)/libblasbench.a
	@echo "NVCC $<"
	@$(NVCC) -arch=sm_80 -Ibindings $^ $(LUA_ALONE:-l%=-l:lib%.a) -o $@

$(BUILD)/tests/locales/de_DE.UTF-8:
	@mkdir -p $(@D) && localedef -i de_DE -f UTF-8 $@

test-programs: all $(C_TESTS) $(FAKES) $(BUILD)/tests/luaunit.lua $(BUILD)/tests/host $(APPLY_PROGRAMS) \
    $(SIMULATOR_LIBRARIES) \
    $(BUILD)/tests/locales/de_DE.UTF-8 $(if $(SANITIZE),,$(if $(NVCC),$(BUILD)/tests/cuda_host))

# The tests leave the user's own cache of nvcc's outputs alone.
test test-long manual: export XDG_CACHE_HOME = $(abspath $(BUILD))/cache

# LeakSanitizer guesses the size of a library's thread-local storage, and can crash if it is wrong.
test test-long: export ASAN_OPTIONS ?= intercept_tls_get_addr=0

# With COVERAGE=1, the simulated GPU runs a program that counts the lines of the CUDA backend, and the
# tests fail if too few have run. With STRICT=1, they fail if one is skipped for want of a tool.
COVERED := $(BUILD)/covered
COVERED_OBJECTS := $(patsubst %.c,$(COVERED)/%.o,$(WITH_TOOLKIT))
$(COVERED)/%.o: %.c $(BUILD)/%.o
	@mkdir -p $(@D) && $(COMPILE) -O0 --coverage -c $< -o $@
$(COVERED)/blasbench: $(PROGRAM_SOURCES:%.c=$(BUILD)/%.o) $(COVERED_OBJECTS) \
    $(filter-out $(BUILD)/$(CUDA)/%,$(OBJECTS))
	@$(LINK) --coverage -Wl,-E $^ $(LUA_STATIC) $(SYSTEM_LIBS) -o $@

RUN_TESTS = $(BUILD)/blasbench tests/run.lua --build $(BUILD) $(if $(STRICT),--strict)

test: test-programs $(if $(COVERAGE),$(COVERED)/blasbench)
ifdef COVERAGE
	@rm -f $(COVERED_OBJECTS:.o=.gcda)
	@SIMULATED_PROGRAM=$(COVERED)/blasbench $(RUN_TESTS)
	@gcov -n $(COVERED_OBJECTS) | $(BUILD)/blasbench tests/coverage.lua
else
	@$(RUN_TESTS)
endif

test-long: test-programs
	@$(RUN_TESTS) --long
	+@tests/toolkits.sh $(BUILD)

# Loads a cuBLAS as blasbench does, and names each function that it lacks.
$(BUILD)/tests/symbols: $(BUILD)/tests/c/cuda_symbols.o $(OBJECTS)
	@$(LINK) $^ $(LUA_STATIC) $(SYSTEM_LIBS) -o $@

manual: all $(BUILD)/tests/luaunit.lua
	@$(BUILD)/blasbench tests/manual.lua --build $(BUILD) $(if $(GPU),--gpu)

$(BUILD)/tests/bench/%: tests/bench/%.cu tests/bench/must.h
	$(if $(NVCC),,$(error the benchmarks need the CUDA Toolkit))
	@mkdir -p $(@D)
	$(NVCC) -O2 -arch=sm_80 $< -lcublasLt -lcublas -o $@

$(BUILD)/tests/bench/%.so: tests/bench/%.cu
	$(if $(NVCC),,$(error the benchmarks need the CUDA Toolkit))
	@mkdir -p $(@D)
	$(NVCC) -O2 -arch=sm_80 -shared -Xcompiler -fPIC $< -lcublas -o $@

.PHONY: bench-long
bench bench-long: all $(addprefix $(BUILD)/tests/bench/,plain_loop plain_gemm sequence call_cost.so)
	@$(BUILD)/blasbench tests/bench/bench.lua --program $(BUILD)/blasbench \
	    --peers $(BUILD)/tests/bench $(if $(filter %-long,$@),--long) \
	    $(addprefix --commit ,$(shell git describe --always --dirty 2>/dev/null))

C_FILES := $(call files_in,core bindings scripts tests,*.[ch]) $(call files_in,core tests,*.cu)
TIDY_FILES := $(sort $(SOURCES) core/backends/cuda/no_toolkit.c $(PROGRAM_SOURCES) $(PRELOAD_SOURCES) \
    $(TEST_SOURCES) $(SIMULATOR_SOURCES) $(wildcard scripts/examples/*.c))
# The steps that the analyzer may take in one function. Its default takes several times as long.
ANALYZER_BUDGET ?= -Xclang -analyzer-config -Xclang max-nodes=50000
LUA_LANGUAGE_SERVER ?= lua-language-server
BIOME ?= biome
RUFF ?= ruff
MYPY ?= mypy
PYTHON_CONFIG := bindings/python/pyproject.toml
RUFF_OPTIONS := --config $(PYTHON_CONFIG) --no-cache bindings/python scripts tests
BIOME_STYLE := --indent-style=space --line-width=100

.PHONY: reference
reference: $(BUILD)/blasbench
	$< scripts/packaging/gen_routine_docs.lua page > docs/routines.md
	$< scripts/packaging/gen_routine_docs.lua annotations > scripts/types/entry_points.d.lua
	for page in commands keys fields defects lua c python; do \
	    $< scripts/packaging/gen_reference.lua $$page --program $< > docs/reference-$$page.md || exit; \
	done

format:
	@clang-format -i $(C_FILES)
	@$(BIOME) format --write $(BIOME_STYLE) $(PAGE_SOURCES)
	@$(RUFF) format --quiet $(RUFF_OPTIONS)

tidy/%: $(BUILD)/sources.inc $(if $(NVCC),$(BUILD)/shapes.inc)
	@echo "TIDY $*"
	@clang-tidy --quiet $* -- $(ANALYZER_BUDGET) $(LANGUAGE) -Ibindings $(WARNINGS) 2>/dev/null

lint: $(TIDY_FILES:%=tidy/%)
	@echo "clang-format"
	@clang-format --dry-run --Werror $(C_FILES)
	$(BIOME) check --error-on-warnings $(BIOME_STYLE) $(PAGE_SOURCES)
	$(RUFF) format --check $(RUFF_OPTIONS)
	$(RUFF) check $(RUFF_OPTIONS)
	$(MYPY) --config-file $(PYTHON_CONFIG) --cache-dir $(BUILD)/mypy bindings/python \
	    $(wildcard scripts/examples/*.py)
	luacheck --quiet scripts tests
	$(LUA_LANGUAGE_SERVER) --check=scripts --checklevel=Warning \
	    --configpath=$(abspath .luarc.json) --logpath=$(abspath $(BUILD))/lua-language-server
