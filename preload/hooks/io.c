/* io: counts the reads, writes and syncs that go through libc, its own streams included. */
#include "preload/hooks/hooks.h"

#include "preload/base/tls.h"

enum {
    READS = 1 << HWP_TALLY_READ_BYTES,
    WRITES = 1 << HWP_TALLY_WRITE_BYTES,
    CALLS = 1 << HWP_TALLY_IO_CALLS,
    SYNCS = 1 << HWP_TALLY_FSYNCS,
};

static uintptr_t count_call(enum hwp_tally tally, uintptr_t token)
{
    if (!tls.tallies)
        return 0;
    tls.tallies[tally]++;
    return token;
}

static uintptr_t before_read(struct registers *registers)
{
    (void)registers;
    return count_call(HWP_TALLY_IO_CALLS, READS);
}

static uintptr_t before_write(struct registers *registers)
{
    (void)registers;
    return count_call(HWP_TALLY_IO_CALLS, WRITES);
}

static uintptr_t before_copy(struct registers *registers)
{
    (void)registers;
    return count_call(HWP_TALLY_IO_CALLS, READS | WRITES);
}

static uintptr_t before_sync(struct registers *registers)
{
    (void)registers;
    return count_call(HWP_TALLY_FSYNCS, 0);
}

static void count_bytes(const struct registers *registers, uintptr_t token)
{
    intptr_t bytes = (intptr_t)arch_result(registers);
    if (bytes <= 0 || !tls.tallies)
        return;
    tls.tallies[HWP_TALLY_READ_BYTES] += token & READS ? (uint64_t)bytes : 0;
    tls.tallies[HWP_TALLY_WRITE_BYTES] += token & WRITES ? (uint64_t)bytes : 0;
}

#define READER(symbol)                                                                             \
    {                                                                                              \
        symbol, HOOK_LIBC, before_read, count_bytes, READS | CALLS                                 \
    }
#define WRITER(symbol)                                                                             \
    {                                                                                              \
        symbol, HOOK_LIBC, before_write, count_bytes, WRITES | CALLS                               \
    }
#define COPIER(symbol)                                                                             \
    {                                                                                              \
        symbol, HOOK_LIBC, before_copy, count_bytes, READS | WRITES | CALLS                        \
    }

const struct hook hooks_of_io[] = {
    READER("read"),
    READER("pread64"),
    READER("readv"),
    READER("preadv"),
    READER("preadv2"),
    READER("recv"),
    READER("recvfrom"),
    READER("recvmsg"),
    READER("__read_nocancel"),
    READER("__pread64_nocancel"),
    WRITER("write"),
    WRITER("pwrite64"),
    WRITER("writev"),
    WRITER("pwritev"),
    WRITER("pwritev2"),
    WRITER("send"),
    WRITER("sendto"),
    WRITER("sendmsg"),
    WRITER("__write_nocancel"),
    COPIER("sendfile"),
    COPIER("splice"),
    COPIER("copy_file_range"),
    {"fsync", HOOK_LIBC, before_sync, NULL, SYNCS},
    {"fdatasync", HOOK_LIBC, before_sync, NULL, SYNCS},
    {0},
};
