# tests/fortran/bindings.F90 becomes $(BUILD)/tests/ABI/fortran_BINDING, where there is a compiler:
# an MPI's wrapper may be installed without one.
FORTRAN_BINDINGS := include module f08

define fortran_tests
$(BUILD)/tests/$(1)/fortran_%: tests/fortran/bindings.F90
	@mkdir -p $$(@D)
	$$(MPIFC_$(1)) -O1 -g -DBINDING_$$* $$< -o $$@
test-programs: $(FORTRAN_BINDINGS:%=$(BUILD)/tests/$(1)/fortran_%)
endef
has_fortran = $(and $(MPIFC_$(1)),$(shell $(MPIFC_$(1)) --version >/dev/null 2>&1 && echo yes))
$(foreach mpi,$(MPIS),$(if $(call has_fortran,$(mpi)),$(eval $(call fortran_tests,$(mpi)))))
