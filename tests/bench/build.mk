# make bench [TARGET=DIRECTORY] [SPOOL=DIRECTORY] [LAUNCHER='srun -N {nodes} -n {ranks}']
#            [ROWS=GROUP,...] [REPEATS=N] [AGAINST=BUILD] [BENCH_FLAGS=...]
# See docs/performance.md.

.PHONY: bench bench-programs

BENCH_PROGRAMS := $(BUILD)/tests/bench/compute $(BUILD)/tests/bench/planning

$(BUILD)/tests/bench/compute: $(call objects,tests/bench/compute.c)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

$(BUILD)/tests/bench/planning: $(call objects,tests/bench/planning.c) $(BUILD)/obj/without_mpi.a $(COMMON)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

define bench_programs
BENCH_PROGRAMS += $(BUILD)/tests/bench/$(1)/traffic
BENCH_PROGRAMS += $(BUILD)/tests/bench/$(1)/job $(BUILD)/tests/bench/$(1)/stopwatch.so
BENCH_PROGRAMS += $(if $(shell $(PKG_CONFIG) --exists hdf5-$(1) 2>/dev/null && echo y),$(BUILD)/tests/bench/$(1)/job-hdf5)

$(BUILD)/tests/bench/$(1)/job: $(patsubst %,$(BUILD)/obj/$(1)/tests/bench/%.o,main raw style per_process floor)
	@mkdir -p $$(@D)
	$$(MPICC_$(1)) $$(CFLAGS) $$(SANITIZERS) $$^ -o $$@

$(BUILD)/obj/$(1)/tests/bench/hdf5_file.o: MPI_INCLUDES_$(1) += \
	$$(patsubst -I%,-isystem %,$$(shell $(PKG_CONFIG) --cflags-only-I hdf5-$(1)))
$(BUILD)/tests/bench/$(1)/job-hdf5: $(patsubst %,$(BUILD)/obj/$(1)/tests/bench/%.o,main hdf5_file)
	@mkdir -p $$(@D)
	$$(MPICC_$(1)) $$(CFLAGS) $$(SANITIZERS) $$^ $$(shell $(PKG_CONFIG) --libs hdf5-$(1)) -o $$@

$(BUILD)/tests/bench/$(1)/traffic: $(patsubst %,$(BUILD)/obj/$(1)/tests/bench/%.o,traffic meter)
	@mkdir -p $$(@D)
	$$(MPICC_$(1)) $$(CFLAGS) $$(SANITIZERS) -rdynamic $$^ -o $$@

$(BUILD)/tests/bench/$(1)/stopwatch.so: $(BUILD)/obj/$(1)/tests/bench/stopwatch.o
	@mkdir -p $$(@D)
	$$(LINK) -shared $$^ -o $$@
endef
$(foreach mpi,$(MPIS),$(eval $(call bench_programs,$(mpi))))

bench-programs test-programs: $(BENCH_PROGRAMS)

# Debian's netCDF4 for Python has no MPI.
$(BUILD)/netcdf4-python:
	micromamba create -qy -p $(abspath $@) -c conda-forge 'netcdf4=*=mpi_mpich*' mpi4py

# Only the command line counts: names such as TARGET are common in the environment.
given = $(if $(filter command line,$(origin $(1))),$(2) '$(subst ','\'',$($(1)))')

# With no directory named, root gets the test beds, which need GlusterFS and Ceph.
bench:
	@scripts/install-deps build bench $(if $(call given,TARGET,x),,$$([ "$$(id -u)" != 0 ] || echo bed ceph-bed))
	@$(MAKE) -s $(SUBMAKE_FLAGS) all bench-programs $$(command -v micromamba >/dev/null && echo $(BUILD)/netcdf4-python)
	@python3 -B tests/bench/bench.py --build $(BUILD) $(call given,TARGET,--target) \
		$(call given,SPOOL,--spool) $(call given,LAUNCHER,--launcher) $(call given,ROWS,--rows) \
		$(call given,REPEATS,--repeats) $(call given,AGAINST,--against) $(BENCH_FLAGS)
