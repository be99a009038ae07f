/* While there is an account, a timer looks at the files: often during a drain, to sample whether
 * anybody waits for it, and otherwise once a second, to see which jobs are over. */
#include "daemon/server/accounts.h"

#include "common/base/say.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SAMPLE_MS = 50, LOOK_MS = 1000 };
#define LARGEST (INT64_MAX / 4)
/* The last account takes all jobs for which there is no other. */
#define OTHER_JOBS "(others)"

static void add(int64_t *sum, int64_t amount)
{
    *sum = MIN(*sum + MIN(MAX(amount, 0), LARGEST), LARGEST);
}

static void on_timer(uv_timer_t *timer);

static void look_every(struct accounts *accounts, uint64_t period_ms)
{
    if (uv_is_active((uv_handle_t *)&accounts->timer) &&
        uv_timer_get_repeat(&accounts->timer) <= period_ms)
        return;
    accounts->looked_ns = now_ns();
    uv_timer_start(&accounts->timer, on_timer, period_ms, period_ms);
}

static struct account *account_of(struct accounts *accounts, const char *job)
{
    struct account *others = &accounts->of[MOST_ACCOUNTS - 1], *vacant = others;
    for (struct account *account = accounts->of; account < others; account++) {
        if (account->in_use && strncmp(account->job, job, JOB_SIZE - 1) == 0)
            return account;
        vacant = !account->in_use && vacant == others ? account : vacant;
    }
    if (!vacant->in_use) {
        *vacant = (struct account){.in_use = true, .seen_ms = now_ms()};
        text_copy(vacant->job, sizeof vacant->job, vacant == others ? OTHER_JOBS : job);
        look_every(accounts, LOOK_MS);
    }
    return vacant;
}

static json_t *direct_bytes_of(const struct figures *figures)
{
    json_t *direct = json_object();
    for (int i = 0; i < REASON_COUNT; i++)
        if (figures->direct_bytes[i])
            json_object_set_new(direct, reason_key(i), json_integer(figures->direct_bytes[i]));
    return direct;
}

static json_t *text_of(const char *bytes)
{
    char text[4 * JOB_SIZE];
    text_escape(text, sizeof text, bytes ? bytes : "");
    return json_string(text);
}

static double seconds_of(int64_t ns)
{
    int64_t ms = ns / 1000000;
    return (double)ms / 1000;
}

static void record(struct accounts *accounts, struct account *account)
{
    const struct figures *figures = &account->figures;
    json_t *object = json_pack(
        "{so so sI sI sI so sf sf}", "job", text_of(account->job), "user", text_of(getenv("USER")),
        "uid", (json_int_t)geteuid(), "processes", (json_int_t)account->processes, "staged_bytes",
        (json_int_t)figures->staged_bytes, "direct", direct_bytes_of(figures), "blocked_seconds",
        seconds_of(figures->blocked_ns), "hidden_seconds", seconds_of(figures->hidden_ns));
    char *line = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(12));
    if (line)
        say_record(line);
    free(line);
    json_decref(object);
    account->in_use = false;
    accounts->recorded_ms = now_ms();
}

void accounts_charge(struct accounts *accounts, struct file *file)
{
    int64_t more = accounts->files ? file_staged_bytes(file) - file->accounted_bytes : 0;
    if (more <= 0)
        return;
    struct account *account = account_of(accounts, file->store.identity.job);
    add(&account->figures.staged_bytes, more);
    account->seen_ms = now_ms();
    file->accounted_bytes += more;
}

static bool is_on_its_way(const struct file *file)
{
    return file->state == FILE_OPEN ||
           (file->state == FILE_DRAINING && !health_is_stuck(file->health.state));
}

static void look_at_files(struct accounts *accounts, int64_t now)
{
    struct file *file;
    TAILQ_FOREACH(file, &accounts->files->list, link) {
        if (!is_on_its_way(file)) {
            accounts_charge(accounts, file);
            continue;
        }
        struct account *account = account_of(accounts, file->store.identity.job);
        account->seen_ms = now;
        account->draining |= file->pass == PASS_WRITING;
        account->awaited |= tickets_outstanding(&file->drains);
    }
}

/* Nothing tells the daemon that a batch job has ended, and not only one of its steps. */
static bool is_over(const struct accounts *accounts, const struct account *account, int64_t now)
{
    return !account->members && now - account->seen_ms > (*account->job ? *accounts->idle_ms : 0);
}

static void on_timer(uv_timer_t *timer)
{
    struct accounts *accounts = timer->data;
    int64_t now = now_ms(), passed_ns = now_ns() - accounts->looked_ns;
    bool any = false;
    accounts->looked_ns += passed_ns;
    look_at_files(accounts, now);
    for (struct account *account = accounts->of; account < accounts->of + MOST_ACCOUNTS;
         account++) {
        if (account->draining && !account->awaited) {
            add(&account->figures.hidden_ns, passed_ns);
            add(&accounts->totals.hidden_ns, passed_ns);
        }
        account->draining = account->awaited = false;
        if (account->in_use && is_over(accounts, account, now) &&
            now - accounts->recorded_ms >= LOOK_MS)
            record(accounts, account);
        any |= account->in_use;
    }
    if (!any || !accounts->files->batches)
        uv_timer_stop(timer);
    if (any)
        look_every(accounts, LOOK_MS);
}

void accounts_wake(struct accounts *accounts)
{
    if (accounts->files && accounts->files->batches > 0)
        look_every(accounts, SAMPLE_MS);
}

void accounts_hear(struct accounts *accounts, struct member *member, const struct message *news)
{
    if (!accounts->files)
        return;
    if (!member->account) {
        member->account = account_of(accounts, news->text);
        member->account->members++;
        member->account->processes++;
        member->blocked_ns = member->account->figures.blocked_ns;
    }
    struct figures *figures = &member->account->figures;
    for (int i = 0; i < REASON_COUNT; i++) {
        add(&figures->direct_bytes[i], news->account.direct_bytes[i]);
        add(&accounts->totals.direct_bytes[i], news->account.direct_bytes[i]);
    }
    add(&member->blocked_ns, news->account.blocked_ns);
    add(&accounts->totals.blocked_ns, member->blocked_ns - figures->blocked_ns);
    figures->blocked_ns = MAX(figures->blocked_ns, member->blocked_ns);
}

void accounts_part(struct accounts *accounts, struct member *member)
{
    if (!member->account)
        return;
    member->account->members--;
    /* So the daemon, too, waits for the job's next step. */
    member->account->seen_ms = accounts->files->last_file_ms = now_ms();
    member->account = NULL;
}

void accounts_start(struct accounts *accounts, struct file_set *files, const int64_t *idle_ms)
{
    accounts->files = files;
    accounts->idle_ms = idle_ms;
    uv_timer_init(files->loop, &accounts->timer);
    accounts->timer.data = accounts;
    struct file *file;
    TAILQ_FOREACH(file, &files->list, link)
        file->accounted_bytes = file_staged_bytes(file);
}

void accounts_finish(struct accounts *accounts)
{
    if (!accounts->files)
        return;
    struct file *file;
    TAILQ_FOREACH(file, &accounts->files->list, link)
        accounts_charge(accounts, file);
    for (struct account *account = accounts->of; account < accounts->of + MOST_ACCOUNTS; account++)
        if (account->in_use)
            record(accounts, account);
}

json_t *accounts_describe(const struct accounts *accounts)
{
    const struct figures *totals = &accounts->totals;
    return !accounts->files ? NULL
                            : json_pack("{so sI sI}", "direct", direct_bytes_of(totals),
                                        "blocked_ns", (json_int_t)totals->blocked_ns, "hidden_ns",
                                        (json_int_t)totals->hidden_ns);
}
