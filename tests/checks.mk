# test, test-full, test-sanitized and fuzz. Each installs its packages and then runs make again,
# since this make looked for MPI and the other libraries before they were there.

.PHONY: test test-full test-sanitized test-programs fuzz

# A -j of the caller's is kept.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell scripts/cores))

test-programs: all

# The unit tests run first, for results at once. The longest files follow, so that none of them is
# left to run by itself at the end.
LONG_BATS_FILES := %/fault_sweeps.bats %/stale_logs.bats %/model.bats %/damage.bats %/bench.bats
longest_first = $(filter $(LONG_BATS_FILES),$(1)) $(filter-out $(LONG_BATS_FILES),$(1))
BATS_FILES := $(call longest_first,$(wildcard tests/system/*/*.bats))
FULL_BATS_FILES := $(wildcard tests/full/*/*.bats)
EACH_MPI_FILES = $(shell grep -lE '^. bats file_tags=.*each-mpi' $(BATS_FILES) $(FULL_BATS_FILES))

test:
	@scripts/install-deps build test
	@$(MAKE) -s $(SUBMAKE_FLAGS) test-programs
	@BUILD=$(BUILD) tests/run $(UNIT_PROGRAMS) $(BATS_FILES)

test-full:
	@[ "$$(id -u)" = 0 ] || { echo "make test-full needs root; make test does not" >&2; exit 2; }
	@scripts/install-deps build test full package
	@$(MAKE) -s $(SUBMAKE_FLAGS) test-programs
	@BUILD=$(BUILD) tests/run $(UNIT_PROGRAMS) $(FULL_BATS_FILES) $(BATS_FILES) \
		$(EACH_MPI_FILES:%=openmpi:%)

# A sanitizer's runtime cannot be preloaded late into an MPI program. So the bats files get a mixed
# tree: the sanitized daemon and command, beside the plain library, which then starts that daemon.
# gcc's shared UBSan runtime ignores log_path when ASan's is loaded too; the static ones obey it.
SANITIZED := $(BUILD)/sanitized
MIXED := $(BUILD)/mixed
SANITIZED_LDFLAGS = $(if $(findstring clang,$(shell $(CC) --version)),,-static-libasan -static-libubsan)
SANITIZED_BATS ?= $(patsubst %,tests/system/%.bats,recovery/damage recovery/recover command/cli \
	command/cli_drains order/nodes_ledger daemon/bad_input)
LEAK_OPTIONS := LSAN_OPTIONS=suppressions=$(CURDIR)/tests/support/leaks.supp:print_suppressions=0

test-sanitized:
	@scripts/install-deps build test
	@$(MAKE) -s $(SUBMAKE_FLAGS) test-programs
	@$(MAKE) -s $(SUBMAKE_FLAGS) BUILD=$(SANITIZED) SANITIZE=address,undefined \
		CFLAGS='-O1 -g -fno-omit-frame-pointer' LDFLAGS='$(LDFLAGS) $(SANITIZED_LDFLAGS)' \
		unit-programs $(SANITIZED)/bin/spillway $(SANITIZED)/bin/spillwayd
	@$(RM) -r $(MIXED) && mkdir $(MIXED)
	@cp -R $(SANITIZED)/bin $(BUILD)/lib $(BUILD)/mpi.mk $(MIXED) && ln -s ../tests $(MIXED)
	@$(LEAK_OPTIONS) BUILD=$(MIXED) tests/run $(SANITIZED_BATS) \
		$(UNIT_PROGRAMS:$(BUILD)/%=$(SANITIZED)/%)

FUZZ_SECONDS ?= 5

fuzz:
	@scripts/install-deps build test fuzz
	@$(MAKE) -s $(SUBMAKE_FLAGS) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE=fuzzer-no-link,address,undefined fuzz-programs
	@$(LEAK_OPTIONS) BUILD=$(BUILD)/fuzz FUZZ_SECONDS=$(FUZZ_SECONDS) \
		TEST_SECONDS=$$(($(FUZZ_SECONDS) + 120)) tests/run tests/fuzz/fuzz.bats
