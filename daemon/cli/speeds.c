#include "daemon/cli/speeds.h"

#define PAGE INT64_C(4096)
#define LARGEST_ROUND (256 * MIB)
#define ENOUGH_S 0.5
#define AIM_S 1.0
/* A small round may fit a cache on the way, so its speed is not trusted far. */
#define MOST_GROWTH 8.0
/* Two timings of one way on a busy file system differ by as much. */
#define NOISE 1.25
#define NO_FASTER 1.1

int64_t speeds_first_round(int64_t bandwidth)
{
    return bandwidth ? MAX(MIN(MIB, bandwidth / 2) / PAGE * PAGE, PAGE) : MIB;
}

int64_t speeds_next_round(struct round last, int64_t room)
{
    double took = MAX(last.stage_s, last.drain_s);
    if (took >= ENOUGH_S)
        return 0;
    double growth = took * MOST_GROWTH > AIM_S ? AIM_S / took : MOST_GROWTH;
    int64_t bytes = MIN((int64_t)((double)last.bytes * growth), MIN(room, LARGEST_ROUND));
    int64_t unit = bytes > MIB ? MIB : PAGE;
    bytes = bytes / unit * unit;
    return bytes > last.bytes ? bytes : 0;
}

struct speed_advice speeds_advise(const struct speeds *speeds, enum drain_mode in_force,
                                  int64_t bandwidth)
{
    enum drain_mode fastest = in_force;
    for (enum drain_mode mode = DRAIN_BUFFERED; mode <= DRAIN_SYNC; mode++)
        fastest = speeds->drain[mode] > speeds->drain[fastest] ? mode : fastest;
    double best = (double)speeds->drain[fastest], present = (double)speeds->drain[in_force];
    bool limited = bandwidth && present * NOISE >= (double)bandwidth;
    return (struct speed_advice){.mode = !limited && best > present * NOISE ? fastest : in_force,
                                 .limited = limited,
                                 .spool_is_slow =
                                     best > 0 && (double)speeds->spool <= best * NO_FASTER,
                                 .best = speeds->drain[fastest]};
}
