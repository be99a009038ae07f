$(BUILD)/tests/unit/snapshot: $(call objects,$(addprefix daemon/cli/,snapshot.c node.c output.c))
