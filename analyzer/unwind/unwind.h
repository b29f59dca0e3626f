/* unwind: turns a thread's registers and stack into the locations of a sample_set, and names them.
 *
 * It works from outside the process and needs no frame pointers. An unwinder holds the files of a
 * process tree, each once, with the unwind rules that it has worked out. An address space tells
 * where one process has them. A file is opened when its mapping is first heard of, so the process
 * may end, and the file be deleted, before its samples are unwound or named.
 *
 * Nothing here fails: a stack that cannot be followed is cut short, and code that cannot be named
 * goes by its address. All calls come from the thread that owns the set. */
#pragma once
#include "analyzer/recording/sample_set.h"

#include <sys/types.h>

struct unwinder;
struct address_space;

__attribute__((returns_nonnull)) struct unwinder *unwinder_open(struct sample_set *set);

/* Its address spaces must be closed first. */
void unwinder_close(struct unwinder *unwinder);

/* Names the locations that have no names yet. Another thread reads the symbols and the DWARF, which
 * can take seconds. Without `waits`, this returns at once, and a later call takes the answers. */
void unwinder_name_locations(struct unwinder *unwinder, bool waits);

/* Puts names that are ready into the set, and asks for no more. */
void unwinder_collect_names(struct unwinder *unwinder);

/* An empty address space, as after exec. `process` is its index in the set. */
__attribute__((returns_nonnull)) struct address_space *
address_space_open(struct unwinder *unwinder, pid_t pid, uint32_t process);
__attribute__((returns_nonnull)) struct address_space *
address_space_fork(const struct address_space *parent, pid_t pid, uint32_t process);
void address_space_close(struct address_space *space);

/* Executable memory, as PERF_RECORD_MMAP2 or a line of /proc/PID/maps tells of it. */
struct code_mapping {
    uint64_t start, end, file_offset;
    uint64_t inode;   /* 0 if it is not known */
    const char *path; /* as the process sees it; "[vdso]"; "" or "//anon" for no file */
};

/* The mapping replaces whatever it overlaps. */
void address_space_map(struct address_space *space, const struct code_mapping *mapping);

/* Takes the mappings from /proc/PID/maps, and keeps the old ones if the process has ended. An
 * address space that has never been told of a mapping does this by itself, whenever it meets an
 * unknown address and from time to time. */
void address_space_read_maps(struct address_space *space);

/* The value of perf_event_attr.sample_regs_user that stack_sample_from_perf expects. */
extern const uint64_t unwind_perf_register_mask;

enum { UNWIND_REGISTERS = 5 };

struct stack_sample {
    pid_t tid;
    uint64_t registers[UNWIND_REGISTERS]; /* set by one of the functions below */
    uint32_t known_registers;

    /* A copy of the memory from the stack pointer up, or NULL. What lies beyond it is read from the
     * process, and checked unless the thread `stands_still`. */
    const void *stack;
    size_t stack_size;
    bool stands_still;

    const uint64_t *kernel_addresses; /* innermost first, without perf's context markers */
    size_t kernel_depth;

    /* The call chain that follows the frame pointers, as perf gives it; or NULL. It takes Go's
     * stacks from the runtime's own stack back to the goroutine's. */
    const uint64_t *user_addresses;
    size_t user_depth;
};

/* From the values that follow `abi` in PERF_SAMPLE_REGS_USER, if that is PERF_SAMPLE_REGS_ABI_64.
 */
void stack_sample_from_perf(struct stack_sample *sample, const uint64_t *values);

/* From what PTRACE_GETREGSET gives for NT_PRSTATUS. */
struct user_regs_struct;
void stack_sample_from_ptrace(struct stack_sample *sample,
                              const struct user_regs_struct *registers);

/* From the last two fields of /proc/PID/task/TID/syscall. */
void stack_sample_from_blocked(struct stack_sample *sample, uint64_t sp, uint64_t pc);

/* Sets key->node and key->cut_short. A sample without registers gives only its kernel frames. */
void unwind_sample(struct address_space *space, const struct stack_sample *sample,
                   struct sample_key *key);

/* Whether any sample since the last call has needed memory beyond its copy of the stack. The sooner
 * such samples are unwound, the likelier that memory is unchanged. */
bool unwinder_was_late(struct unwinder *unwinder);
