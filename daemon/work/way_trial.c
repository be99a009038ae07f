/* The first buffered writes only fill buffers, and the first synchronous one empties them, so those
 * are not timed. */
#include "daemon/work/way_trial.h"

enum {
    FILLING = 3 * TRIAL_SLICE,
    EMPTYING = TRIAL_SLICE,
    LEAST_TIMED = 3 * TRIAL_SLICE,
    FAST_NS_A_BYTE = 6, /* a link that is faster outruns synchronous writes */
};

static const double TOLERANCE = 1.15;

static double ns_a_byte(const struct trial_leg *leg)
{
    return leg->bytes < LEAST_TIMED ? 0 : (double)leg->ns / (double)leg->bytes;
}

bool way_trial_syncs(const struct way_trial *trial)
{
    double buffered = ns_a_byte(&trial->buffered);
    return buffered >= FAST_NS_A_BYTE && ns_a_byte(&trial->sync) <= TOLERANCE * buffered;
}

bool way_trial_is_over(const struct way_trial *trial)
{
    return trial->buffered.bytes >= LEAST_TIMED && !way_trial_syncs(trial);
}

void way_trial_note(struct way_trial *trial, int64_t bytes, int64_t ns)
{
    if (way_trial_is_over(trial))
        return;
    bool syncs = way_trial_syncs(trial);
    struct trial_leg *leg = syncs ? &trial->sync : &trial->buffered;
    if (leg->seen >= (syncs ? EMPTYING : FILLING)) {
        leg->bytes += bytes;
        leg->ns += ns;
    }
    leg->seen += bytes;
}
