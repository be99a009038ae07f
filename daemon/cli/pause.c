/* `spillway pause` and `spillway resume`. */
#include "daemon/cli/command.h"
#include "daemon/cli/daemons.h"

static int tell(const struct node *node, const struct source *source, enum message_type type)
{
    struct request request = {.limit_ms = node->settings->timeout_ms};
    struct message reply;
    struct error error;
    message_init(&request.message, type);
    if (source_ask(node, source, &request, &reply, NULL, &error) < 0) {
        enum folder_state state = source_state(source);
        if (state == FOLDER_IS_IDLE)
            return EXIT_DONE;
        say(SAY_ERROR, "no daemon answers for %s: %s", source->folder, error.text);
        return EXIT_NO_DAEMON;
    }
    if (reply.code)
        say(SAY_ERROR, "%s: %s", source->folder, reply.text);
    return reply.code ? EXIT_FAILED : EXIT_DONE;
}

static int tell_all(const struct invocation *invocation, enum message_type type)
{
    struct node node;
    struct error error;
    if (node_open(&node, &invocation->settings) < 0)
        return EXIT_USAGE;
    int status = EXIT_DONE;
    /* A pause lives in the daemon, so one must run for it to hold for the next job. */
    if (type == MESSAGE_RESUME) {
        node_revive(&node);
    } else if (node_start(&node, &error) < 0) {
        say(SAY_ERROR, "cannot start a daemon to pause: %s", error.text);
        status = EXIT_FAILED;
    }
    for (size_t i = 0; i < node.count; i++)
        status = exit_worst(status, tell(&node, &node.sources[i], type));
    node_close(&node);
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
