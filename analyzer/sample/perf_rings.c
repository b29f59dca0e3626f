#include "analyzer/sample/perf_rings.h"

#include "analyzer/unwind/unwind.h"
#include "analyzer/util/clock.h"
#include "common/util/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>

enum {
    LARGEST_RING = 4 << 20,
    SMALLEST_RING = 64 << 10,
    ALL_RINGS = 64 << 20, /* unless that leaves each under USUAL_RING */
    USUAL_RING = 512 << 10,
    LARGEST_STACK = 32 << 10,
    SMALLEST_STACK = 8 << 10,
    SAMPLES_IN_RING = 32, /* or more, while the stack copy can shrink */
    LARGEST_RECORD = 1 << 16,
};

struct perf_ring {
    int cpu, fd;
    struct perf_event_mmap_page *page;
    const char *data;
    uint64_t head, earlier_head, tail, next_time_ns;
};

static int open_event(const struct perf_event_attr *attr, pid_t tid, int cpu)
{
    long fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static struct perf_event_attr describe(const struct event_spec *event, uint32_t hz)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = NS_PER_SECOND / hz,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = unwind_perf_register_mask,
        .sample_stack_user = SMALLEST_STACK,
        .disabled = true,
        .inherit = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .context_switch = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    if (event) {
        attr.type = event->type;
        attr.config = event->config;
        attr.config1 = event->config1;
        attr.config2 = event->config2;
        attr.exclude_user = event->kernel_only;
        attr.exclude_kernel = attr.exclude_hv = event->user_only;
        attr.freq = true;
        attr.sample_freq = hz;
    }
    return attr;
}

static int try_event(const struct perf_event_attr *attr)
{
    AUTO_CLOSE int fd = open_event(attr, 0, -1);
    return MIN(fd, 0);
}

static void unmap_rings(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->ring_count; i++) {
        if (rings->rings[i].page)
            munmap(rings->rings[i].page, rings->ring_bytes + (size_t)getpagesize());
        rings->rings[i].page = NULL;
    }
}

static bool map_rings(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->ring_count; i++) {
        struct perf_ring *ring = &rings->rings[i];
        char *mapped = mmap(NULL, rings->ring_bytes + (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                            MAP_SHARED, ring->fd, 0);
        if (mapped == MAP_FAILED) {
            unmap_rings(rings);
            return false;
        }
        ring->page = (struct perf_event_mmap_page *)mapped;
        ring->data = mapped + getpagesize();
    }
    return true;
}

/* Each ring belongs to an idle event on hwprof itself, which outlasts every sampled thread. */
static int open_owners(struct perf_rings *rings)
{
    const struct perf_event_attr owner = {
        .size = sizeof owner,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        .wakeup_watermark = UINT32_MAX,
    };
    int fd = -ENODEV;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        fd = open_event(&owner, getpid(), cpu);
        if (fd >= 0)
            ARRAY_PUSH(rings->rings, rings->ring_count, (struct perf_ring){cpu, .fd = fd});
        else if (fd != -ENODEV) /* which is an offline CPU */
            return fd;
    }
    return rings->ring_count ? 0 : fd;
}

int perf_rings_open(struct perf_rings *rings, const struct event_spec *event, uint32_t hz)
{
    *rings = (struct perf_rings){describe(event, hz), .whole = memory_calloc(LARGEST_RECORD, 1)};
    rings->attr.exclude_callchain_kernel = rings->attr.exclude_kernel;
    int code = try_event(&rings->attr);
    if ((code == -EACCES || code == -EPERM) && !rings->attr.exclude_user) {
        rings->attr.exclude_kernel = rings->attr.exclude_callchain_kernel = true;
        rings->attr.exclude_hv = true;
        code = try_event(&rings->attr);
    }
    if (code < 0 || (code = open_owners(rings)) < 0)
        return code;
    rings->ring_bytes = LARGEST_RING;
    while (rings->ring_bytes > USUAL_RING && rings->ring_bytes * rings->ring_count > ALL_RINGS)
        rings->ring_bytes /= 2;
    while (!map_rings(rings))
        if ((rings->ring_bytes /= 2) < SMALLEST_RING)
            return -ENOMEM;
    rings->attr.sample_stack_user =
        (uint32_t)MAX(SMALLEST_STACK, MIN(LARGEST_STACK, rings->ring_bytes / SAMPLES_IN_RING));
    return 0;
}

/* The events lie above the usual limit on descriptors where they can, and leave the numbers below
 * it to the rest of hwprof. */
static int move_out_of_the_way(int fd, const struct rlimit *usual)
{
    enum { SPARE = 256 };
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(usual->rlim_cur, FD_SETSIZE));
    if (moved < 0 && (rlim_t)fd + SPARE < usual->rlim_cur)
        return fd;
    close(fd);
    return moved < 0 ? -EMFILE : moved;
}

static int add_event(struct perf_rings *rings, const struct perf_event_attr *attr, pid_t tid,
                     const struct perf_ring *ring, const struct rlimit *usual)
{
    int fd = open_event(attr, tid, ring->cpu);
    if (fd < 0 || (fd = move_out_of_the_way(fd, usual)) < 0)
        return fd;
    ARRAY_PUSH(rings->events, rings->event_count, fd);
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
        (!attr->enable_on_exec && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
        return -errno;
    return 0;
}

int perf_rings_add_thread(struct perf_rings *rings, pid_t tid, bool from_exec)
{
    struct perf_event_attr attr = rings->attr;
    attr.enable_on_exec = from_exec;
    /* Raised only for now, as a command that hwprof starts would inherit it. */
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual.rlim_max, usual.rlim_max});
    size_t before = rings->event_count;
    int code = 0;
    for (size_t i = 0; i < rings->ring_count && code == 0; i++) {
        code = add_event(rings, &attr, tid, &rings->rings[i], &usual);
        /* On a hybrid CPU, some cores lack the event. */
        if (code == -ENOENT && attr.type != PERF_TYPE_SOFTWARE)
            code = 0;
    }
    setrlimit(RLIMIT_NOFILE, &usual);
    while (code < 0 && rings->event_count > before)
        close(rings->events[--rings->event_count]);
    return code;
}

/* Records are aligned to 8 bytes, so no word wraps around. */
static uint64_t word_at(const struct perf_rings *rings, const struct perf_ring *ring,
                        uint64_t position)
{
    uint64_t word;
    memcpy(&word, ring->data + position % rings->ring_bytes, sizeof word);
    return word;
}

static struct perf_event_header next_header(const struct perf_rings *rings,
                                            const struct perf_ring *ring)
{
    struct perf_event_header header;
    memcpy(&header, ring->data + ring->tail % rings->ring_bytes, sizeof header);
    return header;
}

/* A sample's time follows its header and its ids. Every other record ends with the time. */
static void read_next_time(const struct perf_rings *rings, struct perf_ring *ring)
{
    ring->next_time_ns = UINT64_MAX;
    if (ring->tail == ring->head)
        return;
    struct perf_event_header header = next_header(rings, ring);
    size_t offset =
        header.type == PERF_RECORD_SAMPLE ? 2 * sizeof(uint64_t) : header.size - sizeof(uint64_t);
    ring->next_time_ns = word_at(rings, ring, ring->tail + offset);
}

static const struct perf_event_header *next_record(const struct perf_rings *rings,
                                                   const struct perf_ring *ring)
{
    size_t offset = ring->tail % rings->ring_bytes, size = next_header(rings, ring).size;
    size_t first = rings->ring_bytes - offset;
    if (size <= first)
        return (const struct perf_event_header *)(ring->data + offset);
    memcpy(mempcpy(rings->whole, ring->data + offset, first), ring->data, size - first);
    return rings->whole;
}

void perf_rings_drain(struct perf_rings *rings,
                      void (*take)(void *context, const struct perf_event_header *record,
                                   uint64_t time_ns),
                      void *context)
{
    uint64_t now_ns = clock_now_ns();
    for (size_t i = 0; i < rings->ring_count; i++) {
        struct perf_ring *ring = &rings->rings[i];
        /* Pairs with the kernel's barrier before it stores the head. */
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        read_next_time(rings, ring);
    }
    /* Later records wait for the next time, as what they follow may be beyond another head. In a
     * time namespace the clocks differ, so none waits twice. */
    for (;;) {
        struct perf_ring *first = NULL;
        for (struct perf_ring *ring = rings->rings; ring < END_OF(rings->rings, rings->ring_count);
             ring++)
            if (ring->tail < ring->head &&
                (ring->next_time_ns <= now_ns || ring->tail < ring->earlier_head) &&
                (!first || ring->next_time_ns < first->next_time_ns))
                first = ring;
        if (!first)
            break;
        const struct perf_event_header *record = next_record(rings, first);
        take(context, record, first->next_time_ns);
        first->tail += record->size;
        /* Pairs with the kernel's load of the tail before it overwrites. */
        __atomic_store_n(&first->page->data_tail, first->tail, __ATOMIC_RELEASE);
        read_next_time(rings, first);
    }
    for (size_t i = 0; i < rings->ring_count; i++)
        rings->rings[i].earlier_head = rings->rings[i].head;
}

uint64_t perf_rings_patience_ns(const struct perf_rings *rings, uint32_t hz)
{
    return rings->ring_bytes / rings->attr.sample_stack_user * (NS_PER_SECOND / hz) / 4;
}

void perf_rings_close(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->event_count; i++)
        close(rings->events[i]);
    unmap_rings(rings);
    for (size_t i = 0; i < rings->ring_count; i++)
        close(rings->rings[i].fd);
    free(rings->events);
    free(rings->rings);
    free(rings->whole);
    *rings = (struct perf_rings){0};
}
