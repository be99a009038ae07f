#include "interpose/order/handle_state.h"

static const struct state_row states[HANDLE_STATE_COUNT] = {
    [HANDLE_OPENING] = {"opening", STATE_BIT(HANDLE_ATTACHED) | STATE_BIT(HANDLE_DIRECT) |
                                       STATE_BIT(HANDLE_WATCHED) | STATE_BIT(HANDLE_CLOSED)},
    [HANDLE_ATTACHED] = {"attached", STATE_BIT(HANDLE_STAGED) | STATE_BIT(HANDLE_OPENING)},
    [HANDLE_STAGED] = {"staged", STATE_BIT(HANDLE_CLOSED)},
    [HANDLE_DIRECT] = {"direct", STATE_BIT(HANDLE_CLOSED)},
    [HANDLE_WATCHED] = {"watched", STATE_BIT(HANDLE_CLOSED)},
    [HANDLE_CLOSED] = {"closed", 0},
};

int handle_state_move(enum handle_state *state, enum handle_state to, struct error *error)
{
    if (state_check_move("a handle", states, *state, to, error) < 0)
        return -1;
    *state = to;
    return 0;
}
