# install, uninstall, deb and rpm. The programs find each other relative to themselves, so only
# the units and the module file know the prefix.
PREFIX ?= /usr/local
INSTALL ?= install
VERSION := $(shell sed -n 's/^.define SPILLWAY_VERSION "\(.*\)"/\1/p' common/base/base.h)

.PHONY: man install uninstall deb dist rpm

MAN_PAGES := $(patsubst docs/man/%.scd,%,$(wildcard docs/man/*.scd))
SCDOC := $(shell command -v scdoc)
man: $(MAN_PAGES:%=$(BUILD)/man/%)

$(BUILD)/man/%: docs/man/%.scd
	@mkdir -p $(@D)
	@command -v scdoc >/dev/null || { echo "the manual pages need the package scdoc" >&2; exit 1; }
	scdoc <$< >$@.$$$$ && mv $@.$$$$ $@

# Each is SOURCE:DESTINATION, the latter below the prefix.
EXAMPLES := share/doc/spillway/examples
INSTALLED_PROGRAMS := \
	$(BUILD)/bin/spillway:bin/spillway \
	$(BUILD)/bin/spillwayd:bin/spillwayd \
	scripts/slurm/epilog:lib/spillway/slurm-epilog \
	systemd/write-metrics:lib/spillway/write-metrics
INSTALLED_PAGES := $(foreach page,$(MAN_PAGES), \
	$(BUILD)/man/$(page):share/man/man$(subst .,,$(suffix $(page)))/$(page))
INSTALLED_DATA := \
	$(BUILD)/lib/libspillway.so:lib/libspillway.so \
	$(foreach mpi,$(MPIS),$(BUILD)/lib/spillway/$(mpi).so:lib/spillway/$(mpi).so) \
	$(if $(SCDOC),$(INSTALLED_PAGES)) \
	$(foreach file,$(wildcard README.md docs/*.md docs/*.svg),$(file):share/doc/spillway/$(file)) \
	$(foreach file,$(wildcard config/*.conf config/*/*.conf),$(file):$(EXAMPLES)/$(notdir $(file))) \
	scripts/slurm/example.sbatch:$(EXAMPLES)/example.sbatch \
	scripts/completion/spillway.bash:share/bash-completion/completions/spillway \
	systemd/spillway.tmpfiles:lib/tmpfiles.d/spillway.conf
INSTALLED_TEMPLATES := \
	$(foreach unit,$(wildcard systemd/*.service systemd/*.timer),$(unit):lib/systemd/system/$(notdir $(unit))) \
	scripts/modulefile:share/modulefiles/spillway/$(VERSION)

source_of = $(firstword $(subst :, ,$(1)))
destination_of = "$(DESTDIR)$(PREFIX)/$(lastword $(subst :, ,$(1)))"

define install_file
	$(INSTALL) -D -m $(2) $(call source_of,$(1)) $(call destination_of,$(1))

endef
define fill_template
	sed -i -e 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' \
		-e 's|^ExecStart=/usr\(/[^ ]*\)|ExecStart="$(PREFIX)\1"|' $(call destination_of,$(1))

endef

install: all $(if $(SCDOC),man)
	@case "$(PREFIX)" in /*) ;; *) echo "PREFIX must be an absolute path" >&2; exit 2 ;; esac
	$(foreach pair,$(INSTALLED_PROGRAMS),$(call install_file,$(pair),755))
	$(foreach pair,$(INSTALLED_DATA) $(INSTALLED_TEMPLATES),$(call install_file,$(pair),644))
	$(foreach pair,$(INSTALLED_TEMPLATES),$(call fill_template,$(pair)))
	$(if $(SCDOC),,@echo "scdoc is missing, so the manual pages were left out" >&2)

# Back ends and manual pages go even if their MPI or scdoc has left the machine since.
uninstall:
	$(RM) $(foreach pair,$(INSTALLED_PROGRAMS) $(INSTALLED_DATA) $(INSTALLED_TEMPLATES) \
		$(INSTALLED_PAGES),$(call destination_of,$(pair))) "$(DESTDIR)$(PREFIX)"/lib/spillway/*.so
	@for folder in lib/spillway $(EXAMPLES) share/doc/spillway/docs share/doc/spillway \
		share/modulefiles/spillway; do \
		[ ! -d "$(DESTDIR)$(PREFIX)/$$folder" ] || \
			rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(PREFIX)/$$folder" || exit; \
	done

DEB_DIR ?= $(BUILD)
deb:
	@scripts/install-deps build package
	stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && \
		$(MAKE) --no-print-directory install PREFIX=/usr "DESTDIR=$$stage/debian/spillway" && \
		scripts/deb/build "$$stage" $(VERSION) "$(DEB_DIR)"

# The sources, with a spec at the top: what `rpmbuild -tb` takes.
TARBALL := $(BUILD)/spillway-$(VERSION).tar.gz
dist:
	sed 's/@VERSION@/$(VERSION)/' scripts/rpm/spillway.spec.in >$(BUILD)/spillway.spec
	tar -czf $(TARBALL) --owner=0 --group=0 --exclude=__pycache__ \
		--transform='s,^,spillway-$(VERSION)/,S' \
		Makefile README.md common config daemon docs interpose scripts systemd tests \
		-C $(BUILD) spillway.spec

RPM_DIR ?= $(BUILD)
rpm: dist
	@command -v rpmbuild >/dev/null || { echo "make rpm needs rpmbuild" >&2; exit 1; }
	top=$$(mktemp -d) && trap 'rm -rf "$$top"' EXIT && \
		env -u MAKEFLAGS -u BUILD rpmbuild -tb --define "_topdir $$top" $(RPMBUILD_FLAGS) $(TARBALL) && \
		mv "$$top"/RPMS/*/*.rpm "$(RPM_DIR)"
