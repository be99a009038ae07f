# Builds the tests' programs. A program needs more than these rules give it by a line such as
#   $(BUILD)/tests/unit/NAME: $(call objects,daemon/work/window.c)

.PHONY: test-programs unit-programs

UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
AIDS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/aids/*.c))
MPI_TEST_NAMES := $(basename $(notdir $(wildcard tests/mpi/*.c)))

unit-programs: $(UNIT_PROGRAMS)
test-programs: all unit-programs $(AIDS)

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(COMMON)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(COMMON) -lcmocka $(DAEMON_LIBS) -o $@

$(BUILD)/tests/aids/%.so: tests/aids/%.c
	@mkdir -p $(@D)
	$(filter-out -fvisibility=hidden -Wmissing-prototypes $(SANITIZERS),$(COMPILE)) -shared $< -ldl -o $@

# tests/mpi/NAME.c becomes $(BUILD)/tests/ABI/NAME.
define mpi_tests
$(BUILD)/tests/$(1)/%: $(BUILD)/obj/$(1)/tests/mpi/%.o
	@mkdir -p $$(@D)
	$$(MPICC_$(1)) $$(CFLAGS) -pthread $$^ $$(TEST_LIBS) -o $$@
.SECONDARY: $(MPI_TEST_NAMES:%=$(BUILD)/obj/$(1)/tests/mpi/%.o)
test-programs: $(MPI_TEST_NAMES:%=$(BUILD)/tests/$(1)/%)
endef
$(foreach mpi,$(MPIS),$(eval $(call mpi_tests,$(mpi))))
