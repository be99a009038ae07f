# make demo [DIR=DIRECTORY]

.PHONY: demo demo-programs

demo-programs: all $(if $(MPIS),$(BUILD)/tests/bench/$(firstword $(MPIS))/job)

# A sub-make, because only a fresh look finds an MPI that has just been installed.
demo:
	@scripts/install-deps build
	@$(MAKE) -s $(SUBMAKE_FLAGS) demo-programs
	@BUILD=$(BUILD) scripts/demo $(call given,DIR,)
