/* argument_values: takes the values that --arg asks for, as a call begins or returns. It runs on
 * the slow path, so its time is charged to no call. Safe in the probe.
 *
 * A pointer may be bad, or another thread may unmap its target at any moment. So the kernel makes
 * each copy, by process_vm_readv. Where that is forbidden, it does so through /proc. Where that
 * is forbidden too, nothing is read. */
#pragma once
#include "common/patch/argument.h"
#include "preload/arch/arch.h"

/* What a site has. It never changes: a function whose arguments change gets a new site. */
struct site_arguments {
    /* For the assembly fast path, if arguments_are_one_word. */
    int64_t saved_offset; /* where it has saved the register, from the stack pointer */
    uint64_t word_mask;
    bool is_one_word;
    struct arguments plan;
};

struct taken_value {
    uint64_t word; /* a number, an address that is bad, or the hash of a string */
    uint16_t length;
    char kind; /* a hwp_value_kind */
    char bytes[HWP_STRING_BYTES + 1];
};

/* Of one open call. */
struct call_values {
    struct call_values *next; /* among the unused, or among those of a goroutine's open calls */
    uintptr_t result_address; /* the first integer argument, whether it is that or not */
    struct taken_value items[HWP_ARGUMENTS];
};

/* The floats are still in their registers, which the probe does not touch. */
struct value_source {
    const uintptr_t *integers; /* the ABI's registers for arguments, or for results */
    uintptr_t stack;           /* where the arguments on the stack begin */
    uint32_t tid;
    uintptr_t result_address; /* for results: that of the call's call_values */
};

/* A thread's unused call_values. A goroutine may begin its calls on one thread and end them on
 * another, so a thread that is given many more than it takes passes them on to the pool. */
struct spare_values {
    struct call_values *first;
    uint32_t surplus;
};

/* Of the process. Any thread may use it. */
struct values_pool {
    struct call_values *first;
    uint32_t made_count;
};

/* NULL when too many are in use. */
struct call_values *call_values_get(struct spare_values *spare, struct values_pool *pool);
void call_values_put(struct spare_values *spare, struct values_pool *pool,
                     struct call_values *values);

/* Takes the arguments, and leaves the results unknown; or takes the results. */
void argument_values_take(const struct arguments *arguments, bool of_results,
                          const struct value_source *source, struct call_values *values);

/* Writes a value as format_calls.h has it, with its NUL, and returns the end. */
char *argument_values_write(char *to, const struct argument *argument,
                            const struct taken_value *value);

/* ---- For arch/<cpu>/ to implement ---- */

uint64_t arch_float_argument(unsigned number);
const uintptr_t *arch_integer_arguments(const struct registers *registers);
void arch_integer_results(const struct registers *registers, uintptr_t results[2]);

/* Returns the variant of the assembly fast path `stub` that keeps one word, and fills in
 * `saved_offset`. NULL if it has none. */
arch_stub *arch_stub_for_word(arch_stub *stub, struct site_arguments *arguments);
