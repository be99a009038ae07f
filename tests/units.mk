# The parts of the daemon and the library that unit tests and fuzzers drive.

$(BUILD)/tests/unit/window: $(call objects,daemon/window.c)
$(BUILD)/tests/unit/pending: $(call objects,interpose/pending.c interpose/span.c)
$(BUILD)/tests/fuzz/entry: $(call objects,daemon/store.c)
$(BUILD)/tests/fuzz/log: $(call objects,daemon/batch.c daemon/sweep.c daemon/window.c)
