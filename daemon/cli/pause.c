#include "daemon/cli/pause.h"

#include "daemon/cli/daemons.h"

static int tell(const struct daemons *daemons, const struct user_folder *folder,
                enum message_type type)
{
    struct request request = {.limit_ms = daemons->settings->timeout_ms};
    struct message reply;
    struct error error;
    message_init(&request.message, type);
    if (daemons_ask(daemons, folder, &request, &reply, NULL, &error) < 0) {
        enum folder_state state = user_folder_state(folder);
        if (state == FOLDER_IS_IDLE)
            return EXIT_DONE;
        say(SAY_ERROR, "no daemon answers for %s: %s", folder->path, error.text);
        return EXIT_NO_DAEMON;
    }
    if (reply.code)
        say(SAY_ERROR, "%s: %s", folder->path, reply.text);
    return reply.code ? EXIT_FAILED : EXIT_DONE;
}

static int tell_all(const struct invocation *invocation, enum message_type type)
{
    struct daemons daemons;
    struct error error;
    if (daemons_find(&daemons, &invocation->settings) < 0)
        return EXIT_USAGE;
    int status = EXIT_DONE;
    /* A pause lives in the daemon, so one must run for it to hold for the next job. */
    if (type == MESSAGE_RESUME) {
        daemons_revive_own(&daemons);
    } else if (daemons_start_own(&daemons, &error) < 0) {
        say(SAY_ERROR, "cannot start a daemon to pause: %s", error.text);
        status = EXIT_FAILED;
    }
    for (size_t i = 0; i < daemons.count; i++)
        status = exit_worst(status, tell(&daemons, &daemons.folders[i], type));
    daemons_free(&daemons);
    return status;
}

int command_pause(const struct invocation *invocation)
{
    return tell_all(invocation, MESSAGE_PAUSE);
}

int command_resume(const struct invocation *invocation)
{
    return tell_all(invocation, MESSAGE_RESUME);
}
