/* Unwinds and names this program's own stack, so that it runs on any CPU and under emulation. */
#include "analyzer/unwind/unwind.h"

#include "common/control/unwind_rule.h"

#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>
#include <unistd.h>

#include <cmocka.h>

#define FRAME __attribute__((noinline)) static
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool knows_frame_pointer, is_cut_short;
static char names[4096]; /* of this program's frames, innermost first */

static void list_names(const struct sample_set *set, uint32_t node)
{
    uint32_t program = set->locations[set->nodes[node].location].module;
    size_t length = 0;
    for (; node != SAMPLE_NONE; node = set->nodes[node].parent) {
        const struct sample_location *location = &set->locations[set->nodes[node].location];
        const char *name = location->sources[location->source_count - 1].name;
        if (location->module == program)
            length += (size_t)snprintf(names + length, sizeof names - length, "%s ", name);
    }
}

/* The stack has AddressSanitizer's red zones in it. */
__attribute__((noinline, no_sanitize_address)) static void copy_stack(struct stack_sample *sample)
{
    static uint64_t copy[1 << 13];
    const volatile uint64_t *stack = (const void *)sample->registers[FRAME_SP];
    size_t count = 0;
    for (; count < sizeof copy / sizeof *copy && (void *)&stack[count] < __libc_stack_end; count++)
        copy[count] = stack[count];
    sample->stack = copy;
    sample->stack_size = count * sizeof *copy;
}

FRAME void take_sample(void)
{
    ucontext_t context;
    getcontext(&context);
    struct stack_sample sample = {.stands_still = true};
#ifdef __aarch64__
    stack_sample_from_blocked(&sample, context.uc_mcontext.sp, context.uc_mcontext.pc);
    sample.registers[FRAME_POINTER] = context.uc_mcontext.regs[29];
#else
    const greg_t *registers = context.uc_mcontext.gregs;
    stack_sample_from_blocked(&sample, (uint64_t)registers[REG_RSP], (uint64_t)registers[REG_RIP]);
    sample.registers[FRAME_POINTER] = (uint64_t)registers[REG_RBP];
#endif
    sample.known_registers |= (unsigned)knows_frame_pointer << FRAME_POINTER;
    copy_stack(&sample);

    struct sample_set set = {0};
    struct unwinder *unwinder = unwinder_open(&set);
    struct address_space *space = address_space_open(unwinder, getpid(), 0);
    struct sample_key key;
    unwind_sample(space, &sample, &key);
    unwinder_name_locations(unwinder, true);
    is_cut_short = key.cut_short;
    list_names(&set, key.node);
    address_space_close(space);
    unwinder_close(unwinder);
    sample_set_free(&set);
}

#ifdef __aarch64__
__attribute__((target("branch-protection=standard")))
#endif
FRAME void
with_room(void)
{
    static volatile size_t bytes = 512;
    char *room = alloca(bytes);
    __asm__ volatile("" : : "r"(room) : "memory");
    take_sample();
    NO_TAIL_CALL;
}

static void assert_stack_starts_with(const char *expected)
{
    assert_false(is_cut_short);
    assert_non_null(strstr(names, " _start "));
    names[strlen(expected)] = '\0';
    assert_string_equal(names, expected);
}

static void a_frame_that_allocates_is_passed(void **state)
{
    (void)state;
    for (int knows = 0; knows < 2; knows++) {
        knows_frame_pointer = knows;
        with_room();
        assert_stack_starts_with("take_sample with_room a_frame_that_allocates_is_passed ");
    }
}

static void handler(int signal)
{
    (void)signal;
    take_sample();
    NO_TAIL_CALL;
}

static void a_signal_frame_is_passed(void **state)
{
    (void)state;
    if (!getauxval(AT_SYSINFO_EHDR)) /* qemu-user returns from handlers by code of its own */
        skip();
    knows_frame_pointer = true;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
    assert_stack_starts_with("take_sample handler a_signal_frame_is_passed ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_that_allocates_is_passed),
        cmocka_unit_test(a_signal_frame_is_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
