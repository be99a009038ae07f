# The parts of the datatype and model tests.

LAYOUT_SOURCES := interpose/layout.c interpose/layout_build.c
TYPEMAP_SOURCES := tests/mpi/model/typemap.c tests/mpi/model/random_type.c

$(BUILD)/tests/unit/layout: $(call objects,$(LAYOUT_SOURCES))

define model_tests
$(BUILD)/tests/$(1)/datatype: $(patsubst %.c,$(BUILD)/obj/$(1)/%.o,\
	$(LAYOUT_SOURCES) $(wildcard interpose/datatype*.c) $(TYPEMAP_SOURCES))
endef
$(foreach mpi,$(MPIS),$(eval $(call model_tests,$(mpi))))
