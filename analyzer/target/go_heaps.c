#include "analyzer/target/go_heaps.h"

#include "analyzer/profile/merge.h"
#include "analyzer/target/go_heap.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/procfs.h"
#include "analyzer/util/text.h"
#include "common/util/proc_stat.h"
#include "common/util/util.h"
#include "hwprof/format_heap.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

enum {
    REST_RATIO = 40, /* of the time between two searches or readings to the time that one takes */
    SHORTEST_REST_NS = 1000000,
    LONGEST_REST_NS = 10000000,
    READING_REST_NS = 20000000,
    LEISURE = 20, /* how much longer it rests when no process waits for it */
    MOST_ENDED = 1024,
};

/* A process of the tree, with the program that it ran when it was last looked at. */
struct member {
    int pid;
    ino_t program;
    struct go_heap *heap; /* NULL unless that is a Go program */
    int recording;        /* a descriptor of its own recording, or -1 */
    off_t reader_offset;  /* of hwp_heap.reader in that */
    bool is_present;      /* in the last search */
};

struct go_heaps {
    int pid;
    struct go_heaps_options options;
    pthread_t thread;
    pthread_mutex_t lock;
    sem_t has_started;
    bool has_thread, stops, were_off;
    struct member *members;
    size_t member_count;
    struct snapshots ended;
};

static void set_reader(const struct member *member, uint32_t state)
{
    if (member->recording >= 0 &&
        pwrite(member->recording, &state, sizeof state, member->reader_offset) < 0)
        return; /* the process then waits until its time is up */
}

static bool awaits_last_reading(const struct member *member)
{
    uint32_t state;
    return member->recording >= 0 &&
           pread(member->recording, &state, sizeof state, member->reader_offset) == sizeof state &&
           state == HWP_HEAP_READER_AWAITED;
}

/* Asks the library, if the process has it, to wait at the exit. */
static void announce_reader(struct member *member)
{
    struct paths own = {0};
    struct error ignored;
    struct run_member file;
    paths_add_pid(&own, member->pid, &ignored);
    for (size_t i = 0; i < own.count && member->recording < 0; i++) {
        AUTO_CLOSE int fd = open(own.items[i], O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        if (fd < 0 || member_read_at(&file, fd, own.items[i], &ignored) < 0 ||
            file.header.flags & HWP_HEADER_COMPACT || !file.header.heads[HWP_SECTION_HEAP])
            continue;
        member->recording = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        member->reader_offset =
            (off_t)(file.header.heads[HWP_SECTION_HEAP] + offsetof(struct hwp_heap, reader));
        set_reader(member, HWP_HEAP_READER_PRESENT);
    }
    paths_free(&own);
}

static void let_go(struct go_heaps *heaps, struct member *member, bool has_ended)
{
    if (member->heap && has_ended && heaps->options.keeps_ended && heaps->ended.count < MOST_ENDED)
        ARRAY_PUSH(heaps->ended.items, heaps->ended.count,
                   go_heap_snapshot(member->heap, PROCESS_EXITED));
    set_reader(member, HWP_HEAP_READER_NONE);
    if (member->recording >= 0)
        close(member->recording);
    if (member->heap)
        go_heap_close(member->heap);
    member->heap = NULL;
    member->recording = -1;
}

static void look_at(struct go_heaps *heaps, int pid)
{
    AUTO_FREE char *link = memory_asprintf("/proc/%d/exe", pid);
    struct stat program;
    struct member *member = NULL;
    for (size_t i = 0; i < heaps->member_count && !member; i++)
        member = heaps->members[i].pid == pid ? &heaps->members[i] : NULL;
    if (stat(link, &program) != 0)
        return;
    if (!member) {
        ARRAY_PUSH(heaps->members, heaps->member_count, (struct member){pid, .recording = -1});
        member = &heaps->members[heaps->member_count - 1];
    }
    member->is_present = true;
    if (member->program == program.st_ino)
        return;
    let_go(heaps, member, true);
    member->program = program.st_ino;
    char path[PATH_MAX] = "";
    const char *wanted = heaps->options.filter.program;
    if (readlink(link, path, sizeof path - 1) < 0 ||
        (wanted && strcmp(text_basename(wanted), text_basename(path)) != 0))
        return;
    struct error err;
    int status = go_heap_open(&member->heap, pid, &err);
    if (status == -EAGAIN)
        member->program = 0;
    else if (status < 0 && status != -ENOENT && status != -ESRCH)
        heaps->options.warn("the Go heap of %s (pid %d) is left out: %s", text_basename(path), pid,
                            err.text);
    heaps->were_off |= member->heap && go_heap_was_off(member->heap);
}

static bool runs_go(const struct go_heaps *heaps, int pid, ino_t program)
{
    for (size_t i = 0; i < heaps->member_count; i++)
        if (heaps->members[i].pid == pid)
            return heaps->members[i].heap && heaps->members[i].program == program;
    return false;
}

/* Go starts a child by vfork. Until that executes its own program, it shows its parent's heap. */
static bool shares_parents_heap(const struct go_heaps *heaps, int parent, int pid)
{
    enum { FORKED_WITHOUT_EXEC = 0x40 }; /* PF_FORKNOEXEC */
    AUTO_FREE char *link = memory_asprintf("/proc/%d/exe", pid);
    AUTO_FREE char *path = memory_asprintf("/proc/%d/stat", pid);
    struct stat program;
    if (stat(link, &program) != 0 || !runs_go(heaps, parent, program.st_ino))
        return false;
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char line[1024];
    const char *flags = file && fgets(line, sizeof line, file) ? proc_stat_field(line, 9) : NULL;
    return !flags || strtoul(flags, NULL, 10) & FORKED_WITHOUT_EXEC;
}

static void add_children(const struct go_heaps *heaps, int parent, int **pids, size_t *count)
{
    AUTO_FREE char *pattern = memory_asprintf("/proc/%d/task/*/children", parent);
    glob_t lists;
    int status = glob(pattern, GLOB_NOSORT, NULL, &lists);
    for (size_t i = 0; status == 0 && i < lists.gl_pathc; i++) {
        AUTO_FCLOSE FILE *file = fopen(lists.gl_pathv[i], "re");
        for (char word[16]; file && fscanf(file, "%15s", word) == 1;) {
            int pid = (int)strtol(word, NULL, 10);
            if (!shares_parents_heap(heaps, parent, pid))
                ARRAY_PUSH(*pids, *count, pid);
        }
    }
    globfree(&lists);
}

static void search(struct go_heaps *heaps)
{
    AUTO_FREE int *pids = NULL;
    size_t count = 0, kept = 0;
    ARRAY_PUSH(pids, count, heaps->pid);
    for (size_t i = 0; i < count; i++) {
        look_at(heaps, pids[i]);
        if (!heaps->options.filter.no_children)
            add_children(heaps, pids[i], &pids, &count);
    }
    for (size_t i = 0; i < heaps->member_count; i++) {
        struct member member = heaps->members[i];
        if (member.is_present || member.heap) { /* an orphan is followed to its end */
            member.is_present = false;
            heaps->members[kept++] = member;
        }
    }
    heaps->member_count = kept;
}

static void read_members(struct go_heaps *heaps, bool reads_all)
{
    for (size_t i = 0; i < heaps->member_count; i++) {
        struct member *member = &heaps->members[i];
        if (!member->heap)
            continue;
        if (member->recording < 0 && heaps->options.keeps_ended)
            announce_reader(member);
        bool is_last = awaits_last_reading(member);
        if (((reads_all || is_last) && !go_heap_read(member->heap)) || is_last)
            let_go(heaps, member, true);
    }
}

/* A forked child would wait for ever for a lock that the thread had at that moment, such as the
 * allocator's. So a fork waits until the thread rests, unless the thread itself forks. */
static pthread_mutex_t at_work = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void begin_work(void)
{
    pthread_mutex_lock(&at_work);
}

static void end_work(void)
{
    pthread_mutex_unlock(&at_work);
}

static void forget_work(void)
{
    at_work = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void make_forks_wait(void)
{
    pthread_atfork(begin_work, end_work, forget_work);
}

/* Most Go programs start at once, so the first searches follow each other most closely. */
static void *follow(void *context)
{
    struct go_heaps *heaps = context;
    uint64_t start_ns = clock_now_ns(), search_ns = 0, reading_ns = 0;
    sem_post(&heaps->has_started);
    for (bool stops = false; !stops;) {
        pthread_mutex_lock(&heaps->lock);
        begin_work();
        uint64_t now_ns = clock_now_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        uint64_t rest_ns = MIN(MAX((now_ns - start_ns) / 100, SHORTEST_REST_NS), LONGEST_REST_NS);
        if (now_ns >= search_ns) {
            search(heaps);
            uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
            search_ns = now_ns + MIN(cost_ns * REST_RATIO, (now_ns - start_ns) / 10);
            cpu_ns += cost_ns;
        }
        read_members(heaps, now_ns >= reading_ns);
        if (now_ns >= reading_ns)
            reading_ns =
                now_ns + MAX((clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_RATIO,
                             READING_REST_NS);
        rest_ns *= heaps->options.keeps_ended ? 1 : LEISURE;
        stops = heaps->stops;
        end_work();
        pthread_mutex_unlock(&heaps->lock);
        nanosleep(&(struct timespec){.tv_nsec = stops ? 0 : (long)rest_ns}, NULL);
    }
    return NULL;
}

struct go_heaps *go_heaps_start(int pid, const struct go_heaps_options *options)
{
    struct go_heaps *heaps = memory_calloc(1, sizeof *heaps);
    *heaps = (struct go_heaps){pid, *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    search(heaps);
    for (size_t i = 0; options->begins_now && i < heaps->member_count; i++)
        if (heaps->members[i].heap)
            go_heap_begin_now(heaps->members[i].heap);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_forks_wait);
    sem_init(&heaps->has_started, 0, 0);
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    heaps->has_thread = pthread_create(&heaps->thread, NULL, follow, heaps) == 0;
    if (heaps->has_thread) /* its start allocates too */
        sem_wait(&heaps->has_started);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return heaps;
}

struct go_heaps *go_heaps_of_target(const char *target, const struct go_heaps_options *options)
{
    enum { MOST_PID_DIGITS = 9 };
    if (!*target || strlen(target) > MOST_PID_DIGITS || target[strspn(target, "0123456789")])
        return NULL;
    struct go_heaps *heaps = go_heaps_start((int)strtol(target, NULL, 10), options);
    bool has_go = false;
    pthread_mutex_lock(&heaps->lock);
    for (size_t i = 0; i < heaps->member_count; i++)
        has_go |= heaps->members[i].heap != NULL;
    pthread_mutex_unlock(&heaps->lock);
    if (!has_go)
        go_heaps_stop(heaps);
    return has_go ? heaps : NULL;
}

bool go_heaps_were_off(struct go_heaps *heaps)
{
    pthread_mutex_lock(&heaps->lock);
    bool were_off = heaps->were_off;
    pthread_mutex_unlock(&heaps->lock);
    return were_off;
}

void go_heaps_read(struct go_heaps *heaps, enum process_state running, struct snapshots *list)
{
    pthread_mutex_lock(&heaps->lock);
    read_members(heaps, true);
    for (size_t i = 0; i < heaps->ended.count; i++)
        ARRAY_PUSH(list->items, list->count, snapshot_hold(heaps->ended.items[i]));
    for (size_t i = 0; i < heaps->member_count; i++)
        if (heaps->members[i].heap)
            ARRAY_PUSH(list->items, list->count, go_heap_snapshot(heaps->members[i].heap, running));
    pthread_mutex_unlock(&heaps->lock);
}

void go_heaps_add_to(struct go_heaps *heaps, struct profile **profile)
{
    struct snapshots list = {0};
    if (heaps)
        go_heaps_read(heaps, PROCESS_LIVE, &list);
    if (list.count)
        merge_more(profile, &list);
    snapshots_free(&list);
}

void go_heaps_stop(struct go_heaps *heaps)
{
    if (!heaps)
        return;
    pthread_mutex_lock(&heaps->lock);
    heaps->stops = true;
    pthread_mutex_unlock(&heaps->lock);
    if (heaps->has_thread)
        pthread_join(heaps->thread, NULL);
    for (size_t i = 0; i < heaps->member_count; i++)
        let_go(heaps, &heaps->members[i], false);
    snapshots_free(&heaps->ended);
    free(heaps->members);
    free(heaps);
}
