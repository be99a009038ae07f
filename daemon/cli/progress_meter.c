#include "daemon/cli/progress_meter.h"

#include "common/base/say.h"
#include "daemon/cli/output.h"

#include <string.h>
#include <unistd.h>

enum { BAR_CELLS = 16, REDRAW_MS = 200, FIRST_LINE_MS = 10000, NEXT_LINE_MS = 60000 };

struct short_text progress_bar(int64_t done, int64_t left)
{
    /* 100% means that nothing is left, however large the file. */
    int percent =
        left > 0 ? MIN((int)(100 * (double)done / ((double)done + (double)left)), 99) : 100;
    char cells[BAR_CELLS + 1] = "";
    for (int i = 0; i < BAR_CELLS; i++)
        cells[i] = i < percent * BAR_CELLS / 100 ? '#' : '-';
    struct short_text bar;
    text_format(bar.text, sizeof bar.text, "[%s] %3d%%", cells, percent);
    return bar;
}

void progress_begin(struct progress_meter *progress)
{
    int64_t now = now_ms();
    bool terminal = is_terminal(STDERR_FILENO);
    *progress = (struct progress_meter){.terminal = terminal,
                                        .started_ms = now,
                                        .sampled_ms = now,
                                        .due_ms = now + (terminal ? REDRAW_MS : FIRST_LINE_MS)};
}

/* Pending bytes fall in steps, a batch at a time, so a sample runs from one fall to a later one. */
static void measure(struct progress_meter *progress, int64_t pending, int64_t now)
{
    bool fell = pending < progress->pending;
    progress->moved = add_numbers(progress->moved, fell ? progress->pending - pending : 0);
    progress->pending = pending;
    int64_t elapsed = now - progress->sampled_ms;
    if (elapsed < (fell ? 1000 : NEXT_LINE_MS))
        return;
    double rate = (double)(progress->moved - progress->sampled_moved) * 1000 / (double)elapsed;
    progress->rate = progress->rate > 0 && fell ? (2 * progress->rate + rate) / 3 : rate;
    progress->sampled_ms = now;
    progress->sampled_moved = progress->moved;
}

static void draw(const char *line)
{
    size_t length = MIN(strlen(line), (size_t)terminal_columns(STDERR_FILENO) - 1);
    while (length > 0 && (line[length] & 0xc0) == 0x80)
        length--; /* never cut a character in two */
    fprintf(stderr, "\r%.*s\033[K", (int)length, line);
}

void progress_show(struct progress_meter *progress, int64_t pending_bytes, const char *what)
{
    int64_t now = now_ms();
    measure(progress, pending_bytes, now);
    if (now < progress->due_ms)
        return;
    progress->due_ms = now + (progress->terminal ? REDRAW_MS : NEXT_LINE_MS);
    char pace[96] = "", line[1024];
    if (progress->rate >= 1 && pending_bytes > 0)
        text_format(pace, sizeof pace, " at %s/s, about %s",
                    text_size((int64_t)progress->rate).text,
                    text_duration((double)pending_bytes / progress->rate).text);
    if (!progress->terminal) {
        say(SAY_WARN, "waiting for %s: %s left%s", what, text_size(pending_bytes).text, pace);
        return;
    }
    text_format(line, sizeof line, "%s  %s left%s  %s",
                progress_bar(progress->moved, MAX(pending_bytes, 1)).text,
                text_size(pending_bytes).text, pace, what);
    draw(line);
    progress->drawn = true;
}

void progress_end(struct progress_meter *progress)
{
    if (progress->drawn)
        draw("");
    progress->drawn = false;
}
