# The tool of the tests of bad input, and the long soak.

.PHONY: soak-kill

test-programs: $(BUILD)/tests/faults/bad_client

$(BUILD)/tests/faults/bad_client: $(BUILD)/obj/tests/faults/bad_client.o $(COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ $(COMMON_LIBS) -o $@

SOAK_KILLS ?= 1000

soak-kill: test-programs
	BUILD=$(BUILD) SOAK_KILLS=$(SOAK_KILLS) bats --timing tests/soak.bats
