#include "analyzer/cmd/options.h"
#include "analyzer/output/export/gzip.h"
#include "analyzer/output/export/scope.h"
#include "analyzer/recording/find_recordings.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

enum format { PPROF, FOLDED, SVG, FIREFOX, TRACE, HTML };
enum { MOST_CALLS = 100000000 };

static const char *const format_names[] = {"pprof", "folded", "svg", "firefox",
                                           "trace", "html",   NULL};

static const struct {
    int (*write)(FILE *, const struct profile *, const struct export_options *, struct error *);
    const char *files;   /* the names that imply it */
    const char *example; /* one of them */
} formats[] = {
    [PPROF] = {export_pprof, "*.@(pb|pprof|prof)?(.gz)", "profile.pb.gz"},
    [FOLDED] = {export_folded, "*.@(folded|collapsed)?(.gz)", "stacks.folded"},
    [SVG] = {export_svg, "*.svg?(.gz)", "flame.svg"},
    [TRACE] = {export_trace, "*.@(json|trace)?(.gz)", "trace.json"},
    [FIREFOX] = {export_firefox, "?(*[./])firefox.json?(.gz)", "firefox.json"},
    [HTML] = {export_html, "*.htm?(l)?(.gz)", "report.html"},
};

struct export_request {
    enum format format;
    const char *output; /* NULL for standard output */
    struct profile_options load;
    struct export_options options;
};

static const char about[] =
    "Writes recordings in a format that another viewer reads:\n"
    "\n"
    "  html    (.html)    one offline page: table, flame graph, histograms, timeline\n"
    "  pprof   (.pb.gz)   for `go tool pprof`, with every event, files and lines\n"
    "  folded  (.folded)  one event, for flame graph tools\n"
    "  svg     (.svg)     one event, as a flame graph\n"
    "  trace   (.json)    single calls, for Perfetto and the Firefox Profiler\n"
    "  firefox (firefox.json)  samples, as call trees for the Firefox Profiler\n"
    "\n"
    "Stack samples have the events cpu, off-cpu and off-cpu-with-idle. Where functions\n"
    "were measured too, the page has both, and the other formats have the measured\n"
    "functions unless you give --samples or one of those events. The live heap has\n"
    "inuse_space, inuse_objects, peak_space, alloc_space and alloc_objects.\n"
    "\n"
    "With no PATH it takes the newest run here. A name that ends in .gz is compressed.\n"
    "A trace holds at most 500,000 calls and the page's timeline 50,000: the longest\n"
    "between --from and --to. Everything else covers the whole run.";

static bool name_matches(const char *path, const char *pattern)
{
    return path && fnmatch(pattern, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static int choose_format(struct export_request *request, const char *name)
{
    if (name) {
        request->format = (enum format)cli_choice("--format", name, format_names);
        return 0;
    }
    for (request->format = 0; request->format < COUNT_OF(formats); request->format++)
        if (name_matches(request->output, formats[request->format].files))
            return 0;
    return cli_usage_error(
        "give --format pprof, folded, svg, trace, firefox or html, or a file whose name "
        "says which, as in -o report.html");
}

static int choose_calls(struct export_request *request, const char *from, const char *to,
                        const char *most)
{
    struct export_options *options = &request->options;
    if ((from || to || most) && request->format != TRACE && request->format != HTML)
        return cli_usage_error("--from, --to and --max-calls choose the single calls of a trace or "
                               "an html page; %s covers the whole run",
                               format_names[request->format]);
    options->from_ns = from ? cli_duration_ns("--from", from) : 0;
    options->to_ns = to ? cli_duration_ns("--to", to) : 0;
    options->max_calls = most ? cli_number("--max-calls", most, 1, MOST_CALLS) : 0;
    if (to && options->to_ns <= options->from_ns)
        return cli_usage_error("--to must be later than --from; both count from the run's start");
    return 0;
}

static int check_output(struct export_request *request)
{
    if (!request->output && request->format != FOLDED && isatty(STDOUT_FILENO))
        return cli_usage_error("say where to write, as in -o %s", formats[request->format].example);
    if (request->output && strcmp(request->output, "-") == 0)
        request->output = NULL;
    if (request->output && paths_is_recording(request->output))
        return cli_usage_error("'%s' is a recording, and -o would overwrite it; try -o %s",
                               request->output, formats[request->format].example);
    return 0;
}

static int write_stream(FILE *out, const struct export_request *request,
                        const struct profile *profile, struct error *err)
{
    if (request->format == PPROF || !name_matches(request->output, "*.gz"))
        return formats[request->format].write(out, profile, &request->options, err);
    FILE *compressed = gzip_open(out);
    int status = formats[request->format].write(compressed, profile, &request->options, err);
    fclose(compressed);
    return status < 0 ? status : export_flush(out, err);
}

static int write_file(const struct export_request *request, const struct profile *profile,
                      struct error *err)
{
    /* A mistake in an option must not destroy an existing output file. */
    AUTO_SCOPE struct scope scope;
    if (scope_open(&scope, profile, &request->options, err) < 0)
        return err->code;
    FILE *out = fopen(request->output, "we");
    if (!out)
        return error_set_errno(err, "cannot write '%s'", request->output);
    int status = write_stream(out, request, profile, err);
    if (fclose(out) != 0 && status == 0)
        status = error_set_errno(err, "cannot write the export");
    if (status == 0)
        return 0;
    struct stat file;
    if (lstat(request->output, &file) == 0 && S_ISREG(file.st_mode))
        unlink(request->output);
    return error_prefix(err, "'%s' was not written", request->output);
}

static int run(const struct export_request *request, char *const *paths, size_t path_count)
{
    struct error err;
    struct profile *profile;
    if (profile_load(&profile, paths, path_count, &request->load, &err) < 0)
        return cli_fail(&err);
    int status = request->output ? write_file(request, profile, &err)
                                 : write_stream(stdout, request, profile, &err);
    if (status == 0 && !profile->function_count && !profile->samples && !profile_has_heap(profile))
        cli_warn("no measured function was called, so the export is empty; `hwprof report` says "
                 "what was skipped");
    profile_free(profile);
    return status < 0 ? cli_fail(&err) : 0;
}

int cmd_export(int argc, char **argv)
{
    struct export_request request = {
        .options.warn = cli_warn,
        .load = {.parts = RECORDING_ALL_PARTS, .progress = terminal_progress}};
    const char *format = NULL, *from = NULL, *to = NULL, *most = NULL;
    const struct cli_option options[] = {
        {"format", 0, "FORMAT",
         "pprof, folded, svg, trace, firefox or html (default: by\nthe file's name)",
         .text = &format},
        {"output", 'o', "FILE", "where to write; - is standard output", .text = &request.output},
        {"event", 'e', "EVENT",
         "the event to draw or to show first, or calls (default:\ntime-ns, or cpu for samples)",
         .text = &request.options.event},
        {"samples", 0, NULL, "the stack samples, also where functions were measured",
         .flag = &request.options.samples},
        {"function", 'f', "SELECTORS", "only these functions and what they call",
         .text = &request.options.functions},
        {"thread", 't', "THREADS", "only these threads: numbers, ids or names",
         .text = &request.load.threads},
        {"from", 0, "TIME", "single calls from this long after the run's start, as in 1.5s",
         .text = &from},
        {"to", 0, "TIME", "single calls up to this long after the run's start", .text = &to},
        {"max-calls", 0, "N", "the most single calls to keep", .text = &most},
        {"no-native", 0, NULL, "leave out the native stacks that HWPROF_STACKS took",
         .flag = &request.options.no_native},
        CLI_TARGET_OPTIONS(request.load.filter),
        {0},
    };
    const struct cli_command command = {.usage =
                                            "[--format FORMAT] -o FILE [OPTION...] [PID|PATH...]",
                                        .about = about,
                                        .options = options};
    int first = cli_parse(&command, argc, argv);
    if (choose_format(&request, format) || choose_calls(&request, from, to, most) ||
        check_output(&request))
        return EXIT_BAD_INPUT;
    return run(&request, argv + first, (size_t)(argc - first));
}
