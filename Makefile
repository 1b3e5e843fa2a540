# Goals: deps, all, run, test, test-long, manual, bench, bench-long, lint, format, reference,
# install, uninstall, rockspec, dist and clean.
#
#   BUILD=dir      where everything built goes
#   CUDA_HOME=dir  the CUDA Toolkit; CUDA_HOME=none builds the CPU device alone
#   SANITIZE=1     build with ASan and UBSan
#   PREFIX=dir     where to install, below DESTDIR if that is given

BUILD ?= build

.PHONY: all deps run test bench lint format clean FORCE

# Several goals are made one after another, each by a make of its own. That one then sees the
# packages that "deps" has installed, and "clean" or a test never runs beside another goal.
ifneq ($(word 2,$(MAKECMDGOALS)),)

.PHONY: $(MAKECMDGOALS) in-order
$(MAKECMDGOALS): in-order
	@:
in-order:
	@set -e; for goal in $(MAKECMDGOALS); do \
	    $(MAKE) --no-print-directory $$goal FOR_LINT=$(filter lint,$(MAKECMDGOALS)); done

else ifeq ($(MAKECMDGOALS),deps)

deps:
	@scripts/packaging/deps.sh $(FOR_LINT)

else

# Use every core, unless the command line or a parent make has chosen a number of jobs.
ifeq ($(filter -j%,$(MAKEFLAGS) $(shell echo "$$MAKEFLAGS")),)
MAKEFLAGS += -j$(shell nproc)
endif

ifeq ($(CUDA_HOME),)
CUDA_HOME := $(or $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))),/usr/local/cuda)
endif
NVCC := $(wildcard $(CUDA_HOME)/bin/nvcc)

LUA_PACKAGE := $(firstword $(foreach name,lua5.4 lua-5.4 lua,\
    $(shell pkg-config --exists '$(name) >= 5.4' 2>/dev/null && echo $(name))))
lua_module = $(firstword $(wildcard \
    $(foreach version,5.4 5.3 5.1,$(addsuffix /lua/$(version)/$1.lua,/usr/share /usr/local/share))))
ARGPARSE := $(call lua_module,argparse)
YAJL_HEADER := $(filter %/yajl_parse.h,$(shell echo | $(CC) -include yajl/yajl_parse.h -M -x c - 2>/dev/null))
FFI_INCLUDES := $(shell pkg-config --cflags libffi 2>/dev/null)
FFI_HEADER := $(filter %/ffi.h,$(shell echo | $(CC) $(FFI_INCLUDES) -include ffi.h -M -x c - 2>/dev/null))
# libffi and YAJL are linked in if the system has them as position-independent code, as Debian does.
FFI_ARCHIVE := $(wildcard $(shell $(CC) -print-file-name=libffi_pic.a))
YAJL_ARCHIVE := $(wildcard $(shell $(CC) -print-file-name=libyajl_s.a))
ifneq ($(filter-out clean uninstall rockspec dist,$(or $(MAKECMDGOALS),all)),)
ifeq ($(and $(LUA_PACKAGE),$(ARGPARSE),$(YAJL_HEADER),$(FFI_HEADER)),)
$(error Lua 5.4, libffi and YAJL with their headers, and argparse are needed; "make deps" installs them)
endif
endif
lua_config = $(if $(LUA_PACKAGE),$(shell pkg-config $1 $(LUA_PACKAGE)))
LUA_INCLUDES := $(patsubst -I%,%,$(call lua_config,--cflags-only-I))
LUA_HEADER := $(firstword $(wildcard $(addsuffix /lua.h,$(LUA_INCLUDES) /usr/include)))
LUA_SHARED := $(call lua_config,--libs)
LUA_ALONE := $(filter-out -lm -ldl,$(LUA_SHARED))
LUA_STATIC := -Wl,-Bstatic $(LUA_ALONE) -Wl,-Bdynamic

VERSION := $(shell sed -n 's/.*BLASBENCH_VERSION "\(.*\)"/\1/p' bindings/blasbench.h)
SONAME := libblasbench.so.0
OBJCOPY ?= objcopy

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wno-missing-field-initializers
SANITIZERS := $(if $(SANITIZE),-fsanitize=address$(shell echo ,)undefined -fno-sanitize-recover=all)
# The reference's compensated sums must be rounded as they are written. -fopenmp-simd only vectorizes
# the loops that ask for it, and needs no library.
LANGUAGE := -std=c11 -D_GNU_SOURCE -ffp-contract=off -fopenmp-simd -fno-strict-aliasing \
    -I. -I$(BUILD) $(FFI_INCLUDES) \
    $(addprefix -isystem ,$(LUA_INCLUDES) $(if $(NVCC),$(wildcard \
        $(filter-out /usr/include,$(CUDA_HOME)/include) $(CUDA_HOME)/targets/*/include))) \
    -DBB_KERNELS_FILE='"$(BUILD)/kernels.fatbin"'
COMPILE := $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden $(SANITIZERS) $(CPPFLAGS) $(CFLAGS)
LINK := $(CC) $(SANITIZERS) -Wl,--exclude-libs=libffi_pic.a:libyajl_s.a $(LDFLAGS)
SYSTEM_LIBS := $(if $(FFI_ARCHIVE),,$(shell pkg-config --libs libffi 2>/dev/null)) \
    $(if $(YAJL_ARCHIVE),,-lyajl) -lm -ldl -pthread

files_in = $(sort $(shell find $1 -name '$2'))
CUDA := core/backends/cuda
WITHOUT_TOOLKIT := $(addprefix $(CUDA)/,no_toolkit.c capabilities.c detect.c library_search.c nvrtc.c \
    unsupported.c)
WITH_TOOLKIT := $(filter-out %/no_toolkit.c,$(wildcard $(CUDA)/*.c))
PROGRAM_SOURCES := $(wildcard bindings/program/*.c)
PRELOAD_SOURCES := $(if $(NVCC),$(wildcard bindings/preload/*.c))
PRELOAD := $(if $(NVCC),$(BUILD)/libblasbench_apply.so)
SOURCES := $(filter-out $(CUDA)/% bindings/program/% bindings/preload/%,\
        $(call files_in,core bindings,*.c)) \
    $(if $(NVCC),$(WITH_TOOLKIT),$(WITHOUT_TOOLKIT))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(FFI_ARCHIVE) $(YAJL_ARCHIVE)
LUA_SOURCES := $(call files_in,scripts/blasbench scripts/presets,*.lua)
PAGE_SOURCES := $(wildcard scripts/blasbench/report/page.*)

# The slowest file starts first.
all: $(if $(NVCC),$(BUILD)/kernels.fatbin) \
    $(BUILD)/blasbench $(BUILD)/libblasbench.so $(BUILD)/libblasbench.a $(BUILD)/blasbench.so
	@$(if $(NVCC),,echo "No CUDA Toolkit in $(CUDA_HOME): this build has the CPU device alone.")

run: all
	@$(BUILD)/blasbench gemm

clean:
	rm -rf $(BUILD)

# Writes $1 to the target, unless it has that already and so need not look new.
define write_if_changed
@mkdir -p $(@D) && printf '%s\n' $1 >$@.new && { cmp -s $@.new $@ && rm $@.new || mv $@.new $@; }
endef

$(BUILD)/flags: FORCE
	$(call write_if_changed,'$(subst ',,$(COMPILE) $(LINK) $(NVCC))')

source_line = 'BB_SOURCE(bb_source_$(subst .,_,$1), "$1", "$2")'
$(BUILD)/sources.inc: FORCE
	$(call write_if_changed,$(foreach file,$(LUA_SOURCES),\
	    $(call source_line,$(subst /,.,$(file:scripts/%.lua=%)),$(file))) \
	    $(foreach file,$(PAGE_SOURCES),$(call source_line,$(notdir $(file)),$(file))) \
	    $(if $(PRELOAD),$(call source_line,preload,$(PRELOAD))) \
	    $(call source_line,blasbench.argparse,$(ARGPARSE)) \
	    $(call source_line,notices.yajl,$(YAJL_HEADER)) $(call source_line,notices.lua,$(LUA_HEADER)) \
	    $(call source_line,notices.ffi,$(FFI_HEADER)))

$(BUILD)/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/bindings/module.o: $(BUILD)/sources.inc $(LUA_SOURCES) $(PAGE_SOURCES) $(ARGPARSE) $(PRELOAD)
$(BUILD)/$(CUDA)/device.o: $(BUILD)/kernels.fatbin
$(BUILD)/$(CUDA)/cublaslt_algo.o: $(BUILD)/shapes.inc

# The tiles, stages and clusters that this toolkit's cuBLASLt knows by name.
$(BUILD)/shapes.inc: $(BUILD)/flags
	@echo '#include <cublasLt.h>' | $(COMPILE) -E - | sed -nE \
	    's/^ *CUBLASLT_(MATMUL_TILE|MATMUL_STAGES|CLUSTER_SHAPE)_([0-9][0-9A-Zx]*) = .*/\1(\2)/p' >$@

# The kernels are compiled to PTX once, and that is assembled for each architecture. Code for one
# compute capability runs on the later ones of its generation, and the PTX runs on future GPUs.
ARCHITECTURES = $(filter sm_70 sm_75 sm_80 sm_90 sm_100 sm_120,$(shell $(NVCC) --list-gpu-code))
OLDEST = $(patsubst sm_%,compute_%,$(or $(filter sm_70,$(ARCHITECTURES)),sm_75))
$(BUILD)/kernels.fatbin: $(CUDA)/kernels.cu $(CUDA)/kernels.h \
    $(wildcard core/kernels/*.h core/numeric/*.h) $(BUILD)/flags
	@echo "NVCC $<"
	@$(NVCC) -I. -fatbin -fmad=false --threads 0 -Wno-deprecated-gpu-targets $< -o $@ \
	    $(foreach code,$(OLDEST) $(ARCHITECTURES),-gencode arch=$(OLDEST),code=$(code))

WRAPPERS := $(BUILD)/bindings/preload/wrappers_12.o $(BUILD)/bindings/preload/wrappers_13.o
$(WRAPPERS): $(BUILD)/bindings/preload/wrappers_%.o: bindings/preload/wrappers.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "CC $< for cuBLAS $*"
	@$(COMPILE) -DBB_CUBLAS_MAJOR=$* -MMD -MP -c $< -o $@

# The library that "blasbench apply" preloads. It takes from the core only what describes a call.
PRELOAD_PARTS := $(filter-out %/wrappers.c,$(PRELOAD_SOURCES)) core/base/error.c core/base/format.c \
    $(wildcard core/call/*.c core/numeric/*.c core/routines/*.c) \
    $(addprefix $(CUDA)/,cublas_enums.c cublaslt_algo.c cublaslt_desc.c)
$(BUILD)/libblasbench_apply.so: $(PRELOAD_PARTS:%.c=$(BUILD)/%.o) $(WRAPPERS) bindings/preload/versions.map
	@echo "LINK $@"
	@$(LINK) -shared -s -Wl,-z,defs,--version-script=$(filter %.map,$^) $(filter %.o,$^) \
	    -lm -ldl -pthread -o $@

# One object, in which all but the public names can be made local.
$(BUILD)/libblasbench.a: $(OBJECTS)
	@$(LD) -r $^ -o $(@:.a=.o) && $(OBJCOPY) --localize-hidden -w -L 'ffi_*' -L 'yajl_*' $(@:.a=.o)
	@rm -f $@ && $(AR) rcs $@ $(@:.a=.o)

# -E lets scripts load C modules, which need the Lua that is inside the program.
$(BUILD)/blasbench: $(PROGRAM_SOURCES:%.c=$(BUILD)/%.o) $(OBJECTS)
	@echo "LINK $@"
	@$(LINK) -Wl,-E $^ $(LUA_STATIC) $(SYSTEM_LIBS) -o $@

$(BUILD)/$(SONAME): $(OBJECTS)
	@echo "LINK $@"
	@$(LINK) -shared -Wl,-soname,$(SONAME) $^ $(LUA_SHARED) $(SYSTEM_LIBS) -o $@

$(BUILD)/libblasbench.so: $(BUILD)/$(SONAME)
	@ln -sf $(SONAME) $@

# A module takes Lua from the program that loads it.
$(BUILD)/blasbench.so: $(filter-out $(BUILD)/bindings/embed/%,$(OBJECTS))
	@echo "LINK $@"
	@$(LINK) -shared $^ $(SYSTEM_LIBS) -o $@

include scripts/packaging/install.mk tests/tests.mk

-include $(wildcard $(SOURCES:%.c=$(BUILD)/%.d) $(BUILD)/tests/*/*.d \
    $(BUILD)/bindings/program/*.d $(BUILD)/bindings/preload/*.d)

endif
