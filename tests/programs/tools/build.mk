# NAME.c becomes $(BUILD)/tests/tools/NAME, a program with no MPI that may use common/.

TEST_TOOLS := $(patsubst tests/programs/%.c,$(BUILD)/tests/%,$(wildcard tests/programs/tools/*.c))
test-programs: $(TEST_TOOLS)

$(TEST_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/programs/%.o $(COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ $(COMMON_LIBS) -o $@
