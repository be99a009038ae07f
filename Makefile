# Everything is built under $(BUILD). See docs/contributing.md for the targets.
BUILD ?= build
# conda's compilers export a BUILD of their own, which names a kind of machine.
ifeq ($(origin BUILD) $(findstring -conda,$(BUILD))$(findstring /,$(BUILD)),environment -conda)
BUILD := build
endif
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wundef $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
LANGUAGE := -std=c17 -D_GNU_SOURCE -I.
COMPILE = $(CC) $(LANGUAGE) $(MPI_HEADER) $(CPPFLAGS) $(LIBRARY_INCLUDES) $(WARNINGS) $(CFLAGS) \
	$(SANITIZERS) -pthread -fPIC -fvisibility=hidden -fstack-protector-strong -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -pthread -Wl,--as-needed,-z,relro,-z,now

# By their names in pkg-config. xxHash's XXH3, which the logs store, is stable from 0.8.
COMMON_PACKAGES := libconfig libxxhash
DAEMON_PACKAGES := libuv jansson
PACKAGES := $(COMMON_PACKAGES) $(DAEMON_PACKAGES)
OLDEST_libxxhash := 0.8.0

ask = $(shell 2>/dev/null $(PKG_CONFIG) $(1))
# A library outside the system's folders gets a run path: jobs and the service have other
# environments than the build.
run_paths = $(foreach folder,$(sort $(filter-out /lib% /usr/lib%,$(1))),-Xlinker -rpath=$(folder))
libraries = $(call ask,--libs $(1)) \
	$(call run_paths,$(foreach package,$(1),$(call ask,--variable=libdir $(package))))

LIBRARY_INCLUDES := $(patsubst -I%,-isystem %,$(call ask,--cflags $(PACKAGES)))
COMMON_LIBS := $(call libraries,$(COMMON_PACKAGES)) -ldl -lm
DAEMON_LIBS := $(call libraries,$(DAEMON_PACKAGES)) $(COMMON_LIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
COMMON := $(BUILD)/obj/common.a
FRONT_SOURCES := $(wildcard interpose/front/*.c)
BACK_SOURCES := $(filter-out $(FRONT_SOURCES),$(wildcard interpose/*/*.c))
CLI_SOURCES := $(wildcard daemon/cli/*.c)
DAEMON_SOURCES := $(filter-out $(CLI_SOURCES),$(wildcard daemon/*.c daemon/*/*.c))

.PHONY: all programs clean requirements
all:

# Sets MPIS to the ABIs found, and MPICC_abi, MPIFC_abi, MPIEXEC_abi and MPI_INCLUDES_abi.
# It is replaced in one step, since tests read it, and run make, side by side.
$(shell mkdir -p $(BUILD) && scripts/find-mpi $(MPICC) >$(BUILD)/mpi.$$$$; \
	mv $(BUILD)/mpi.$$$$ $(BUILD)/mpi.mk)
include $(BUILD)/mpi.mk

programs: $(BUILD)/bin/spillway $(BUILD)/bin/spillwayd $(BUILD)/lib/libspillway.so
all: programs $(MPIS:%=$(BUILD)/lib/spillway/%.so)
ifeq ($(MPIS),)
	$(error no MPI found: run scripts/install-deps, or name its compiler with MPICC=)
endif

# Only what compiles needs these, so that `make clean` and the targets that install them work.
absent = $(if $(shell command -v $(firstword $(1))),,$(1))
missing_package = $(if $(call ask,--atleast-version=$(or $(OLDEST_$(1)),0) $(1) && echo yes),, \
	$(1)$(OLDEST_$(1):%=>=%))
MISSING = $(strip $(call absent,$(CC)) $(or $(call absent,$(PKG_CONFIG)), \
	$(foreach package,$(PACKAGES),$(call missing_package,$(package)))))
requirements:
	$(if $(MISSING),$(error missing: $(MISSING). Run scripts/install-deps build, add to \
		PKG_CONFIG_PATH, or see the README's recipe without root))

$(BUILD)/obj/%.o: %.c | requirements
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(COMMON): $(call objects,$(wildcard common/*/*.c))
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/bin/spillwayd: $(call objects,$(DAEMON_SOURCES)) $(COMMON)
$(BUILD)/bin/spillway: $(call objects,$(CLI_SOURCES)) $(COMMON)
$(BUILD)/bin/%:
	@mkdir -p $(@D)
	$(LINK) $^ $(DAEMON_LIBS) -o $@

$(BUILD)/lib/libspillway.so: $(call objects,$(FRONT_SOURCES))
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-z,defs,-soname,$(@F) $^ -ldl -o $@

# A back end names no MPI library: it binds to the one that the program has loaded. A module or
# conda may put another MPI's mpi.h on the search path, so this one's is named in full, first.
mpi_h = $(lastword $(MPI_INCLUDES_$(1)))/mpi.h
define back_end
$(BUILD)/include/$(1)/mpi.h: $(BUILD)/mpi.mk
	@mkdir -p $$(@D)
	@grep -qsF '"$(call mpi_h,$(1))"' $$@ || \
		printf '\043%s\n' 'pragma GCC system_header' 'include "$(call mpi_h,$(1))"' >$$@

$(BUILD)/obj/$(1)/%.o: MPI_HEADER := -I$(BUILD)/include/$(1)
$(BUILD)/obj/$(1)/%.o: %.c | requirements $(BUILD)/include/$(1)/mpi.h
	@mkdir -p $$(@D)
	$$(COMPILE) $$(MPI_INCLUDES_$(1)) -c $$< -o $$@

$(BUILD)/lib/spillway/$(1).so: $(BACK_SOURCES:%.c=$(BUILD)/obj/$(1)/%.o) $(COMMON)
	@mkdir -p $$(@D)
	$$(LINK) -shared $$^ $$(COMMON_LIBS) -o $$@
endef
$(foreach mpi,$(MPIS),$(eval $(call back_end,$(mpi))))

clean:
	$(RM) -r $(BUILD)

include $(wildcard scripts/*.mk tests/*.mk tests/*/build.mk tests/programs/*/build.mk)
# Not the whole build folder: other builds lie within it.
-include $(shell find $(BUILD)/obj $(BUILD)/tests -type f -name '*.d' 2>/dev/null)
