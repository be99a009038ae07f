# The parts of the datatype and model tests.

LAYOUT_SOURCES := interpose/types/layout.c interpose/types/layout_build.c
TYPEMAP_SOURCES := tests/mpi/model/typemap.c tests/mpi/model/random_type.c

$(BUILD)/tests/unit/layout: $(call objects,$(LAYOUT_SOURCES))

define model_tests
$(BUILD)/tests/$(1)/datatype: $(patsubst %.c,$(BUILD)/obj/$(1)/%.o,\
	$(LAYOUT_SOURCES) $(wildcard interpose/types/datatype*.c) $(TYPEMAP_SOURCES))
$(BUILD)/tests/$(1)/model: $(patsubst %.c,$(BUILD)/obj/$(1)/%.o,$(wildcard tests/mpi/model/*.c))
endef
$(foreach mpi,$(MPIS),$(eval $(call model_tests,$(mpi))))

# Four runs side by side share the seeds, and each spreads its own over ten set-ups.
SOAK_SEEDS ?= 10000
SOAK_FIRST ?= 1
SOAK_MPI := $(or $(TEST_MPI),mpich)

.PHONY: soak-model
soak-model: all $(BUILD)/tests/$(SOAK_MPI)/model $(BUILD)/tests/aids/nap.so $(BUILD)/tests/aids/yield.so
	each=$$((($(SOAK_SEEDS) + 39) / 40)); \
	for part in 0 1 2 3; do echo $$(($(SOAK_FIRST) + part * 10 * each)); done | \
		xargs -P 4 -I FIRST_SEED env BUILD=$(BUILD) MODEL_FIRST=FIRST_SEED MODEL_SEEDS=$$each \
		bats --tap --timing --filter '^model:' tests/model.bats
