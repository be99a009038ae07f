/* The `spillway` command: its table of commands, their options and their help. */
#include "common/base/text.h"
#include "common/config/conf.h"
#include "daemon/cli/check.h"
#include "daemon/cli/json_fields.h"
#include "daemon/cli/output.h"
#include "daemon/cli/pause.h"
#include "daemon/cli/recover.h"
#include "daemon/cli/run.h"
#include "daemon/cli/status.h"
#include "daemon/cli/wait.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Options from OPTION_SETTING up are the settings, in the order of their table. */
enum { OPTION_JSON, OPTION_WATCH, OPTION_METRICS, OPTION_JOB, OPTION_LIMIT, OPTION_FORCE };
enum {
    OPTION_TO = OPTION_FORCE + 1,
    OPTION_USER,
    OPTION_SETTING,
    OPTION_END = OPTION_SETTING + SETTING_COUNT
};
enum { GETOPT_BASE = 256, GO_ON = -1 };

#define BIT(option) (UINT64_C(1) << (option))
#define ALL_SETTINGS (BIT(OPTION_END) - BIT(OPTION_SETTING))
#define PLACE (BIT(OPTION_SETTING + SETTING_SPOOL) | BIT(OPTION_SETTING + SETTING_SOCKET))

static const struct own_option {
    const char *name, *value, *summary;
} own_options[OPTION_SETTING] = {
    [OPTION_JSON] = {"json", NULL, "print JSON"},
    [OPTION_WATCH] = {"watch", NULL, "print again every second, until interrupted"},
    [OPTION_METRICS] = {"metrics", NULL, "print this node's figures as Prometheus text"},
    [OPTION_JOB] = {"job", "ID", "wait only for the files of this batch job"},
    [OPTION_USER] = {"user", "USER", "ask only this user's daemon; a name or a number"},
    [OPTION_LIMIT] = {"timeout", "TIME", "give up after this long (90s, 10min), with status 3"},
    [OPTION_FORCE] = {"force", NULL,
                      "drain held logs too; with no logs here, accept FILE as it is"},
    [OPTION_TO] = {"to", "PATH", "write FILE's logged bytes into PATH, at their offsets"},
};

static const struct command {
    const char *name, *operands, *summary;
    int (*run)(const struct invocation *);
    uint64_t options;
    int fewest, most; /* operands */
    enum strictness strictness;
} commands[] = {
    {"run", "COMMAND [ARGUMENT...]", "Run a job with its MPI-IO writes staged on the node",
     command_run, ALL_SETTINGS, 1, INT_MAX, LENIENT_FILE},
    {"status", "[FILE|DIRECTORY...]", "Show this node's drains, or whether a file is complete",
     command_status, PLACE | BIT(OPTION_JSON) | BIT(OPTION_WATCH) | BIT(OPTION_METRICS), 0, INT_MAX,
     LENIENT_FILE},
    {"wait", "[FILE|DIRECTORY...]", "Wait until this node has drained, or a file is complete",
     command_wait, PLACE | BIT(OPTION_JOB) | BIT(OPTION_USER) | BIT(OPTION_LIMIT), 0, INT_MAX,
     LENIENT_FILE},
    {"pause", "", "Stop background draining on this node", command_pause, PLACE, 0, 0, STRICT},
    {"resume", "", "Restart background draining on this node", command_resume, PLACE, 0, 0, STRICT},
    {"recover", "[FILE]", "Drain what a crash or an error left on this node", command_recover,
     PLACE | BIT(OPTION_FORCE) | BIT(OPTION_TO), 0, 1, STRICT},
    {"discard", "FILE", "Give up this node's logs of a file, saying what is lost", command_discard,
     PLACE, 1, 1, STRICT},
    {"check", "[DIRECTORY]", "Try the set-up, time the drain to a directory, and advise",
     command_check, ALL_SETTINGS, 0, 1, STRICT},
};

static int print_version(void)
{
    puts("spillway " SPILLWAY_VERSION);
    return EXIT_DONE;
}

static void print_overview(FILE *to)
{
    fputs("Usage: spillway COMMAND [OPTION...] [ARGUMENT...]\n"
          "Stage an MPI job's writes on its nodes, and drain them in the background.\n\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fputs("\n  --help     this text; after a command, its options\n"
          "  --version  the version\n\n"
          "Example: spillway run mpiexec -n 8 ./app\n"
          "Exit status: 0 done, 1 failed or held data, 2 usage or configuration,\n"
          "3 still pending, 4 no daemon answers and the spool is not empty.\n",
          to);
}

static struct own_option describe_option(int option)
{
    if (option < OPTION_SETTING)
        return own_options[option];
    const struct setting_info *info = setting_info(option - OPTION_SETTING);
    return (struct own_option){info->key, "VALUE", info->summary};
}

/* What the option means when it is given no value; NULL if it needs one, or takes none. */
static const char *implied_value(int option)
{
    return option == OPTION_SETTING + SETTING_OVERLAP ? "enable" : NULL;
}

/* The site's own settings stay among the options only so that their refusal can say why. */
static bool is_accepted(const struct command *command, int option)
{
    return command->options & BIT(option) &&
           (option < OPTION_SETTING || setting_info(option - OPTION_SETTING)->scope != SCOPE_SITE);
}

static int print_help(const struct command *command)
{
    printf("Usage: spillway %s [OPTION...]%s%s\n%s.\n\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    for (int option = 0; option < OPTION_END; option++) {
        if (!is_accepted(command, option))
            continue;
        struct own_option about = describe_option(option);
        char spelt[64];
        text_format(spelt, sizeof spelt, implied_value(option) ? "--%s[%s%s]" : "--%s%s%s",
                    about.name, about.value ? "=" : "", about.value ? about.value : "");
        printf("  %-21s%s\n", spelt, about.summary);
        if (option >= OPTION_SETTING) {
            const struct setting_info *info = setting_info(option - OPTION_SETTING);
            printf("  %-21s  %s (default: %s)\n", "", info->choices, info->initial);
        }
    }
    printf("  %-21s%s\n  %-21s%s\n", "--help", "this text", "--version", "the version");
    return EXIT_DONE;
}

static int refuse(const struct command *command, const char *fault)
{
    say(SAY_ERROR, "%s. See: spillway %s --help", fault, command->name);
    return EXIT_USAGE;
}

/* A setting goes through the environment, which is how it reaches the job and its daemon. */
static int export_setting(enum setting setting, const char *value, struct error *error)
{
    struct settings scratch;
    char path[PATH_MAX];
    settings_defaults(&scratch);
    if (settings_set(&scratch, setting, value, FROM_ENVIRONMENT, error) < 0)
        return -1;
    if (setting == SETTING_SPOOL || setting == SETTING_SOCKET) {
        if (path_absolute(setting == SETTING_SPOOL ? scratch.spool : scratch.socket, path, error))
            return -1;
        value = path;
    }
    if (setenv(setting_info(setting)->variable, value, 1) < 0)
        return error_system(error, "cannot set %s", setting_info(setting)->variable);
    return 0;
}

static int read_limit(const char *value, int64_t *limit_ms, struct error *error)
{
    struct settings scratch = {0};
    bool zero = !strcmp(value, "0") || !strcmp(value, "0s");
    if (!zero && settings_set(&scratch, SETTING_TIMEOUT, value, FROM_ENVIRONMENT, error) < 0)
        return -1;
    *limit_ms = scratch.timeout_ms;
    return 0;
}

static int read_user(const char *value, struct invocation *invocation, struct error *error)
{
    char *end;
    unsigned long number = strtoul(value, &end, 10);
    const struct passwd *user = *end ? getpwnam(value) : NULL;
    if (*end ? !user : number >= UINT32_MAX)
        return error_set(error, EINVAL, "there is no user %s", value);
    invocation->one_user = true;
    invocation->user = user ? user->pw_uid : (uid_t)number;
    return 0;
}

static int take_option(struct invocation *invocation, int option, const char *value,
                       struct error *error)
{
    value = value ? value : implied_value(option);
    if (value && !*value)
        return error_set(error, EINVAL, "--%s needs a value", describe_option(option).name);
    invocation->json |= option == OPTION_JSON;
    invocation->watch |= option == OPTION_WATCH;
    invocation->metrics |= option == OPTION_METRICS;
    invocation->force |= option == OPTION_FORCE;
    if (option == OPTION_JOB)
        invocation->job = value;
    if (option == OPTION_TO)
        invocation->to = value;
    if (!value)
        return 0;
    if (option == OPTION_USER)
        return read_user(value, invocation, error);
    if (option == OPTION_LIMIT)
        return read_limit(value, &invocation->limit_ms, error);
    return option >= OPTION_SETTING ? export_setting(option - OPTION_SETTING, value, error) : 0;
}

static int refuse_option(const struct command *command, int verdict, const char *word)
{
    struct error error;
    char key[64];
    text_copy(key, sizeof key, word + strspn(word, "-"));
    key[strcspn(key, "=")] = '\0';
    if (verdict == ':')
        error_set(&error, EINVAL, "%s needs a value", word);
    else if (optopt >= GETOPT_BASE)
        error_set(&error, EINVAL, "--%s takes no value", key);
    else if (optopt)
        error_set(&error, EINVAL, "unknown option -%c", optopt);
    else if (command->options != ALL_SETTINGS || setting_by_key(key, &error) >= 0)
        error_set(&error, EINVAL, "unknown option %s", word);
    return refuse(command, error.text);
}

/* Returns GO_ON or an exit status. */
static int read_options(const struct command *command, int argc, char **argv,
                        struct invocation *invocation)
{
    struct option table[OPTION_END + 3] = {{"help", no_argument, NULL, 'h'},
                                           {"version", no_argument, NULL, 'V'}};
    for (int option = 0, used = 2; option < OPTION_END; option++) {
        struct own_option about = describe_option(option);
        int argument = implied_value(option) ? optional_argument : required_argument;
        if (command->options & BIT(option))
            table[used++] = (struct option){about.name, about.value ? argument : no_argument, NULL,
                                            GETOPT_BASE + option};
    }
    /* With "+", options end at the first operand: the rest belongs to the job. */
    const char *letters = command->run == command_run ? "+:hV" : ":hV";
    struct error error;
    for (int found; (found = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        if (found == 'h')
            return print_help(command);
        if (found == 'V')
            return print_version();
        if (found < GETOPT_BASE)
            return refuse_option(command, found, argv[optind - 1]);
        if (take_option(invocation, found - GETOPT_BASE, optarg, &error) < 0)
            return refuse(command, error.text);
    }
    return GO_ON;
}

static const char *find_misuse(const struct command *command, const struct invocation *given,
                               int operands)
{
    if (operands < command->fewest)
        return command->run == command_run ? "a command to run is missing" : "a file is missing";
    if (operands > command->most)
        return "too many arguments";
    if (given->metrics && (given->json || given->watch || operands))
        return "--metrics goes with no file, --json or --watch";
    if ((given->job || given->one_user) && operands)
        return "name either a job or files";
    if (given->to && !operands)
        return "--to needs the file whose logs it should write";
    return operands && !*given->operands[0] ? "an argument is empty" : NULL;
}

static int start(const struct command *command, int argc, char **argv)
{
    static struct invocation invocation = {.limit_ms = -1};
    int status = read_options(command, argc, argv, &invocation);
    if (status != GO_ON)
        return status;
    invocation.operands = argv + optind;
    const char *misuse = find_misuse(command, &invocation, argc - optind);
    if (misuse)
        return refuse(command, misuse);
    struct error error;
    if (conf_settings(command->strictness, &invocation.settings, &error) < 0) {
        /* No prefix: editors and scripts expect the line to begin with FILE:LINE. */
        fprintf(stderr, "%s\n", escaped(error.text).text);
        return EXIT_USAGE;
    }
    say_set_level(invocation.settings.log);
    return command->run(&invocation);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
        return print_version();
    bool help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (help && argc == 2) {
        print_overview(stdout);
        return EXIT_DONE;
    }
    const char *name = argv[help ? 2 : 1];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!strcmp(name, commands[i].name))
            return help ? print_help(&commands[i]) : start(&commands[i], argc - 1, argv + 1);
    say(SAY_ERROR, "unknown command '%s'. See: spillway --help", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    json_fields_setup();
    int status = dispatch(argc, argv);
    return output_flush() ? status : exit_worst(status, EXIT_FAILED);
}
