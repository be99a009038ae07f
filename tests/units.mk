# The parts of the daemon and the library that unit tests and fuzzers drive.

$(BUILD)/tests/unit/window: $(call objects,daemon/work/window.c)
$(BUILD)/tests/unit/pending: $(call objects,interpose/order/pending.c interpose/types/span.c)
$(BUILD)/tests/fuzz/entry: $(call objects,daemon/work/store.c)
$(BUILD)/tests/fuzz/log: $(call objects,daemon/work/batch.c daemon/work/sweep.c daemon/work/window.c)
