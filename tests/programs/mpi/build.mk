# NAME.c becomes $(BUILD)/tests/ABI/NAME, for each MPI.

HERE := tests/programs/mpi
MPI_TEST_NAMES := $(basename $(notdir $(wildcard $(HERE)/*.c)))
DATATYPE_SOURCES := $(wildcard interpose/types/layout*.c interpose/types/datatype*.c) \
	$(HERE)/model/typemap.c $(HERE)/model/random_type.c

define mpi_tests
$(BUILD)/tests/$(1)/%: $(BUILD)/obj/$(1)/$(HERE)/%.o
	@mkdir -p $$(@D)
	$$(MPICC_$(1)) $$(CFLAGS) -pthread $$^ $$(TEST_LIBS) -o $$@
.SECONDARY: $(MPI_TEST_NAMES:%=$(BUILD)/obj/$(1)/$(HERE)/%.o)
test-programs: $(MPI_TEST_NAMES:%=$(BUILD)/tests/$(1)/%)

$(BUILD)/tests/$(1)/datatype: $(DATATYPE_SOURCES:%.c=$(BUILD)/obj/$(1)/%.o)
$(BUILD)/tests/$(1)/model: $(patsubst %.c,$(BUILD)/obj/$(1)/%.o,$(wildcard $(HERE)/model/*.c))
$(BUILD)/tests/$(1)/soak: $(BUILD)/obj/$(1)/$(HERE)/soak/journal.o
endef
$(foreach mpi,$(MPIS),$(eval $(call mpi_tests,$(mpi))))
