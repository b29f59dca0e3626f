/* The registers of arguments and results on x86-64; see argument_values.h. */
#include "preload/probe/arch/x86_64/word_offsets.h"
#include "preload/probe/value_rows.h"

#define AT(name, type, member) _Static_assert((name) == offsetof(struct type, member), #name)

AT(SITE_ARGUMENTS, site, arguments);
AT(ARGUMENTS_SAVED_OFFSET, site_arguments, saved_offset);
AT(ARGUMENTS_WORD_MASK, site_arguments, word_mask);
AT(FRAME_KEPT_WORD, frame, word);
AT(FUNCTION_VALUES, function_state, values);
AT(VALUES_OTHERS, value_table, others);
AT(VALUES_SLOTS, value_table, slots);
AT(SLOT_WORD, value_slot, word);
AT(SLOT_ROW, value_slot, row);
AT(ROW_NODE, value_row, node);
AT(ROW_ON_CPU, value_row, stats.on_cpu);
_Static_assert(FRAME_KEEPS_WORD == FRAME_WORD, "FRAME_KEEPS_WORD");
_Static_assert(SLOT_BYTES == sizeof(struct value_slot), "SLOT_BYTES");
_Static_assert(VALUES_SLOT_MASK == (VALUE_SLOTS - 1) * SLOT_BYTES, "VALUES_SLOT_MASK");
_Static_assert(VALUES_HASH == VALUE_HASH, "VALUES_HASH");
_Static_assert(SLOT_BYTES << VALUES_HASH_SHIFT == 1 << VALUE_HASH_SHIFT, "VALUES_HASH_SHIFT");

/* In fast_path.S. */
arch_stub arch_fast_enter0, arch_fast_enter_word;

#define XMM(n)                                                                                     \
    case n:                                                                                        \
        __asm__ volatile("movq %%xmm" #n ", %0" : "=r"(bits));                                     \
        break

/* Go passes floats in 15 of them. */
uint64_t arch_float_argument(unsigned number)
{
    uint64_t bits = 0;
    switch (number) {
        XMM(0);
        XMM(1);
        XMM(2);
        XMM(3);
        XMM(4);
        XMM(5);
        XMM(6);
        XMM(7);
        XMM(8);
        XMM(9);
        XMM(10);
        XMM(11);
        XMM(12);
        XMM(13);
        XMM(14);
    default:
        break;
    }
    return bits;
}

const uintptr_t *arch_integer_arguments(const struct registers *registers)
{
    return registers->arguments;
}

void arch_integer_results(const struct registers *registers, uintptr_t results[2])
{
    results[0] = registers->rax;
    results[1] = registers->arguments[2]; /* rdx */
}

arch_stub *arch_stub_for_word(arch_stub *stub, struct site_arguments *arguments)
{
    static const int saved_offsets[] = {-48, -40, -32, -24, -56, -64}; /* see SAVE_SCRATCH */
    unsigned number = arguments->plan.items[0].value.number;
    if (stub != arch_fast_enter0 || number >= sizeof saved_offsets / sizeof *saved_offsets)
        return NULL;
    arguments->saved_offset = saved_offsets[number];
    return arch_fast_enter_word;
}
