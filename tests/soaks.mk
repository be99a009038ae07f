# The checks that take too long for CI.

.PHONY: soak-model soak-kill soak-bed soak-power test-fresh

# Four runs side by side share the seeds, and each spreads its own over fifteen set-ups. A fifth as
# many seeds go on in a second job: 50 to a job, since one that leaves more open stops staging.
SOAK_SEEDS ?= 10000
SOAK_FIRST ?= 1

soak-model: test-programs
	each=$$((($(SOAK_SEEDS) + 59) / 60)); \
	for part in 0 1 2 3; do echo $$(($(SOAK_FIRST) + part * 15 * each)); done | \
		xargs -P 4 -I FIRST_SEED env BUILD=$(BUILD) MODEL_FIRST=FIRST_SEED MODEL_SEEDS=$$each \
		bats --tap --timing --filter '^model:' tests/system/order/model.bats
	seq $(SOAK_FIRST) 200 $$(($(SOAK_FIRST) + ($(SOAK_SEEDS) - 1) / 5)) | \
		xargs -P 2 -I FIRST_SEED env BUILD=$(BUILD) MODEL_FIRST=FIRST_SEED MODEL_SEEDS=50 \
		bats --tap --timing tests/system/recovery/model_restarts.bats

SOAK_KILLS ?= 1000

soak-kill: test-programs
	BUILD=$(BUILD) SOAK_KILLS=$(SOAK_KILLS) bats --timing tests/system/recovery/kills.bats \
		tests/system/recovery/restarts.bats tests/system/recovery/plans.bats

# Every client with every number of nodes, placement and held-back node, on each bed. Needs root.
SOAK_BEDS ?= strict caching ceph nfs4.2 nfs3

soak-bed: test-programs
	failed=; BUILD=$(BUILD) BED_SOAK=1 bats --timing tests/full/beds/caching.bats \
		$(if $(filter ceph,$(SOAK_BEDS)),tests/full/beds/ceph.bats) \
		$(if $(filter nfs%,$(SOAK_BEDS)),tests/full/beds/nfs.bats) || failed=cases; \
	for kind in $(SOAK_BEDS); do \
		BUILD=$(BUILD) BED_SOAK=1 BED_KIND=$$kind bats --timing --filter 'across mounts' \
			tests/full/beds/clients.bats tests/full/beds/model.bats || failed="$$failed $$kind"; \
	done; [ -z "$$failed" ] || { echo "failures on:$$failed" >&2; exit 1; }

SOAK_CUTS ?= 20

soak-power: test-programs
	BUILD=$(BUILD) SOAK_CUTS=$(SOAK_CUTS) SOAK_FIRST=$(SOAK_FIRST) \
		bats --timing tests/full/beds/power_cuts.bats

# `make demo` and `make test` of the last commit, each in a new Debian that has only git and make.
test-fresh:
	@scripts/install-deps fresh
	tests/support/fresh demo test
