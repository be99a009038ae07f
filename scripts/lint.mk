# lint and format. A C file that passed clang-tidy is not checked again until it, a header or the
# list of checks changes.

.PHONY: lint format lint-layers lint-format lint-shell lint-python lint-tidy

SOURCE_FOLDERS := $(wildcard common interpose daemon tests scripts systemd .ci)
C_FILES := $(shell find $(SOURCE_FOLDERS) -name '*.[ch]')
SHELL_FILES = $(sort $(shell find $(SOURCE_FOLDERS) -name '*.bats' -o -name '*.bash'; \
	grep -rIlE '^.!.*[/ ](ba)?sh$$' $(SOURCE_FOLDERS)))
# Programs that are run by the tests need no annotations.
TYPED_PYTHON = $(wildcard tests/bench/*.py scripts/*.py) scripts/check-layers

lint:
	@scripts/install-deps build test lint
	@$(MAKE) -s -k -Otarget $(SUBMAKE_FLAGS) lint-layers lint-shell lint-format lint-python lint-tidy

format:
	@scripts/install-deps lint
	@clang-format -i $(C_FILES)

# FOLDERS="daemon/file ..." reports only their faults.
lint-layers:
	scripts/check-layers $(FOLDERS)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-shell:
	shellcheck -x -P SCRIPTDIR $(SHELL_FILES)

lint-python:
	mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy $(TYPED_PYTHON)

TIDY_INCLUDES = $(LIBRARY_INCLUDES) $(MPI_INCLUDES_$(firstword $(MPIS))) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I hdf5-$(firstword $(MPIS)))) \
	-isystem /usr/lib/$(shell $(CC) -print-multiarch)/netcdf/mpi/include
# The analyser's budget for one function. Its own default, 225000, takes about three times as long.
TIDY_NODES ?= 60000
TIDY_FLAGS = -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(LANGUAGE) $(TIDY_INCLUDES) $(TIDY_FLAGS)
	@touch $@
