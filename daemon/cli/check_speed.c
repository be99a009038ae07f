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

struct timing {
    int *status;
    const struct trial_setup *setup;
    enum drain_mode in_force;
    int64_t bandwidth, room;
    struct speeds speeds;
};

static void measure(struct timing *timing, enum drain_mode mode)
{
    struct speeds *speeds = &timing->speeds;
    bool in_force = mode == timing->in_force, again = speeds->drain[mode];
    struct round last = {0};
    struct error error;
    speeds->drain[mode] = 0;
    if (time_mode(timing->setup, mode, speeds_first_round(timing->bandwidth), timing->room, &last,
                  &error) < 0) {
        check_line(timing->status, in_force ? GRADE_FAIL : GRADE_WARN, "drain = %s: %s",
                   drain_mode_name(mode), error.text);
        return;
    }
    speeds->drain[mode] = speed_of(last.bytes, last.drain_s);
    speeds->spool = MAX(speeds->spool, speed_of(last.bytes, last.stage_s));
    check_line(timing->status, GRADE_OK, "drain = %s: %s/s (%s in %s)%s", drain_mode_name(mode),
               text_size(speeds->drain[mode]).text, text_size(last.bytes).text,
               text_duration(last.drain_s).text,
               again      ? ", again"
               : in_force ? ", in force"
                          : "");
}

/* Other load can halve one timing, so a way must win twice to be advised. */
static struct speed_advice measure_all(struct timing *timing)
{
    for (enum drain_mode mode = DRAIN_BUFFERED; mode <= DRAIN_SYNC; mode++)
        measure(timing, mode);
    struct speed_advice first = speeds_advise(&timing->speeds, timing->in_force, timing->bandwidth);
    if (first.mode == timing->in_force || !timing->speeds.drain[timing->in_force])
        return first;
    measure(timing, first.mode);
    measure(timing, timing->in_force);
    struct speed_advice second =
        speeds_advise(&timing->speeds, timing->in_force, timing->bandwidth);
    second.mode = second.mode == first.mode ? first.mode : timing->in_force;
    return second;
}

static void tell_advice(const struct timing *timing, struct speed_advice advice)
{
    int *status = timing->status;
    int64_t spool = timing->speeds.spool;
    const char *in_force = drain_mode_name(timing->in_force), *best = drain_mode_name(advice.mode);
    if (advice.spool_is_slow)
        check_line(status, GRADE_WARN,
                   "the spool, at %s/s, is no faster than %s, so staging gains little there. Set "
                   "`spool` to a faster disk, or `cache = disable` in a rule for this directory",
                   text_size(spool).text, timing->setup->directory);
    else
        check_line(status, GRADE_OK, "the spool takes %s/s, %.1f times the fastest drain",
                   text_size(spool).text, (double)spool / (double)advice.best);
    if (advice.limited)
        check_line(status, GRADE_NOTE,
                   "advice: none, since `bandwidth` holds the drain to %s/s whatever its way",
                   text_size(timing->bandwidth).text);
    else if (advice.mode == timing->in_force)
        check_line(status, GRADE_OK, "advice: keep the %s drain; no other is clearly faster",
                   in_force);
    else
        check_line(status, GRADE_NOTE,
                   "advice: %s did better than %s. Try --drain=%s on a job, and if that gains, "
                   "set it in a rule for this directory",
                   best, in_force, best);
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
    struct timing timing = {status, setup, in_force, limits.bandwidth, room, {0}};
    struct speed_advice advice = measure_all(&timing);
    if (advice.best)
        tell_advice(&timing, advice);
}
