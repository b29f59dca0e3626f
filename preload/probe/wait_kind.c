#include "preload/probe/wait_kind.h"

#include "preload/os/safe_read.h"
#include "preload/os/syscall.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>

enum { LOCK_PI2 = 13, POLLED_MAX = 32, EPOLL_SETS = 1024 };

/* What is known of each epoll set, by its descriptor: that times EPOLL_STATES, plus the state. */
enum epoll_state { EPOLL_UNKNOWN, EPOLL_HAS_SOCKET, EPOLL_LACKS_SOCKET, EPOLL_STATES };
static uint64_t epoll_sets[EPOLL_SETS];
static bool has_seen_epoll_ctl; /* it has no hook where it is a selected function */

static bool futex_waits(long operation)
{
    int command = (int)operation & FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
           command == LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI;
}

enum wait_rule wait_kind_rule(long number, const long args[WAIT_ARGUMENTS])
{
    enum wait_rule rule = wait_rule_of(number);
    if (rule == WAIT_FUTEX)
        return futex_waits(args[1]) ? WAIT_FUTEX_WAIT : WAIT_NEVER;
    if (rule == WAIT_FCNTL)
        return (int)args[1] == F_SETLKW || (int)args[1] == F_OFD_SETLKW ? WAIT_FILE_LOCK
                                                                        : WAIT_NEVER;
    return rule;
}

enum hwp_wait_kind wait_kind_of_descriptor(long fd)
{
    struct stat status;
    return sys_status((int)fd, &status) ? wait_kind_of_mode(status.st_mode) : HWP_WAIT_OTHER;
}

/* ---- epoll ---- */

static uint64_t *epoll_entry(uint32_t fd)
{
    return &epoll_sets[fd % EPOLL_SETS];
}

static enum epoll_state epoll_known(uint32_t fd)
{
    uint64_t entry = __atomic_load_n(epoll_entry(fd), __ATOMIC_RELAXED);
    return entry / EPOLL_STATES == fd ? (enum epoll_state)(entry % EPOLL_STATES) : EPOLL_UNKNOWN;
}

static void epoll_note(uint32_t fd, enum epoll_state state)
{
    __atomic_store_n(epoll_entry(fd), (uint64_t)fd * EPOLL_STATES + state, __ATOMIC_RELAXED);
}

void wait_kind_create_epoll(uint32_t fd)
{
    bool sees_changes = __atomic_load_n(&has_seen_epoll_ctl, __ATOMIC_RELAXED);
    epoll_note(fd, sees_changes ? EPOLL_LACKS_SOCKET : EPOLL_UNKNOWN);
}

void wait_kind_forget_epolls(void)
{
    for (size_t i = 0; i < EPOLL_SETS; i++)
        __atomic_store_n(&epoll_sets[i], 0, __ATOMIC_RELAXED);
}

void wait_kind_change_epoll(const long args[WAIT_ARGUMENTS])
{
    uint32_t fd = (uint32_t)args[0];
    if (!__atomic_load_n(&has_seen_epoll_ctl, __ATOMIC_RELAXED))
        __atomic_store_n(&has_seen_epoll_ctl, true, __ATOMIC_RELAXED);
    if ((int)args[1] == EPOLL_CTL_ADD && epoll_known(fd) == EPOLL_LACKS_SOCKET &&
        wait_kind_of_descriptor(args[2]) == HWP_WAIT_NET)
        epoll_note(fd, EPOLL_HAS_SOCKET);
}

/* A set's fdinfo has a line "tfd: N ..." for each descriptor. */
static enum epoll_state epoll_look_up(uint32_t fd, char *scratch)
{
    static const char label[] = "tfd:";
    char path[SYS_DESCRIPTOR_PATH_BYTES];
    sys_descriptor_path(path, "fdinfo", fd);
    enum epoll_state state = EPOLL_LACKS_SOCKET;
    sys_read_text(path, scratch, WAIT_SCRATCH_BYTES);
    for (const char *at = scratch, *end = at + strlen(at);
         at + sizeof label < end && state != EPOLL_HAS_SOCKET; at++) {
        const char *number = at + sizeof label - 1;
        if (!memcmp(at, label, sizeof label - 1) &&
            wait_kind_of_descriptor((long)sys_parse_number(&number)) == HWP_WAIT_NET)
            state = EPOLL_HAS_SOCKET;
    }
    epoll_note(fd, state);
    return state;
}

static bool epoll_has_socket(uint32_t fd, char *scratch)
{
    enum epoll_state state = epoll_known(fd);
    return (state == EPOLL_UNKNOWN && scratch ? epoll_look_up(fd, scratch) : state) ==
           EPOLL_HAS_SOCKET;
}

/* ---- poll and select ---- */

/* A struct pollfd is one word, which begins with the descriptor. */
static int polled(const struct wait_call *call, struct readable *known, size_t index)
{
    uint64_t word;
    return safe_read(known, (uint64_t)call->args[0] + index * sizeof word, &word) ? (int)word : -1;
}

static bool polls_socket(const struct wait_call *call)
{
    struct readable known = {0};
    for (size_t i = 0; i < MIN((uint32_t)call->args[1], POLLED_MAX); i++)
        if (wait_kind_of_descriptor(polled(call, &known, i)) == HWP_WAIT_NET)
            return true;
    return false;
}

/* The kernel has cleared the bits of all that are not ready. The highest is known by the count. */
static bool selects_socket(const struct wait_call *call)
{
    int count = (int)call->args[0], left = POLLED_MAX;
    struct readable known = {0};
    if (count > 0 && wait_kind_of_descriptor(count - 1) == HWP_WAIT_NET)
        return true;
    for (int set = 1; set <= 2 && call->result > 0; set++) {
        uint64_t bits = 0, address = (uint64_t)call->args[set];
        for (int fd = 0; address && fd < count && left; fd++, bits >>= 1) {
            if (fd % 64 == 0 && !safe_read(&known, address + (uint64_t)fd / 8, &bits))
                break;
            left -= (int)(bits & 1);
            if (bits & 1 && wait_kind_of_descriptor(fd) == HWP_WAIT_NET)
                return true;
        }
    }
    return false;
}

static bool has_no_descriptor(const struct wait_call *call)
{
    return (call->rule == WAIT_POLL && !(uint32_t)call->args[1]) ||
           (call->rule == WAIT_SELECT && !(int)call->args[0]);
}

/* With no socket to wait for, a call that has run to its timeout was a sleep. */
static enum hwp_wait_kind kind_of_poll(const struct wait_call *call, bool has_socket)
{
    if (has_socket)
        return HWP_WAIT_NET;
    return has_no_descriptor(call) || (call->has_returned && !call->result) ? HWP_WAIT_SLEEP
                                                                            : HWP_WAIT_OTHER;
}

/* ---- Any call ---- */

static enum hwp_wait_kind fixed_kind(enum wait_rule rule)
{
    switch (rule) {
    case WAIT_FUTEX_WAIT:
    case WAIT_SEMAPHORE:
    case WAIT_FILE_LOCK:
        return HWP_WAIT_LOCK;
    case WAIT_DISK:
    case WAIT_FILE:
    case WAIT_PATH:
    case WAIT_PATH_AT:
        return HWP_WAIT_DISK;
    case WAIT_SOCKET:
        return HWP_WAIT_NET;
    case WAIT_SLEEP:
        return HWP_WAIT_SLEEP;
    default:
        return HWP_WAIT_OTHER;
    }
}

static uint64_t by_descriptor(long fd)
{
    return HWP_WAITING | HWP_WAITING_BY_DESCRIPTOR |
           (uint64_t)(uint32_t)fd << HWP_WAITING_DESCRIPTOR_SHIFT;
}

uint64_t wait_kind_announce(const struct wait_call *call, char *scratch)
{
    if (has_no_descriptor(call))
        return HWP_WAITING | HWP_WAIT_SLEEP;
    if (call->rule == WAIT_DESCRIPTOR)
        return by_descriptor(call->args[0]);
    if (call->rule == WAIT_SELECT)
        return by_descriptor((int)call->args[0] - 1);
    if (call->rule == WAIT_POLL && scratch)
        return by_descriptor(polled(call, &(struct readable){0}, 0));
    if (call->rule == WAIT_EPOLL && epoll_has_socket((uint32_t)call->args[0], scratch))
        return HWP_WAITING | HWP_WAIT_NET;
    return HWP_WAITING | fixed_kind(call->rule);
}

int wait_kind_descriptor(const struct wait_call *call)
{
    if (call->rule == WAIT_OPEN)
        return call->has_returned && call->result >= 0 ? (int)call->result : -1;
    bool has_one =
        call->rule == WAIT_DESCRIPTOR || call->rule == WAIT_FILE || call->rule == WAIT_FILE_LOCK;
    return has_one ? (int)call->args[0] : -1;
}

enum hwp_wait_kind wait_kind_of(const struct wait_call *call, char *scratch)
{
    switch (call->rule) {
    case WAIT_DESCRIPTOR:
    case WAIT_OPEN:
        return wait_kind_of_descriptor(wait_kind_descriptor(call));
    case WAIT_POLL:
        return kind_of_poll(call, polls_socket(call));
    case WAIT_SELECT:
        return kind_of_poll(call, selects_socket(call));
    case WAIT_EPOLL:
        return kind_of_poll(call, epoll_has_socket((uint32_t)call->args[0], scratch));
    default:
        return fixed_kind(call->rule);
    }
}
