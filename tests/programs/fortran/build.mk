# tests/programs/fortran/bindings.F90 becomes $(BUILD)/tests/ABI/fortran_BINDING. An MPI may come without a
# Fortran compiler, or with modules that this one cannot read: then nothing is built.
FORTRAN_include := include "mpif.h"
FORTRAN_module := use mpi
FORTRAN_f08 := use mpi_f08

define fortran_tests
$(BUILD)/tests/$(1)/fortran_%: tests/programs/fortran/bindings.F90
	@mkdir -p $$(@D)
	printf '$$(FORTRAN_$$*)\nend\n' >$$@_probe.f90
	if $$(MPIFC_$(1)) -c $$@_probe.f90 -o $$@_probe.o 2>/dev/null; then \
		$$(MPIFC_$(1)) -O1 -g -DBINDING_$$* $$< -o $$@; fi
test-programs: $(addprefix $(BUILD)/tests/$(1)/fortran_,include module f08)
endef
$(foreach mpi,$(MPIS),$(if $(MPIFC_$(mpi)),$(eval $(call fortran_tests,$(mpi)))))
