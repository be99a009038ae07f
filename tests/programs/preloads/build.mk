# NAME.c becomes $(BUILD)/tests/preloads/NAME.so, a library that a test preloads.

test-programs: $(patsubst tests/programs/%.c,$(BUILD)/tests/%.so,$(wildcard tests/programs/preloads/*.c))

$(BUILD)/tests/preloads/%.so: tests/programs/preloads/%.c
	@mkdir -p $(@D)
	$(filter-out -fvisibility=hidden -Wmissing-prototypes $(SANITIZERS),$(COMPILE)) -shared $< -ldl -o $@
