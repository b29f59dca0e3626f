#include "tests/unit/patch/sample.h"

#define PADDING ".fill 8, 1, 0xcc"
#define LONG_BODY ".rept 100; inc %rax; .endr;"
#define NEIGHBOUR "mov $1,%eax; mov $2,%edx; mov $3,%ecx; ret"
#define FRAME "push %rbp; mov %rsp,%rbp; sub $16,%rsp;"

/* Routes */

ALONE(whole_instructions_move, FRAME "leave; ret", .length = 8)
ALONE(endbr64_stays_before_the_jump, "endbr64; mov $1,%eax; ret", .length = 9)
SAMPLE(short_function_uses_its_padding, "", "ret", PADDING, "ret", .length = 1)
SAMPLE(short_function_uses_an_island, "ret;" PADDING, "mov %edi,%eax; ret", "", "ret",
       .method = ISLAND, .length = 2)
SAMPLE(filler_that_runs_is_no_island, "inc %eax; .nops 8", "mov %edi,%eax; ret", "", "ret",
       REFUSED("too short"))
SAMPLE(code_makes_way_where_there_is_no_padding, "", "mov %edi,%eax; ret", "", NEIGHBOUR,
       .method = EVICTION)
SAMPLE(data_in_a_function_does_not_make_way, "", "mov %edi,%eax; ret", "", "ret;" NEIGHBOUR,
       REFUSED("too short"))
SAMPLE(one_byte_with_no_padding_is_refused, "ret;" PADDING, "ret", "", NEIGHBOUR,
       REFUSED("too short"))
ALONE(loop_at_the_top_moves_whole, "xor %eax,%eax; 1: add %rdi,%rax; dec %rdi; jnz 1b; ret",
      .length = 10)
ALONE(loop_to_the_start_is_no_call, "add %rdi,%rax; dec %rdi; jnz 10b; ret", .length = 8)
ALONE(long_loop_takes_a_detour, LONG_BODY "dec %rdi; jnz 10b; ret", .method = DETOUR, .length = 6)
SAMPLE(loop_that_waits_stays_in_place, "", "mov $202,%eax; syscall; test %eax,%eax; jnz 10b; ret",
       PADDING, "ret", .method = DETOUR, .length = 5)
SAMPLE(side_entry_is_left_uncovered, "jmp 1f;" PADDING, "mov %rdi,%rax; 1: inc %rax; ret", "", "",
       .method = ISLAND, .length = 3)
SAMPLE(distant_side_entry_takes_a_detour, "", "push %rbp; 1: mov %rdi,%rax; pop %rbp; ret", "",
       LONG_BODY "jmp 1b", .method = DETOUR)
SAMPLE(data_that_reads_as_a_branch_is_not_rewritten, "ret;" PADDING,
       "push %rbp; 1: mov %rdi,%rax; pop %rbp; ret", ".byte 0x74, 1b-.-1", "ret",
       REFUSED("jumps into"))
SAMPLE(jump_over_a_prefix_is_refused, "jmp 1f", "lock; 1: incq (%rdi); inc %rax; ret", "", "",
       REFUSED("jumps into"))
ALONE(jump_table_into_the_first_bytes_is_refused,
      "push %rbp; 1: lea 2f(%rip),%rdx; movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax;"
      "2: .long 1b-2b",
      REFUSED("jump table"))
ALONE(label_in_the_first_bytes_is_refused, FRAME "leave; ret", .entry = 1, REFUSED("leads into"))
ALONE(call_that_returns_into_the_jump_is_refused, "call *%rdi; inc %rax; ret",
      REFUSED("returns into"))
SAMPLE(call_cannot_move_under_a_shadow_stack, "", "call 9f; ret", "", "ret", .shadow_stack = true,
       REFUSED("shadow stack"))
ALONE(signal_return_is_untouched, "mov $15,%rax; syscall", REFUSED("signal"))
ALONE(invalid_bytes_are_refused, ".fill 8, 1, 6", REFUSED("not valid"))

/* Matches of the byte scan */

/* A movabs whose constant reads as a jump to `label`. */
#define FALSE_JUMP(label) ".byte 0x48, 0xb8, 0xe9; .long " label "-.-4; .byte 0, 0, 0;"
#define TWO_LABELS "push %rbp; 1: push %rbx; 2: mov %rdi,%rax; pop %rbx; pop %rbp; ret"
#define OVER_4096_BYTES ".rept 1400; inc %rax; .endr;"

SAMPLE(false_match_is_no_way_in, "", TWO_LABELS, "", FALSE_JUMP("1b") "ret", .length = 5)
SAMPLE(false_match_leaves_padding_dead, "", "ret", "1:" PADDING, FALSE_JUMP("1b") "ret",
       .length = 1)
SAMPLE(branch_after_a_false_match_is_seen, "", TWO_LABELS, "",
       LONG_BODY "jz 2b;" FALSE_JUMP("1b") "ret", .method = DETOUR)
SAMPLE(branch_before_a_false_match_is_seen, "", TWO_LABELS, "",
       LONG_BODY "jz 1b;" FALSE_JUMP("2b") "ret", .method = DETOUR)
SAMPLE(branch_into_padding_after_a_false_match_is_seen, "", "ret", "1: nop; 2: .nops 7",
       FALSE_JUMP("1b") LONG_BODY "jmp 2b", .method = DETOUR)
SAMPLE(branch_from_deep_in_a_function_is_seen, "", TWO_LABELS, "", OVER_4096_BYTES "jmp 1b",
       .method = DETOUR)
SAMPLE(false_match_deep_in_a_function_is_no_way_in, "", TWO_LABELS, "",
       OVER_4096_BYTES FALSE_JUMP("1b") "ret", .length = 5)

/* What the probe would disturb */

ALONE(return_address_by_rsp, "sub $24,%rsp; mov 24(%rsp),%rax; add $24,%rsp; ret",
      ENTRY_ONLY("return address"))
ALONE(return_address_by_rbp, FRAME "call *%rdi; mov 8(%rbp),%rax; leave; ret",
      ENTRY_ONLY("return address"))
ALONE(return_address_popped, "pop %rdi; mov $58,%eax; syscall; push %rdi; ret",
      ENTRY_ONLY("return address"))
SAMPLE(return_address_read_by_a_tail_callee, "", "mov $1,%eax; jmp 9f", "", "mov (%rsp),%rax; ret",
       ENTRY_ONLY("return address"))
ALONE(return_address_read_in_a_switch, FRAME "jmp *(%rsi,%rdi,8); mov 8(%rbp),%rax; leave; ret",
      ENTRY_ONLY("return address"))
SAMPLE(tail_call_of_dlsym, "", "mov $-1,%rdi; jmp 9f", "", "jmp *10b-16(%rip)",
       ENTRY_ONLY("looks at its caller"))
ALONE(call_of_dlsym_is_fine, "push %rax; call *10b-16(%rip); pop %rdx; jmp *%rax",
      .verdict = PATCH_MEASURE)
ALONE(callers_rbx_is_fine, "mov %rbx,(%rdi); mov $1,%ebx; ret", .verdict = PATCH_MEASURE)
ALONE(context_stored_as_by_setjmp, "mov %rbx,(%rdi); mov (%rsp),%rax; mov %rax,8(%rdi); ret",
      ENTRY_ONLY("return address"))
ALONE(callers_frame_left, "mov $1,%eax; leave; ret", ENTRY_ONLY("caller's"))
ALONE(stack_arguments_are_fine, "mov 8(%rsp),%rax; ret", .verdict = PATCH_MEASURE)
ALONE(fence_on_the_return_slot_is_fine, "lock orq $0,(%rsp); ret", .verdict = PATCH_MEASURE)
ALONE(landing_pad_is_not_a_case_of_a_tail_call,
      "sub $8,%rsp; call *%rdi; add $8,%rsp; jmp *%rax; mov (%rsp),%rdi; ud2",
      .verdict = PATCH_MEASURE)

/* Code that the decoder does not know */

#define FIVE_BYTES "mov $1,%eax;"
#define MOV_R16 ".byte 0xd5, 0x18, 0x89, 0xf8;"           /* mov %rdi,%r16 */
#define PUSH2 ".byte 0x62, 0xf4, 0x64, 0x18, 0xff, 0xf5;" /* push2 %rbp,%rbx */
#define POP2 ".byte 0x62, 0xf4, 0x54, 0x18, 0x8f, 0xc3;"  /* pop2 %rbx,%rbp */
#define JMPABS ".byte 0xd5, 0x00, 0xa1; .quad 0x1000;"    /* jmpabs $0x1000 */
#define HIGH_INDEX                                                                                 \
    ".byte 0x62, 0xf1, 0x78, 0x08, 0x28, 0x04, 0x00;"         /* vmovaps (%rax,%r16),%xmm0         \
                                                               */
#define HIGH_BASE ".byte 0x62, 0xf9, 0x7c, 0x08, 0x28, 0x00;" /* vmovaps (%r16),%xmm0 */
/* mov -0x48(%r16),%r16, whose last byte a decoder that is out of step takes for an opcode */
#define HIDES_NEXT ".byte 0xd5, 0x58, 0x8b, 0x40, 0xb8;"

ALONE(rex2_in_the_first_bytes_is_refused, MOV_R16 FIVE_BYTES "ret", REFUSED("APX"))
ALONE(push2_in_the_first_bytes_is_refused, PUSH2 POP2 "ret", REFUSED("APX"))
ALONE(rex2_in_the_body_is_refused, FIVE_BYTES MOV_R16 "mov (%rsp),%rax; ret", REFUSED("APX"))
ALONE(jmpabs_is_refused, FIVE_BYTES JMPABS, REFUSED("APX"))
ALONE(evex_with_a_high_index_is_refused, HIGH_INDEX "ret", REFUSED("APX"))
ALONE(evex_with_a_high_base_is_refused, HIGH_BASE "ret", REFUSED("APX"))
ALONE(plain_evex_is_fine, "vmovaps (%rax,%rcx),%zmm0; ret", .verdict = PATCH_MEASURE)
ALONE(unknown_case_of_a_switch_is_refused, FRAME "jmp *(%rsi,%rdi,8);" POP2 "ret", REFUSED("APX"))
SAMPLE(unknown_tail_callee_is_only_counted, "", FIVE_BYTES "jmp 9f", "", PUSH2 POP2 "ret",
       ENTRY_ONLY("APX"))
SAMPLE(unknown_callee_is_fine, "", "call 9f; ret", "", MOV_R16 "ret", .verdict = PATCH_MEASURE)
SAMPLE(branch_hidden_by_unknown_code_is_seen, HIDES_NEXT "jmp 1f; nop; nop; ret",
       "push %rbp; 1: mov %rdi,%rax; pop %rbp; ret", "", "", REFUSED("may jump into"))
SAMPLE(distant_branch_hidden_by_unknown_code_is_seen, "",
       "push %rbp; 1: mov %rdi,%rax; pop %rbp; ret", "", LONG_BODY HIDES_NEXT "jmp 1b",
       REFUSED("may jump into"))
SAMPLE(padding_that_unknown_code_may_enter_is_not_used, HIDES_NEXT "jmp 1f; nop; nop; ret", "ret",
       "1: .nops 8", "ret", REFUSED("APX"))
SAMPLE(filler_after_unknown_code_is_no_island, MOV_R16 "ret;" PADDING, "mov %edi,%eax; ret", "",
       "ret", REFUSED("too short"))
SAMPLE(unknown_neighbour_does_no_harm, MOV_R16 "ret", FRAME "leave; ret", "", PUSH2 POP2 "ret",
       .verdict = PATCH_MEASURE)
