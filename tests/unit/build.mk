# tests/unit/TOPIC/NAME.c becomes $(BUILD)/tests/unit/TOPIC/NAME. It takes what it calls from an
# archive of all the code that needs no MPI, so a new test needs no rule.

.PHONY: unit-programs

UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/*.c))
WITHOUT_MPI := $(BUILD)/obj/without_mpi.a

unit-programs test-programs: $(UNIT_PROGRAMS)

$(WITHOUT_MPI): $(call objects,$(filter-out %/main.c,$(DAEMON_SOURCES) $(CLI_SOURCES)) \
	$(filter-out interpose/types/datatype%,$(wildcard interpose/types/*.c interpose/order/*.c)) \
	interpose/mpi/roster.c)
	$(RM) $@
	$(AR) rcs $@ $^

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(WITHOUT_MPI) $(COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(DAEMON_LIBS) -o $@

# A fuzzer is linked in the same way.
.PHONY: fuzz-programs
FUZZ_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

fuzz-programs: $(FUZZ_PROGRAMS)
$(FUZZ_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(WITHOUT_MPI) $(COMMON)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(DAEMON_LIBS) -o $@
