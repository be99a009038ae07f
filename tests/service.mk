# What the tests of the service and its packages need.
.PHONY: test-fresh

SERVICE_TOOLS := $(BUILD)/tests/knock $(BUILD)/tests/is_sealed
test-programs: $(SERVICE_TOOLS)
$(SERVICE_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/full/%.o $(COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ $(COMMON_LIBS) -o $@

# `make demo` and `make test` of the last commit, each in a new Debian that has only git and make.
test-fresh:
	@scripts/install-deps fresh
	tests/fresh demo test
