#include "daemon/file/state.h"

#define TO STATE_BIT

const struct state_row file_states[FILE_STATE_END] = {
    [FILE_NEW] = {"new", TO(FILE_OPEN) | TO(FILE_DRAINING) | TO(FILE_KEPT) | TO(FILE_UNREADABLE)},
    [FILE_OPEN] = {"open", TO(FILE_DRAINING)},
    [FILE_DRAINING] = {"draining", TO(FILE_FINISHED) | TO(FILE_DISCARDING)},
    [FILE_FINISHED] = {"finished", TO(FILE_KEPT) | TO(FILE_DISCARDED) | TO(FILE_REMOVED)},
    [FILE_KEPT] = {"kept", TO(FILE_KEPT_DISCARDED) | TO(FILE_REMOVED)},
    /* Removed unasked only if it has neither an identity nor a log. */
    [FILE_UNREADABLE] = {"unreadable", TO(FILE_DISCARDED) | TO(FILE_REMOVED)},
    [FILE_DISCARDING] = {"discarding", TO(FILE_DISCARDED)},
    [FILE_DISCARDED] = {"discarded", TO(FILE_REMOVED)},
    [FILE_KEPT_DISCARDED] = {"kept_discarded", TO(FILE_REMOVED)},
    [FILE_REMOVED] = {"removed", 0},
};

const struct state_row pass_states[PASS_STATE_END] = {
    [PASS_IDLE] = {"idle", TO(PASS_WAITING)},
    [PASS_WAITING] = {"waiting", TO(PASS_IDLE) | TO(PASS_QUEUED) | TO(PASS_CHECKING) |
                                     TO(PASS_ANNOUNCING) | TO(PASS_WRITING)},
    [PASS_QUEUED] = {"queued", TO(PASS_WAITING)},
    [PASS_CHECKING] = {"checking", TO(PASS_WAITING) | TO(PASS_ANNOUNCING)},
    [PASS_ANNOUNCING] = {"announcing", TO(PASS_WAITING)},
    [PASS_WRITING] = {"writing", TO(PASS_WAITING)},
};

bool file_state_is_finished(enum file_state state)
{
    return state == FILE_FINISHED || state == FILE_DISCARDED || file_state_is_kept(state);
}

bool file_state_is_kept(enum file_state state)
{
    return state == FILE_KEPT || state == FILE_KEPT_DISCARDED;
}

bool file_state_is_discarded(enum file_state state)
{
    return state == FILE_DISCARDING || state == FILE_DISCARDED || state == FILE_KEPT_DISCARDED;
}

enum file_state file_state_after_discard(enum file_state state)
{
    switch (state) {
    case FILE_DRAINING:
        return FILE_DISCARDING;
    case FILE_FINISHED:
    case FILE_UNREADABLE: /* nobody knows its ledger */
        return FILE_DISCARDED;
    case FILE_KEPT:
        return FILE_KEPT_DISCARDED;
    default:
        return state;
    }
}
