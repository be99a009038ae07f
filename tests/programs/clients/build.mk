# NAME.c becomes $(BUILD)/tests/ABI/clients/NAME, for each MPI that has the
# library that it drives, and the tools beside them that need no MPI.

.PHONY: client-programs

CLIENT_TOOLS := $(addprefix $(BUILD)/tests/clients/,pattern watch_whole)
test-programs: client-programs
client-programs: $(CLIENT_TOOLS)

$(CLIENT_TOOLS): $(BUILD)/tests/%: $(BUILD)/obj/tests/programs/%.o
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

installed = $(call ask,--exists $(1) && echo yes)
system_includes = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(1)))

# $(call client,ABI,NAME[,PACKAGE[,FLAGS]]): one that drives PACKAGE is framed by client.c.
define client
$(BUILD)/obj/$(1)/tests/programs/clients/$(2).o: CPPFLAGS += $(if $(3),$(call system_includes,$(3))) $(4)
$(BUILD)/tests/$(1)/clients/$(2): $(patsubst %,$(BUILD)/obj/$(1)/tests/programs/clients/%.o,$(2) $(if $(3),client))
	@mkdir -p $$(@D)
	$$(MPICC_$(1)) $$(CFLAGS) $$^ $(if $(3),$(shell $(PKG_CONFIG) --libs $(3))) -ldl -o $$@
client-programs: $(BUILD)/tests/$(1)/clients/$(2)
endef

$(foreach mpi,$(MPIS),$(foreach name,steps guards,$(eval $(call client,$(mpi),$(name)))))
$(foreach mpi,$(MPIS),$(if $(call installed,hdf5-$(mpi)),$(eval $(call client,$(mpi),hdf5,hdf5-$(mpi)))))

# Debian builds these two for Open MPI only, and netcdf-mpi.pc does not name netCDF's own headers.
ifneq ($(filter openmpi,$(MPIS)),)
ifneq ($(call installed,pnetcdf),)
$(eval $(call client,openmpi,pnetcdf,pnetcdf))
endif
ifneq ($(call installed,netcdf-mpi),)
NETCDF_INCLUDES := -isystem /usr/lib/$(shell $(CC) -print-multiarch)/netcdf/mpi/include
$(eval $(call client,openmpi,netcdf4,netcdf-mpi,$(NETCDF_INCLUDES)))
endif
endif
