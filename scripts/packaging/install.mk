# make install, uninstall and dist. Included by the Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MODULEDIR ?= $(PREFIX)/lib/lua/5.4

.PHONY: install install-rock uninstall dist

# The library's source is what the language server reads. It is built in, so nothing loads this copy.
ANNOTATIONS := $(patsubst scripts/%,%,$(call files_in,scripts/blasbench scripts/types,*.lua))
EXAMPLES := $(patsubst scripts/%,%,$(wildcard scripts/examples/*))
SHARE = $(DATADIR)/blasbench

# Calls $1 with the mode, the source and the place of each file.
define each_file
$(call $1,755,$(BUILD)/blasbench,$(BINDIR)/blasbench)
$(call $1,755,$(BUILD)/blasbench.so,$(MODULEDIR)/blasbench.so)
$(call $1,755,$(BUILD)/$(SONAME),$(LIBDIR)/libblasbench.so.$(VERSION))
$(call $1,644,$(BUILD)/libblasbench.a,$(LIBDIR)/libblasbench.a)
$(call $1,644,$(BUILD)/blasbench.pc,$(LIBDIR)/pkgconfig/blasbench.pc)
$(call $1,644,bindings/blasbench.h,$(INCLUDEDIR)/blasbench.h)
$(call $1,644,$(BUILD)/blasbench.1,$(DATADIR)/man/man1/blasbench.1)
$(call $1,644,scripts/packaging/completion.bash,$(DATADIR)/bash-completion/completions/blasbench)
$(foreach file,$(ANNOTATIONS),$(call $1,644,scripts/$(file),$(SHARE)/annotations/$(file)))
$(foreach file,$(EXAMPLES),$(call $1,644,scripts/$(file),$(SHARE)/$(file)))
$(foreach file,README.md $(wildcard docs/*),$(call $1,644,$(file),$(SHARE)/$(file)))
endef

define put
@install -D -m $1 $2 "$(DESTDIR)$3"

endef
define remove
@rm -f "$(DESTDIR)$3"

endef

install: all $(BUILD)/blasbench.pc $(BUILD)/blasbench.1
	$(call each_file,put)
	@ln -sf libblasbench.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	@ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libblasbench.so"
	@echo "Installed in $(DESTDIR)$(PREFIX)"

install-rock: $(BUILD)/blasbench $(BUILD)/blasbench.so
	$(call put,755,$(BUILD)/blasbench,$(BINDIR)/blasbench)
	$(call put,755,$(BUILD)/blasbench.so,$(MODULEDIR)/blasbench.so)

uninstall:
	$(call each_file,remove)
	@rm -f "$(DESTDIR)$(LIBDIR)/$(SONAME)" "$(DESTDIR)$(LIBDIR)/libblasbench.so"
	@[ ! -d "$(DESTDIR)$(SHARE)" ] || find "$(DESTDIR)$(SHARE)" -depth -type d -empty -delete

# Outside /usr, a host is told where the library is, so that it runs without more ado.
COMMA := ,
$(BUILD)/blasbench.pc: FORCE
	$(call write_if_changed,"libdir=$(LIBDIR)" "includedir=$(INCLUDEDIR)" '' 'Name: blasbench' \
	    'Description: Checked benchmarks of cuBLAS and CBLAS' 'Version: $(VERSION)' \
	    'Cflags: -I"$${includedir}"' 'Libs.private: $(LUA_ALONE) $(SYSTEM_LIBS)' \
	    'Libs: -L"$${libdir}" $(if $(filter /usr,$(PREFIX)),,"-Wl$(COMMA)-rpath$(COMMA)$${libdir}" )-lblasbench')

$(BUILD)/blasbench.1: $(BUILD)/blasbench scripts/packaging/gen_man.lua
	@$< scripts/packaging/gen_man.lua $< >$@.new && mv $@.new $@

# In a clone, the files are those that git knows. An archive has no others.
SHIPPED = Makefile README.md core bindings scripts tests docs .ci .clang-* .lua* .gitignore
dist:
	@mkdir -p $(BUILD)
	@if [ -e .git ]; then git ls-files; else find $(SHIPPED) -type f | sort; fi | \
	    tar -czf $(BUILD)/blasbench-$(VERSION).tar.gz --owner=0 --group=0 \
	    --transform 's,^,blasbench-$(VERSION)/,' -T -
	@echo $(BUILD)/blasbench-$(VERSION).tar.gz
