# What tests/system/library/interposition.bats puts around the library: other tools, MPIs and ways of loading them.
MOCKS := $(BUILD)/tests/mocks
MOCK_FLAGS = $(LANGUAGE) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -fPIC

test-programs: $(MOCKS)/load_late $(MOCKS)/hide_symbols $(MOCKS)/strange_program

$(MOCKS)/load_late $(MOCKS)/hide_symbols: $(MOCKS)/%: tests/programs/mocks/%.c
	@mkdir -p $(@D)
	$(CC) $(MOCK_FLAGS) $< -ldl -o $@

$(MOCKS)/libmpi.so.99: tests/programs/mocks/strange_mpi.c tests/programs/mocks/strange_mpi.h
	@mkdir -p $(@D)
	$(CC) $(MOCK_FLAGS) -shared -Wl,-soname,$(@F) $< -o $@

$(MOCKS)/strange_program: tests/programs/mocks/strange_program.c $(MOCKS)/libmpi.so.99
	$(CC) $(MOCK_FLAGS) $^ -Wl,-rpath,'$$ORIGIN' -o $@

# The tools link no MPI, since they are also loaded into the shells that start a rank.
define mpi_mocks
$(BUILD)/tests/$(1)/tool_%.so: tests/programs/mocks/tool.c
	@mkdir -p $$(@D)
	$$(CC) $$(MOCK_FLAGS) $$(MPI_INCLUDES_$(1)) -DBY_$$* -shared -Wl,-z,lazy $$< -ldl -o $$@

$(BUILD)/tests/$(1)/segments.so: tests/programs/mpi/segments.c tests/programs/mpi/scene.h
	@mkdir -p $$(@D)
	$$(MPICC_$(1)) $$(MOCK_FLAGS) $$(MPI_INCLUDES_$(1)) -shared $$< -o $$@

$(BUILD)/tests/$(1)/segments_with_tool: $(addprefix $(BUILD)/tests/$(1)/,tool_POINTER.so segments.so)
	$$(MPICC_$(1)) -L$$(@D) -Wl,--no-as-needed,-rpath,'$$$$ORIGIN' $$(addprefix -l:,$$(^F)) -o $$@

test-programs: $(addprefix $(BUILD)/tests/$(1)/,segments.so segments_with_tool \
	$(patsubst %,tool_%.so,IMPORT DLSYM ALIAS POINTER))
endef
$(foreach mpi,$(MPIS),$(eval $(call mpi_mocks,$(mpi))))
