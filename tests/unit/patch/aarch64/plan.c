#include "tests/unit/patch/sample.h"

#define BTI_C "hint 34;"
#define PACIASP "hint 25;"
#define BODY "add x0, x0, #1; add x0, x0, #2; add x0, x0, #3;"
#define ENTER "stp x29, x30, [sp, #-32]!; mov x29, sp;"
#define LEAVE "ldp x29, x30, [sp], #32;"

/* Routes */

ALONE(one_instruction_moves_or_three_when_far, BODY "ret", .length = 4, .far_length = 12)
SAMPLE(lone_return_has_only_a_near_route, "", "ret", "", "ret", .length = 4, .no_far_route = true)
ALONE(bti_stays_before_the_jump, BTI_C BODY "ret", .length = 8, .far_length = 16)
ALONE(paciasp_stays_before_the_jump, PACIASP ENTER LEAVE "hint 29; ret", .length = 8)
ALONE(far_jump_needs_a_free_register, BODY "add x0, x16, x17; ret", .no_far_route = true)
ALONE(far_jump_covers_no_case_of_a_switch,
      "mov x2, #0; 1: add x2, x2, #1; ldrb w1, [x0], #1; adr x3, 2f; add x3, x3, w1, sxtb #2;"
      "br x3; 2: ret",
      .length = 4, .no_far_route = true)
ALONE(loop_to_the_start_moves_whole, "ldxr x1, [x0]; stxr w2, x1, [x0]; cbnz w2, 10b; ret",
      .length = 12, .one_instruction = true)
ALONE(long_loop_takes_a_detour, ".rept 40;" BODY ".endr; cbnz x0, 10b; ret", .method = DETOUR,
      .length = 4)
ALONE(loop_that_waits_stays_in_place, "mov x8, #98; svc #0; cbnz x0, 10b; ret", .method = DETOUR)
SAMPLE(side_entry_after_bti_takes_a_detour, "b 1f", BTI_C "1:" BODY "ret", "", "", .method = DETOUR)
SAMPLE(branch_from_deep_in_a_function_is_seen, "", BTI_C "1:" BODY "ret", "",
       ".rept 350;" BODY ".endr; b 1b", .method = DETOUR)
ALONE(label_after_bti_is_refused, BTI_C BODY "ret", .entry = 4, REFUSED("leads into"))
ALONE(signal_return_is_untouched, "mov x8, #139; svc #0", REFUSED("signal"))

/* What the probe would disturb */

ALONE(return_address_copied, ENTER "mov x0, x30;" LEAVE "ret", ENTRY_ONLY("return address"))
ALONE(return_address_spilled, ENTER "str x30, [sp, #16]; blr x0; ldr x0, [sp, #16];" LEAVE "ret",
      ENTRY_ONLY("return address"))
ALONE(return_address_replaced, "ldr x30, [x0]; ret", ENTRY_ONLY("return address"))
SAMPLE(return_address_read_by_a_tail_callee, "", ENTER "blr x0;" LEAVE "b 9f", "",
       "mov x0, x30; ret", ENTRY_ONLY("return address"))
ALONE(return_address_read_in_a_switch, "add x1, x1, x0; br x1; mov x0, x30; ret",
      ENTRY_ONLY("return address"))
SAMPLE(tail_call_of_dlsym, "", "mov x0, #0; b 9f", "",
       ".inst 0x90000010 /* adrp x16, . */; ldr x17, [x16]; br x17",
       ENTRY_ONLY("looks at its caller"))
ALONE(callers_x19_is_fine, "stp x19, x20, [x0]; mov x19, #1; ret", .verdict = PATCH_MEASURE)
ALONE(context_stored_as_by_setjmp, "stp x19, x20, [x0]; stp x29, x30, [x0, #80]; ret",
      ENTRY_ONLY("return address"))
ALONE(vfork_returns_twice, "mov x0, #0x4111; mov x1, sp; mov x8, #220; svc #0; ret",
      ENTRY_ONLY("twice"))
ALONE(x30_as_a_temporary_is_fine, ENTER "add x30, x0, x1; mul x0, x30, x30;" LEAVE "ret",
      .verdict = PATCH_MEASURE)

/* Words that the decoder does not know, or cannot move */

#define UNALLOCATED_BRANCH ".inst 0x56000020;"
#define CBEQ_BACK(words)                                                                           \
    ".inst 0xf4c10000 | (-" #words " & 0x1ff) << 5;" /* cbeq x0, x1, .-4*words */

ALONE(unknown_first_word_is_refused, UNALLOCATED_BRANCH BODY "ret", REFUSED("decoder"))
ALONE(unknown_branch_in_the_body_is_refused, BODY UNALLOCATED_BRANCH "ret", REFUSED("decoder"))
ALONE(unknown_register_branch_is_refused, BODY ".inst 0xd67f0000; ret", REFUSED("decoder"))
ALONE(unallocated_group_is_refused, BODY ".inst 0x02000000; ret", REFUSED("decoder"))
SAMPLE(unknown_tail_callee_is_only_counted, "", BODY "b 9f", "", UNALLOCATED_BRANCH "ret",
       ENTRY_ONLY("decoder"))
ALONE(data_after_the_return_is_fine, BODY "ret;" UNALLOCATED_BRANCH, .verdict = PATCH_MEASURE)
ALONE(compare_and_branch_to_the_start_is_refused, BODY CBEQ_BACK(3) "ret", REFUSED("loop"))
ALONE(compare_and_branch_further_on_is_fine, BODY BODY CBEQ_BACK(2) "ret", .verdict = PATCH_MEASURE)
ALONE(code_behind_a_compare_and_branch_is_followed, BODY ".inst 0xf4c10040; ret; mov x0, x30; ret",
      ENTRY_ONLY("return address"))
