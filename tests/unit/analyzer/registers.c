/* What the tracer takes for the return of a system call. */
#include "analyzer/sample/arch/registers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

static unsigned char code[16];

/* A thread that last made a write, with `result` in the register for results. */
static bool read_call_at(size_t offset, uint64_t result, struct system_call *call)
{
    struct user_regs_struct registers = {0};
    memcpy(code + 4, registers_call_instruction, registers_call_instruction_bytes);
    registers_make_call(&registers, &(struct system_call){.number = SYS_write},
                        (uintptr_t)code + offset);
    registers_set_result(&registers, (int64_t)result);
#ifdef __x86_64__
    registers.orig_rax = SYS_write;
#endif
    return registers_read_call((struct task_id){getpid(), getpid()}, &registers, call);
}

static void a_call_that_is_set_up_for_a_restart_has_transferred_nothing(void **state)
{
    (void)state;
    struct system_call call;
    if (!task_read_memory(getpid(), (uintptr_t)code, &call, 1)) /* as under qemu-user */
        skip();
    assert_true(read_call_at(4, SYS_write, &call));
    assert_true(call.will_restart && call.result < 0);
}

static void the_start_of_a_signal_handler_is_no_return(void **state)
{
    (void)state;
    struct system_call call;
    assert_false(read_call_at(12, 0, &call));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_that_is_set_up_for_a_restart_has_transferred_nothing),
        cmocka_unit_test(the_start_of_a_signal_handler_is_no_return),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
