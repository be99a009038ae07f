# Everything is built under $(BUILD). See docs/contributing.md for the targets.
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wundef $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
LANGUAGE := -std=c17 -D_GNU_SOURCE -I.
COMPILE = $(CC) $(LANGUAGE) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZERS) -pthread -fPIC \
	-fvisibility=hidden -fstack-protector-strong -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -pthread -Wl,--as-needed,-z,relro,-z,now

COMMON_LIBS := -lconfig -lxxhash -ldl -lm
DAEMON_LIBS := -luv -lsystemd -ljansson $(COMMON_LIBS)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
COMMON := $(BUILD)/obj/common.a
FRONT_SOURCES := $(wildcard interpose/front/*.c)
BACK_SOURCES := $(filter-out $(FRONT_SOURCES),$(wildcard interpose/*/*.c))
CLI_SOURCES := $(wildcard daemon/cli/*.c)
DAEMON_SOURCES := $(filter-out $(CLI_SOURCES),$(wildcard daemon/*.c daemon/*/*.c))

.PHONY: all programs clean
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

$(BUILD)/obj/%.o: %.c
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

# A back end names no MPI library: it binds to the one that the program has loaded.
define back_end
$(BUILD)/obj/$(1)/%.o: %.c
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
-include $(shell find $(BUILD) -type f -name '*.d')
