/* main: picks the command.
 *
 * The analyzer is layered, and a folder uses only the folders before it:
 * - util: memory, text, numbers, the terminal and /proc.
 * - recording: finds recordings, and reads one into a checked snapshot.
 * - source: what a program's files say about its functions.
 * - symbolize: names for addresses.
 * - profile: snapshots merged into one model.
 * - target: starts or follows the measured processes.
 * - stats: comparisons and explanations, as data.
 * - output: reports, exports, `top` and `serve`.
 * - cmd: one file or folder for each command.
 *
 * A command parses its options, loads a profile, and passes it to stats or output. Only cmd reads
 * the command line. Lower layers return a struct error, which the command prints.
 * tests/e2e/test_layers.py enforces the order. */
#include "analyzer/cmd/options.h"
#include "common/util/near_miss.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"record", cmd_record, "Sample or measure a command or a running process, and report"},
    {"attach", cmd_attach, "Measure functions of a running process from now on"},
    {"detach", cmd_detach, "Restore measured functions of a running process"},
    {"report", cmd_report, "Show recordings, finished or live"},
    {"list", cmd_list, "Show what selectors match in a binary, without running it"},
    {"doctor", cmd_doctor, "Show which events work here, and how to get the rest"},
    {"slowest", cmd_slowest, "List a function's slowest calls, with their arguments and callees"},
    {"explain", cmd_explain, "Say why a function's slowest calls differ from its typical ones"},
    {"why", cmd_why, "Follow a function's slow calls down to their cause, in a running program"},
    {"heap", cmd_heap, "Show the heap in use, now or at its peak, by allocation stack"},
    {"diff", cmd_diff, "Show the change between two sets of runs"},
    {"compare", cmd_compare, "Run two commands in turn, then diff them"},
    {"export", cmd_export, "Write pprof, folded stacks, a flame graph, a trace or a web page"},
    {"start", cmd_start, "Resume measuring in a running process"},
    {"stop", cmd_stop, "Pause measuring in a running process"},
    {"reset", cmd_reset, "Zero the figures of a running process"},
    {"save", cmd_save, "Keep a window or a run as one compact recording"},
    {"top", cmd_top, "Watch a running process in a live table"},
    {"serve", cmd_serve, "Serve pprof profiles, Prometheus metrics and the web page"},
};

static void print_help(FILE *out)
{
    fputs("Usage: hwprof COMMAND [OPTIONS] ...\n"
          "       hwprof PID|PATH...           the same as hwprof report PID|PATH...\n\n"
          "Shows where an unmodified program spends its time and memory, what each call\n"
          "of a function costs, and why some calls are slow.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fputs("\nTo begin:  hwprof record -- ./app               where the time goes\n"
          "           hwprof record -f FUNCTION -- ./app   what each call of it costs\n"
          "For a running process, put -p PID -d 10s in the place of -- ./app.\n"
          "Every command has --help. hwprof --version prints the version.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

static int refuse_command(const char *word)
{
    const char *names[COUNT_OF(commands)];
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i].name;
    const char *near = near_miss_find(word, names, COUNT_OF(names));
    if (near)
        return cli_error("'%s' is neither a command nor a file; did you mean '%s'?", word, near);
    return cli_error("'%s' is neither a command nor a file; see 'hwprof --help'", word);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_BAD_INPUT;
    }
    const char *word = argv[1];
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0 || strcmp(word, "version") == 0) {
        puts("hwprof " HWPROF_VERSION);
        return 0;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        if (argc == 2) {
            print_help(stdout);
            return 0;
        }
        const struct command *topic = find_command(argv[2]);
        return topic ? topic->run(2, (char *[]){argv[2], "--help", NULL}) : refuse_command(argv[2]);
    }
    const struct command *command = find_command(word);
    if (command)
        return command->run(argc - 1, argv + 1);
    bool is_number = *word && !word[strspn(word, "0123456789")];
    if (word[0] != '-' && !is_number && !strpbrk(word, "./") && access(word, F_OK) != 0)
        return refuse_command(word);
    argv[0] = "report";
    return cmd_report(argc, argv);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    errno = 0;
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_error("cannot write the output: %s", strerror(errno ? errno : EIO));
    return status;
}
