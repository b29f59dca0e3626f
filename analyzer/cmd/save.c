/* save: `hwprof save`. */
#include "analyzer/profile/save.h"
#include "analyzer/cmd/options.h"
#include "analyzer/profile/heap.h"
#include "analyzer/target/go_heaps.h"
#include "analyzer/util/memory.h"
#include "analyzer/util/number.h"
#include "analyzer/util/terminal.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

/* Only an earlier save or an empty file, as mktemp makes, is replaced. */
static int check_output(const char *path, struct error *err)
{
    struct stat file;
    struct run_member member;
    bool exists = stat(path, &file) == 0;
    if (!*text_basename(path) || (exists && S_ISDIR(file.st_mode)))
        return error_set(err, -EISDIR, "'%s' is a folder; name a file, as in -o %s%s1.hwp", path,
                         path, *text_basename(path) ? "/" : "");
    if (strcmp(path, "-") == 0 || (exists && !S_ISREG(file.st_mode)))
        return error_set(err, -EINVAL, "'%s' is not a regular file, which a recording must be",
                         path);
    if (!exists || !file.st_size || (member_read(&member, path) && member_is_save(&member)))
        return 0;
    return error_set(err, -EEXIST,
                     "'%s' exists, and is not an earlier save; remove it, or choose another name",
                     path);
}

static void make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

/* The file gets its name only once it is whole. Like any recording, it is private to its owner. */
static int write_file(const char *given, const struct profile *profile, bool with_rings,
                      struct error *err)
{
    AUTO_FREE char *path = realpath(given, NULL) ?: memory_strdup(given);
    make_folders(path);
    AUTO_FREE char *draft =
        memory_asprintf("%.*s.hwprof-save-XXXXXX", (int)(text_basename(path) - path), path);
    signal(SIGXFSZ, SIG_IGN);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(err, "cannot write '%s'", given);
    int status = save_write(fd, given, profile, with_rings, err);
    if (status == 0 && (fdatasync(fd) != 0 || rename(draft, path) != 0))
        status = error_set_errno(err, "cannot write '%s'", given);
    if (status < 0)
        unlink(draft);
    return status;
}

static void announce(const char *path, const struct profile *profile)
{
    uint64_t calls = 0, processes = profile_count_processes(profile);
    for (size_t f = 0; f < profile->function_count; f++)
        calls += profile->functions[f]->row.calls;
    printf("saved %s call%s%s of %s process%s to ", number_count(calls).text, number_plural(calls),
           profile_has_heap(profile) ? " and the heap" : "", number_count(processes).text,
           processes == 1 ? "" : "es");
    text_print(stdout, path);
    putchar('\n');
}

static int save(char *const *targets, size_t count, const char *output,
                const struct profile_options *options, bool with_rings, struct error *err)
{
    struct profile *profile;
    if (check_output(output, err) < 0 || profile_load(&profile, targets, count, options, err) < 0)
        return err->code;
    const struct go_heaps_options of_go = {options->filter, .warn = cli_warn};
    for (size_t i = 0; i < count && profile_has_heap(profile); i++) {
        struct go_heaps *heaps = go_heaps_of_target(targets[i], &of_go);
        go_heaps_add_to(heaps, &profile);
        go_heaps_stop(heaps);
    }
    int status;
    if (profile->unread)
        status = error_set(err, -EIO, "nothing is saved, as %s", profile->unread);
    else if (!profile->process_count)
        status = error_set(err, -ENODATA,
                           "there is nothing to save: no process has made a measured call since "
                           "the start or the last reset");
    else
        status = write_file(output, profile, with_rings, err);
    if (status == 0)
        announce(output, profile);
    profile_free(profile);
    return status;
}

int cmd_save(int argc, char **argv)
{
    struct profile_options loading = {.parts = RECORDING_ALL_PARTS, .progress = terminal_progress};
    const char *output = NULL;
    bool no_ring = false;
    const struct cli_option options[] = {
        {"output", 'o', "FILE", "Where to write; its folders are made", .text = &output},
        {"no-ring", 0, NULL,
         "Leave out the records of single calls, which only\nexplain and traces need",
         .flag = &no_ring},
        CLI_TARGET_OPTIONS(loading.filter),
        {0},
    };
    const struct cli_command command = {
        .usage = "[OPTIONS] [PID|PATH...] -o FILE",
        .about = "Writes the figures of a target, as they stand, into one compact, finished\n"
                 "recording that every command reads. The processes run on. To diff, each save is\n"
                 "one run, so windows on a live server can be compared:\n\n"
                 "  hwprof reset PID; ./load; hwprof save PID -o base/1.hwp\n\n"
                 "With no target, it saves the newest run in this folder.",
        .options = options,
    };
    int first = cli_parse(&command, argc, argv);
    if (!output || !*output)
        return cli_usage_error("say where to write, as in: hwprof save PID -o base/1.hwp");
    struct error err;
    if (save(argv + first, (size_t)(argc - first), output, &loading, !no_ring, &err) < 0)
        return cli_fail(&err);
    return 0;
}
