#include "daemon/cli/check_speed.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "daemon/cli/check_line.h"
#include "daemon/cli/speeds.h"

const char *drain_mode_name(enum drain_mode mode)
{
    static const char *const names[] = {[DRAIN_AUTO] = "auto",
                                        [DRAIN_BUFFERED] = "buffered",
                                        [DRAIN_DIRECT] = "direct",
                                        [DRAIN_SYNC] = "sync"};
    return names[mode];
}

static double now_s(void)
{
    return (double)clock_ns(CLOCK_MONOTONIC) / 1e9;
}

static int time_round(struct trial *trial, struct round *round, struct error *error)
{
    double began = now_s();
    if (trial_stage(trial, round->bytes, error) < 0)
        return -1;
    double staged = now_s();
    if (trial_drain(trial, error) < 0)
        return -1;
    round->stage_s = staged - began;
    round->drain_s = now_s() - staged;
    return 0;
}

/* `room` is for all rounds together. */
static int time_mode(const struct trial_setup *setup, enum drain_mode mode, int64_t first,
                     int64_t room, struct round *last, struct error *error)
{
    struct trial trial;
    int result = trial_begin(&trial, setup, mode, error);
    for (int64_t bytes = first; result == 0 && bytes;
         bytes = speeds_next_round(*last, room - trial.size)) {
        *last = (struct round){.bytes = bytes};
        result = time_round(&trial, last, error);
    }
    return trial_end(&trial, result, error);
}

static int64_t speed_of(int64_t bytes, double seconds)
{
    return (int64_t)((double)bytes / MAX(seconds, 1e-6));
}

static void advise(int *status, const struct speeds *speeds, const char *directory,
                   enum drain_mode in_force, int64_t bandwidth)
{
    struct speed_advice advice = speeds_advise(speeds, in_force, bandwidth);
    if (!advice.best)
        return;
    if (advice.spool_is_slow)
        check_line(status, GRADE_WARN,
                   "the spool, at %s/s, is no faster than %s, so staging gains little there. Set "
                   "`spool` to a faster disk, or `cache = disable` in a rule for this directory",
                   text_size(speeds->spool).text, directory);
    else
        check_line(status, GRADE_OK, "the spool takes %s/s, %.1f times the fastest drain",
                   text_size(speeds->spool).text, (double)speeds->spool / (double)advice.best);
    if (advice.limited)
        check_line(status, GRADE_NOTE,
                   "advice: none, since `bandwidth` holds the drain to %s/s whatever its way",
                   text_size(bandwidth).text);
    else if (advice.mode == in_force)
        check_line(status, GRADE_OK, "advice: keep the %s drain; no other is clearly faster",
                   drain_mode_name(in_force));
    else
        check_line(status, GRADE_NOTE,
                   "advice: %s did better than %s, which is in force. If a second check agrees, "
                   "use --drain=%s, or set it in a rule for this directory",
                   drain_mode_name(advice.mode), drain_mode_name(in_force),
                   drain_mode_name(advice.mode));
}

void check_speed(int *status, const struct trial_setup *setup, enum drain_mode in_force,
                 struct speed_limits limits)
{
    /* Running jobs keep most of the room, and a spool that filled would start the drain early. */
    int64_t room = MIN(limits.spool_room, limits.target_room) / 4;
    if (room < MIB) {
        bool in_spool = limits.spool_room < limits.target_room;
        check_line(status, GRADE_WARN, "the drain is not timed: %s has only %s free",
                   in_spool ? "the spool" : setup->directory,
                   text_size(MAX(in_spool ? limits.spool_room : limits.target_room, 0)).text);
        return;
    }
    struct speeds speeds = {0};
    for (enum drain_mode mode = DRAIN_BUFFERED; mode <= DRAIN_SYNC; mode++) {
        struct round last = {0};
        struct error error;
        if (time_mode(setup, mode, speeds_first_round(limits.bandwidth), room, &last, &error) < 0) {
            check_line(status, mode == in_force ? GRADE_FAIL : GRADE_WARN, "drain = %s: %s",
                       drain_mode_name(mode), error.text);
            continue;
        }
        speeds.drain[mode] = speed_of(last.bytes, last.drain_s);
        speeds.spool = MAX(speeds.spool, speed_of(last.bytes, last.stage_s));
        check_line(status, GRADE_OK, "drain = %s: %s/s (%s in %s)%s", drain_mode_name(mode),
                   text_size(speeds.drain[mode]).text, text_size(last.bytes).text,
                   text_duration(last.drain_s).text, mode == in_force ? ", in force" : "");
    }
    advise(status, &speeds, setup->directory, in_force, limits.bandwidth);
}
