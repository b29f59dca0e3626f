#include "preload/os/log.h"

#include "preload/os/syscall.h"
#include "preload/os/thread_local.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static struct stat original;
static bool silent = true;
static THREAD_LOCAL log_writer *diversion;

static bool identify(struct stat *file)
{
    return !sys(newfstatat, STDERR_FILENO, (long)"", (long)file, AT_EMPTY_PATH);
}

uint32_t log_identity(void)
{
    const uint64_t golden = 0x9e3779b97f4a7c15ULL;
    struct stat file = {0};
    identify(&file);
    return (uint32_t)((file.st_dev * golden + file.st_ino) * golden >> 32) ?: 1;
}

static bool is_appended_to(const struct stat *file)
{
    long flags = S_ISREG(file->st_mode) ? sys(fcntl, STDERR_FILENO, F_GETFL) : 0;
    return flags > 0 && flags & O_APPEND;
}

void log_start(bool quiet, uint32_t expected)
{
    silent =
        quiet || !identify(&original) || (log_identity() != expected && !is_appended_to(&original));
}

/* A write to a closed pipe, a file at its size limit or another job's terminal raises a signal,
 * which must not reach the host. */
static void write_harmlessly(const char *line, size_t length)
{
    uint64_t pipe_signal = 1ULL << (SIGPIPE - 1), size_signal = 1ULL << (SIGXFSZ - 1);
    uint64_t blocked = pipe_signal | size_signal | 1ULL << (SIGTTOU - 1), host_mask;
    if (sys(rt_sigprocmask, SIG_BLOCK, (long)&blocked, (long)&host_mask, sizeof blocked))
        return;
    long result = sys(write, STDERR_FILENO, (long)line, (long)length);
    uint64_t raised = result == -EPIPE ? pipe_signal : result == -EFBIG ? size_signal : 0;
    if (raised)
        sys(rt_sigtimedwait, (long)&raised, 0, (long)&(struct timespec){0}, sizeof raised);
    sys(rt_sigprocmask, SIG_SETMASK, (long)&host_mask, 0, sizeof host_mask);
}

bool log_is_open(void)
{
    struct stat now = {0};
    return !silent && identify(&now) && now.st_dev == original.st_dev &&
           now.st_ino == original.st_ino;
}

size_t log_format(char line[LOG_LINE_MAX], const char *text)
{
    memcpy(line, "hwprof: ", sizeof "hwprof: ");
    size_t length = sizeof "hwprof: " - 1;
    for (const unsigned char *at = (const void *)text; *at && length < LOG_LINE_MAX - 1; at++) {
        bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        line[length++] = (char)(*at < ' ' || *at == 0x7f || is_c1 ? '?' : *at);
        at += is_c1;
    }
    line[length++] = '\n';
    return length;
}

void log_text(const char *text)
{
    char line[LOG_LINE_MAX];
    if (OF_THIS_THREAD(diversion))
        OF_THIS_THREAD(diversion)(line, log_format(line, text));
    else if (log_is_open())
        write_harmlessly(line, log_format(line, text));
}

void log_divert(log_writer *write)
{
    OF_THIS_THREAD(diversion) = write;
}

bool log_is_diverted(void)
{
    return OF_THIS_THREAD(diversion);
}
