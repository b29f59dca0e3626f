#include "preload/injector/process.h"

#include "common/util/push.h"
#include "preload/injector/refusal.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void nap_ns(uint64_t ns)
{
    nanosleep(&(struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)}, NULL);
}

static int open_file(pid_t id, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return open(path, flags | O_CLOEXEC);
}

char *proc_read(pid_t id, const char *name, size_t *size)
{
    AUTO_CLOSE int fd = open_file(id, name, O_RDONLY);
    char *text = NULL, part[4096];
    size_t length;
    FILE *copy = fd < 0 ? NULL : open_memstream(&text, &length);
    if (!copy)
        return NULL;
    for (ssize_t got; (got = read(fd, part, sizeof part)) > 0;)
        fwrite(part, 1, (size_t)got, copy);
    fclose(copy);
    if (size)
        *size = length;
    return text;
}

pid_t *proc_list(pid_t id, size_t *count)
{
    char path[64];
    snprintf(path, sizeof path, id ? "/proc/%d/task" : "/proc", id);
    DIR *folder = opendir(path);
    pid_t *ids = NULL;
    *count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t found = (pid_t)strtol(entry->d_name, NULL, 10);
        if (found > 0 && TRY_PUSH(ids, *count, found) < 0) {
            *count = 0;
            break;
        }
    }
    if (folder)
        closedir(folder);
    return ids;
}

const char *proc_field(const char *status, const char *label)
{
    char wanted[64];
    int length = snprintf(wanted, sizeof wanted, "\n%s:\t", label);
    const char *line = status ? strstr(status, wanted) : NULL;
    return line ? line + length : "";
}

struct task_times proc_schedstat(pid_t tid)
{
    AUTO_FREE char *line = proc_read(tid, "schedstat", NULL);
    return task_times_parse(line ?: "");
}

char proc_state(pid_t id)
{
    char name[64];
    snprintf(name, sizeof name, "task/%d/stat", id); /* the other adds up all threads' times */
    AUTO_FREE char *line = proc_read(id, name, NULL);
    const char *after_name = line ? strrchr(line, ')') : NULL;
    return *(after_name && after_name[1] ? after_name + 2 : "X");
}

bool proc_shares_namespace(pid_t id, const char *kind)
{
    char its_path[64], own_path[64];
    struct stat its, own;
    snprintf(its_path, sizeof its_path, "/proc/%d/ns/%s", id, kind);
    snprintf(own_path, sizeof own_path, "/proc/self/ns/%s", kind);
    return !stat(its_path, &its) && !stat(own_path, &own) && its.st_ino == own.st_ino;
}

static pid_t find_live_thread(pid_t pid)
{
    if (!proc_has_ended(pid))
        return pid;
    size_t count;
    AUTO_FREE pid_t *tids = proc_list(pid, &count);
    for (size_t i = 0; i < count; i++)
        if (!proc_has_ended(tids[i]))
            return tids[i];
    return 0;
}

int process_open(struct process *process, pid_t pid, uint64_t patience_ns, struct error *err)
{
    *process = (struct process){pid, find_live_thread(pid), .lock = -1, .memory = -1};
    AUTO_FREE char *status = process->live_tid ? proc_read(pid, "status", NULL) : NULL;
    if (!status)
        return error_set(err, -ESRCH, "there is no such process");
    sscanf(status, "Name:\t%15[^\n]", process->name);
    long leader = strtol(proc_field(status, "Tgid"), NULL, 10);
    if (leader != pid)
        return error_set(err, -EINVAL, "it is a thread; give its process, %ld", leader);
    process->lock = open_file(process->live_tid, "mem", O_RDWR);
    if (process->lock < 0)
        return refusal_explain(process->live_tid, errno, err);
    for (uint64_t deadline = now_ns() + patience_ns; flock(process->lock, LOCK_EX | LOCK_NB);) {
        if (now_ns() > deadline)
            return error_set(err, -EBUSY, "another hwprof is changing it; try again");
        nap_ns(NS_PER_MS);
    }
    return process_reopen(process, err);
}

/* The vector has the program's addresses and rights. */
bool process_has_executed(const struct process *process)
{
    size_t size = 0;
    AUTO_FREE char *vector = proc_read(process->live_tid, "auxv", &size);
    return size && process->auxiliary_vector &&
           (size != process->auxiliary_size ||
            memcmp(vector, process->auxiliary_vector, size) != 0);
}

int process_reopen(struct process *process, struct error *err)
{
    process->live_tid = find_live_thread(process->pid);
    AUTO_FREE char *name = proc_read(process->pid, "comm", NULL);
    sscanf(name ?: "", "%15[^\n]", process->name);
    free(process->auxiliary_vector);
    process->auxiliary_size = 0;
    process->auxiliary_vector = proc_read(process->live_tid, "auxv", &process->auxiliary_size);
    auto_close(&process->memory);
    process->memory = open_file(process->live_tid, "mem", O_RDWR);
    if (process->memory < 0)
        return refusal_explain(process->live_tid, errno, err);
    if (!process_list_mappings(process))
        return error_set(err, -ESRCH, "it has ended, or is a thread of the kernel");
    return 0;
}

static void forget_mappings(struct process *process)
{
    free(process->mappings);
    free(process->mappings_text);
    process->mappings = NULL;
    process->mappings_text = NULL;
    process->mapping_count = 0;
}

void process_close(struct process *process)
{
    forget_mappings(process);
    free(process->auxiliary_vector);
    auto_close(&process->memory);
    auto_close(&process->lock);
    *process = (struct process){.lock = -1, .memory = -1};
}

/* A line is START-END PERMISSIONS OFFSET DEVICE INODE PATH. */
static struct mapping parse_mapping(char *line)
{
    struct mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    mapping.is_code = line[3] == 'x';
    mapping.offset = strtoull(line + strlen(" rwxp"), &line, 16);
    strtoull(strchrnul(line + 1, ' '), &line, 10);
    mapping.path = line + strspn(line, " ");
    return mapping;
}

bool process_list_mappings(struct process *process)
{
    forget_mappings(process);
    char *rest = process->mappings_text = proc_read(process->live_tid, "maps", NULL);
    for (char *line; (line = strsep(&rest, "\n")) && rest;)
        if (TRY_PUSH(process->mappings, process->mapping_count, parse_mapping(line)) < 0)
            return false;
    return process->mapping_count;
}

static int compare_with_mapping(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = element;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *process_mapping_at(const struct process *process, uint64_t address)
{
    return process->mappings ? bsearch(&address, process->mappings, process->mapping_count,
                                       sizeof *process->mappings, compare_with_mapping)
                             : NULL;
}

bool process_read(const struct process *process, uint64_t address, void *bytes, size_t size)
{
    return !size || pread(process->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool process_write(const struct process *process, uint64_t address, const void *bytes, size_t size)
{
    return !size || pwrite(process->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

void *process_copy(const struct process *process, uint64_t address, size_t size)
{
    enum { SIZE_LIMIT = 1 << 30 };
    void *copy = size < SIZE_LIMIT ? calloc(size + 1, 1) : NULL;
    if (copy && process_read(process, address, copy, size))
        return copy;
    free(copy);
    return NULL;
}

size_t process_read_some(const struct process *process, uint64_t address, void *bytes, size_t size)
{
    ssize_t got = process_vm_readv(process->live_tid, &(struct iovec){bytes, size}, 1,
                                   &(struct iovec){(void *)address, size}, 1, 0);
    if (got < 0 && errno != EFAULT) /* a sandbox may forbid that call */
        got = pread(process->memory, bytes, size, (off_t)address);
    return got < 0 ? 0 : (size_t)got;
}

uint64_t process_auxiliary(const struct process *process, uint64_t type)
{
    const Elf64_auxv_t *vector = (const Elf64_auxv_t *)process->auxiliary_vector;
    for (size_t i = 0; i < process->auxiliary_size / sizeof *vector; i++)
        if (vector[i].a_type == type)
            return vector[i].a_un.a_val;
    return 0;
}

/* NSpid has a thread's id in each pid namespace, from ours inwards. */
pid_t proc_inner_id(pid_t tid)
{
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    char *at = (char *)proc_field(status, "NSpid");
    long id = 0;
    while (*at && *at != '\n')
        id = strtol(at, &at, 10);
    return (pid_t)id;
}

pid_t process_find_thread(const struct process *process, pid_t inner_tid)
{
    size_t count;
    AUTO_FREE pid_t *tids = proc_list(process->pid, &count);
    for (size_t i = count; i--;)
        if (proc_inner_id(tids[i]) == inner_tid)
            return tids[i];
    return 0;
}
