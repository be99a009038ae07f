# test, test-full, test-sanitized and fuzz. Each installs its packages and then runs make again,
# since this make looked for MPI and the other libraries before they were there.

.PHONY: test test-full test-sanitized fuzz fuzz-programs

# A -j of the caller's is kept.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

BATS_FILES := $(wildcard tests/*.bats)
FULL_BATS_FILES := $(wildcard tests/full/*.bats)
EACH_MPI_FILES = $(shell grep -lE '^. bats file_tags=.*each-mpi' $(BATS_FILES) $(FULL_BATS_FILES))

test:
	@scripts/install-deps build test
	@$(MAKE) -s $(SUBMAKE_FLAGS) test-programs
	@BUILD=$(BUILD) tests/run $(UNIT_PROGRAMS) $(BATS_FILES)

test-full:
	@[ "$$(id -u)" = 0 ] || { echo "make test-full needs root; make test does not" >&2; exit 2; }
	@scripts/install-deps build test full package
	@$(MAKE) -s $(SUBMAKE_FLAGS) test-programs
	@BUILD=$(BUILD) tests/run $(FULL_BATS_FILES) $(BATS_FILES) $(EACH_MPI_FILES:%=openmpi:%) \
		$(UNIT_PROGRAMS)

# A sanitizer's runtime cannot be preloaded late into an MPI program. So the bats files get a mixed
# tree: the sanitized daemon and command, beside the plain library, which then starts that daemon.
# gcc's shared UBSan runtime ignores log_path when ASan's is loaded too; the static ones obey it.
SANITIZED := $(BUILD)/sanitized
MIXED := $(BUILD)/mixed
SANITIZED_LDFLAGS = $(if $(findstring clang,$(shell $(CC) --version)),,-static-libasan -static-libubsan)
SANITIZED_BATS ?= $(patsubst %,tests/%.bats,damage recover cli cli_drains nodes_ledger bad_input)
LEAK_OPTIONS := LSAN_OPTIONS=suppressions=$(CURDIR)/tests/leaks.supp:print_suppressions=0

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
FUZZ_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

fuzz-programs: $(FUZZ_PROGRAMS)
$(FUZZ_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(COMMON)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(filter %.o,$^) $(COMMON) $(COMMON_LIBS) -o $@

fuzz:
	@scripts/install-deps build test fuzz
	@$(MAKE) -s $(SUBMAKE_FLAGS) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE=fuzzer-no-link,address,undefined fuzz-programs
	@$(LEAK_OPTIONS) BUILD=$(BUILD)/fuzz FUZZ_SECONDS=$(FUZZ_SECONDS) \
		TEST_SECONDS=$$(($(FUZZ_SECONDS) + 120)) tests/run tests/fuzz/fuzz.bats
