/* compare: runs two commands in turn, then diffs their recordings. */
#include "analyzer/cmd/diff/diff.h"
#include "analyzer/cmd/record/sampling.h"
#include "analyzer/recording/find_recordings.h"
#include "analyzer/target/destination.h"
#include "analyzer/target/launch.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <wordexp.h>

enum { MOST_RUNS = 10000, OPEN_DIRECTORIES = 8 };

struct contest {
    const char *selectors, *events;
    char *const *commands; /* by side */
    uint64_t runs, warmups;
    bool show_output;
    bool measures, samples;
    const char *root; /* holds base/ and new/ */
};

/* A shell is used only where one is needed, as it would be measured too. */
static bool needs_shell(const char *command)
{
    size_t first_word = strspn(command, " \t");
    bool assigns = command[first_word + strcspn(command + first_word, "= \t")] == '=';
    return assigns || strpbrk(command, "|&;<>()$`\\\n*?[#~!{}");
}

/* Returns 0, or the status with which hwprof is to exit. */
static int run_once(const struct contest *contest, int side, const char *folder)
{
    struct error err;
    AUTO_FREE char *pattern = NULL;
    if (destination_resolve(&pattern, folder, &err) < 0)
        return cli_fail(&err);
    char *shell[] = {"/bin/sh", "-c", contest->commands[side], NULL};
    wordexp_t split = {0};
    bool direct = !needs_shell(shell[2]) && wordexp(shell[2], &split, WRDE_NOCMD) == 0;
    char **words = direct ? split.we_wordv : shell;
    /* A diff reads only totals, and prints once the warnings that the library would print in each
     * run. */
    const char *environment[] = {contest->show_output ? "HWPROF_QUIET=" : "HWPROF_QUIET=1",
                                 getenv("HWPROF_RING") ? NULL : "HWPROF_RING=0", NULL};
    struct sampling sampling = {
        .options = {.hz = contest->samples ? SAMPLER_DEFAULT_HZ : 0, .awaits_exec = true},
        .pattern = pattern,
        .program = words[0],
        .is_alone = !contest->measures};
    struct launch launch = {
        .argv = words,
        .selectors = contest->selectors,
        .events = contest->events,
        .output = folder,
        .environment = environment,
        .discard_output = !contest->show_output,
        .without_library = !contest->measures,
    };
    sampling_follow(&sampling, &launch);
    struct launch_result result;
    int status = 0;
    if ((contest->measures && launch_check_program(words[0], &err) < 0) ||
        launch_run(&launch, &result, &err) < 0)
        status = cli_fail(&err);
    else if (result.interrupted)
        status = cli_error("interrupted before the runs were done");
    else if (result.status)
        status = cli_error("'%s' ended with status %d, so its runs cannot be compared; append "
                           "'|| true' if that is expected",
                           contest->commands[side], result.status);
    if (!sampling_finish(&sampling, NULL))
        status = EXIT_BAD_INPUT;
    if (direct)
        wordfree(&split);
    return status;
}

/* The order is A B B A, so that neither side always runs first and a drift touches both alike. */
static int run_rounds(const struct contest *contest, uint64_t rounds, char *const folders[SIDES])
{
    struct progress progress = {.label = "running both commands"};
    int status = 0;
    for (uint64_t i = 0; i < SIDES * rounds && !status; i++) {
        int side = (int)((i + 1) / 2 % SIDES);
        status = run_once(contest, side, folders[side]);
        progress_update(&progress, i + 1, SIDES * rounds);
    }
    progress_end(&progress);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int make_folder(const char *path)
{
    if (mkdir(path, 0777) < 0 && errno != EEXIST)
        return cli_error("cannot make the directory '%s': %s", path, strerror(errno));
    return 0;
}

static int make_empty_folder(const char *path)
{
    struct paths old = {0};
    struct error err;
    bool used = access(path, F_OK) == 0 && paths_add(&old, path, &err) == 0;
    paths_free(&old);
    if (used)
        return cli_error("'%s' already holds runs, which would be mixed with these; remove it or "
                         "choose another -o",
                         path);
    return make_folder(path);
}

static int run_contest(const struct contest *contest, char *scratch,
                       const struct diff_request *request)
{
    AUTO_FREE char *base = memory_asprintf("%s/base", contest->root);
    AUTO_FREE char *now = memory_asprintf("%s/new", contest->root);
    char *const folders[SIDES] = {base, now};
    if (make_folder(contest->root) || make_empty_folder(base) || make_empty_folder(now) ||
        run_rounds(contest, contest->warmups, (char *[]){scratch, scratch}) ||
        run_rounds(contest, contest->runs, folders))
        return EXIT_BAD_INPUT;
    return diff_paths(folders, contest->commands, request);
}

static int run_in_scratch(struct contest *contest, const struct diff_request *request)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *scratch =
        memory_asprintf("%s/hwprof-compare-XXXXXX", parent && *parent ? parent : P_tmpdir);
    if (!mkdtemp(scratch))
        return cli_error("cannot make '%s': %s; set TMPDIR", scratch, strerror(errno));
    if (!contest->root)
        contest->root = scratch;
    int status = run_contest(contest, scratch, request);
    nftw(scratch, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    return status;
}

static bool is_blank(const char *text)
{
    return !text || !text[strspn(text, " \t\n")];
}

int cmd_compare(int argc, char **argv)
{
    struct contest contest = {0};
    const char *runs = "10", *warmups = "1";
    const struct cli_option options[] = {
        {"funcs", 'f', "SELECTORS", "The functions to measure; without it, stacks are sampled",
         .text = &contest.selectors},
        {"events", 'e', "EVENTS", "The events to count", .text = &contest.events},
        {"runs", 'r', "N", "Runs of each command (default 10)", .text = &runs},
        {"warmup", 'w', "N", "Runs of each that come first and do not count\n(default 1)",
         .text = &warmups},
        {"output", 'o', "DIR", "Keep the recordings, in DIR/base and DIR/new",
         .text = &contest.root},
        {"show-output", 0, NULL, "Leave the commands their standard input and output",
         .flag = &contest.show_output},
        {0},
    };
    const struct cli_command command = {
        .usage = "[-f SELECTORS] [OPTIONS] 'BASE COMMAND' 'NEW COMMAND'",
        .about = "Runs two commands in turn, several times each, then shows what 'hwprof diff'\n"
                 "shows. Each command is one quoted argument, and may use the shell's syntax.\n\n"
                 "  hwprof compare -f 'parse,render' './old input.txt' './new input.txt'",
        .options = options,
    };
    struct diff_request request = {0};
    int first = request_parse(&request, &command, argc, argv);
    contest.commands = argv + first;
    contest.runs = cli_number("--runs", runs, 1, MOST_RUNS);
    contest.warmups = cli_number("--warmup", warmups, 0, MOST_RUNS);
    contest.measures = !is_blank(contest.selectors ? contest.selectors : getenv("HWPROF_FUNCS"));
    contest.samples = !contest.measures || request.samples;
    if (contest.samples)
        sampler_prepare_command();

    int status;
    if (argc - first != SIDES || is_blank(argv[first]) || is_blank(argv[first + 1]))
        status = cli_usage_error("compare takes two commands, each in quotes, such as "
                                 "'./old input' './new input'");
    else if (!contest.measures && (contest.selectors || contest.events))
        status = cli_usage_error("name the functions to measure with -f, or give neither -f nor -e "
                                 "to compare stack samples");
    else
        status = run_in_scratch(&contest, &request);
    request_free(&request);
    return status;
}
