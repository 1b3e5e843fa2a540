# The targets install, install-rock, uninstall, rockspec and dist. The Makefile includes this file.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MODULEDIR ?= $(PREFIX)/lib/lua/5.4
# This is the folder of packages under PREFIX that python3 searches, if it has one.
PYTHONDIR ?= $(or $(shell python3 -c 'import site, sys, sysconfig; prefix = sys.argv[1]; \
    searched = [*site.getsitepackages(), site.getusersitepackages()]; \
    print(next((path for path in searched if path.startswith(prefix + "/lib")), \
        sysconfig.get_path("purelib", "posix_prefix", {"base": prefix})))' "$(PREFIX)" 2>/dev/null),\
    $(PREFIX)/lib/python3/site-packages)

.PHONY: install install-rock uninstall rockspec dist

# The Lua library's source is installed only for the language server. The program has its own copy
# built in, and never loads this one.
ANNOTATIONS := $(patsubst scripts/%,%,$(call files_in,scripts/blasbench scripts/types,*.lua))
EXAMPLES := $(patsubst scripts/%,%,$(wildcard scripts/examples/*))
SHARE = $(DATADIR)/blasbench
CMAKE_FILES := blasbenchConfig.cmake blasbenchConfigVersion.cmake
PYTHON_FILES := $(addprefix blasbench/,__init__.py _operand.py py.typed)

# Calls $1 for each installed file, with its mode, its source and its destination.
define each_file
$(call $1,755,$(BUILD)/blasbench,$(BINDIR)/blasbench)
$(call $1,755,$(BUILD)/blasbench.so,$(MODULEDIR)/blasbench.so)
$(call $1,755,$(BUILD)/$(SONAME),$(LIBDIR)/libblasbench.so.$(VERSION))
$(foreach file,$(PRELOAD),$(call $1,755,$(file),$(LIBDIR)/$(notdir $(file))))
$(call $1,644,$(BUILD)/libblasbench.a,$(LIBDIR)/libblasbench.a)
$(call $1,644,$(BUILD)/blasbench.pc,$(LIBDIR)/pkgconfig/blasbench.pc)
$(foreach file,$(CMAKE_FILES),$(call $1,644,$(BUILD)/$(file),$(LIBDIR)/cmake/blasbench/$(file)))
$(call $1,644,bindings/blasbench.h,$(INCLUDEDIR)/blasbench.h)
$(call $1,644,$(BUILD)/blasbench.1,$(DATADIR)/man/man1/blasbench.1)
$(call $1,644,scripts/packaging/completion.bash,$(DATADIR)/bash-completion/completions/blasbench)
$(foreach file,$(PYTHON_FILES),$(call $1,644,bindings/python/$(file),$(PYTHONDIR)/$(file)))
$(foreach file,$(ANNOTATIONS),$(call $1,644,scripts/$(file),$(SHARE)/annotations/$(file)))
$(foreach file,$(EXAMPLES),$(call $1,644,scripts/$(file),$(SHARE)/$(file)))
$(foreach file,README.md $(wildcard docs/*),$(call $1,644,$(file),$(SHARE)/$(file)))
endef

define install_file
@install -D -m $1 $2 "$(DESTDIR)$3"

endef
define remove_file
@rm -f "$(DESTDIR)$3"

endef

install: all $(addprefix $(BUILD)/,blasbench.pc blasbench.1 $(CMAKE_FILES))
	$(call each_file,install_file)
	@ln -sf libblasbench.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	@ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libblasbench.so"
	@ln -sf "$(LIBDIR)/$(SONAME)" "$(DESTDIR)$(PYTHONDIR)/blasbench/$(SONAME)"
	@echo "Installed in $(DESTDIR)$(PREFIX), with the Python module in $(PYTHONDIR)"

install-rock: $(BUILD)/blasbench $(BUILD)/blasbench.so
	$(call install_file,755,$(BUILD)/blasbench,$(BINDIR)/blasbench)
	$(call install_file,755,$(BUILD)/blasbench.so,$(MODULEDIR)/blasbench.so)

uninstall:
	$(call each_file,remove_file)
	@rm -f "$(DESTDIR)$(LIBDIR)/$(SONAME)" "$(DESTDIR)$(LIBDIR)/libblasbench.so"
	@rm -rf "$(DESTDIR)$(PYTHONDIR)/blasbench" "$(DESTDIR)$(LIBDIR)/cmake/blasbench"
	@[ ! -d "$(DESTDIR)$(SHARE)" ] || find "$(DESTDIR)$(SHARE)" -depth -type d -empty -delete

# With a prefix other than /usr, the application gets an rpath, so that it finds the library without
# LD_LIBRARY_PATH.
COMMA := ,
$(BUILD)/blasbench.pc: FORCE
	$(call write_if_changed,"libdir=$(LIBDIR)" "includedir=$(INCLUDEDIR)" '' 'Name: blasbench' \
	    'Description: Checked benchmarks of cuBLAS and CBLAS' 'Version: $(VERSION)' \
	    'Cflags: -I"$${includedir}"' 'Libs.private: $(LUA_ALONE) $(SYSTEM_LIBS)' \
	    'Libs: -L"$${libdir}" $(if $(filter /usr,$(PREFIX)),,"-Wl$(COMMA)-rpath$(COMMA)$${libdir}" )-lblasbench')

$(BUILD)/%.cmake: scripts/packaging/%.cmake FORCE
	@mkdir -p $(@D) && sed -e "s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|" \
	    -e 's|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|' \
	    -e "s|@STATIC_LIBS@|$$(echo $(LUA_ALONE) $(SYSTEM_LIBS) | tr ' ' ';')|" $< >$@

# The rockspec of this version, which takes its source from a git repository: the one at URL, or
# else this clone.
URL ?= file://$(CURDIR)
rockspec:
	@mkdir -p $(BUILD)
	@sed -e '/^--/d; s|"dev-1"|"$(VERSION)-1"|; s|"file://\."|"git+$(URL:git+%=%)"|' \
	    bindings/blasbench-dev-1.rockspec >$(BUILD)/blasbench-$(VERSION)-1.rockspec
	@echo $(BUILD)/blasbench-$(VERSION)-1.rockspec

$(BUILD)/blasbench.1: $(BUILD)/blasbench scripts/packaging/gen_man.lua scripts/packaging/program_help.lua
	@$< scripts/packaging/gen_man.lua $< >$@.new && mv $@.new $@

# In a git clone, the archive gets the files that git tracks. In an unpacked archive, it gets the
# files under these paths.
SHIPPED = Makefile README.md core bindings scripts tests docs .ci .clang-* .lua* .gitignore
dist:
	@mkdir -p $(BUILD)
	@if [ -e .git ]; then git ls-files; else find $(SHIPPED) -type f | sort; fi | \
	    tar -czf $(BUILD)/blasbench-$(VERSION).tar.gz --owner=0 --group=0 \
	    --transform 's,^,blasbench-$(VERSION)/,' -T -
	@echo $(BUILD)/blasbench-$(VERSION).tar.gz
