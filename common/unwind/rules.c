#include "common/unwind/rules.h"

#include <string.h>

static struct term term_in(const struct machine *machine, unw_cursor_t *cursor, int number)
{
    unw_word_t value;
    if (number < 0 || unw_get_reg(cursor, number, &value) < 0)
        return (struct term){SYMBOL_NONE, 0};
    return machine_term(machine, value);
}

static bool is_register(struct term term)
{
    return term.symbol != SYMBOL_NONE && term.symbol < FRAME_REGISTERS;
}

static struct register_rule register_rule_for(const struct machine *machine, struct term value,
                                              struct term caller_sp)
{
    if (is_register(value))
        return (struct register_rule){value.offset, 0, REGISTER_SUM, (uint8_t)value.symbol};
    if (value.symbol < SYMBOL_FIRST_LOAD || value.offset != (int16_t)value.offset)
        return (struct register_rule){.kind = REGISTER_UNDEFINED};
    struct term address = machine_term(machine, machine->loads[value.symbol - SYMBOL_FIRST_LOAD]);
    if (is_register(address))
        return (struct register_rule){address.offset, (int16_t)value.offset, REGISTER_LOAD,
                                      (uint8_t)address.symbol};
    if (address.symbol == caller_sp.symbol)
        return (struct register_rule){address.offset - caller_sp.offset, (int16_t)value.offset,
                                      REGISTER_LOAD, FRAME_CFA};
    return (struct register_rule){.kind = REGISTER_UNDEFINED};
}

static struct unwind_rule step_once(const struct unwind_sections *sections, uint64_t ip,
                                    uint64_t low_bits, bool *uses_ip)
{
    unw_cursor_t cursor;
    struct machine machine;
    struct unwind_rule rule = {0};
    int status = machine_start(&machine, &cursor, sections, ip, low_bits) ? unw_step(&cursor) : -1;
    *uses_ip = machine.has_read_ip;
    rule.is_missing = status < 0;
    if (status <= 0)
        return rule;
    struct term caller_sp = term_in(&machine, &cursor, NUMBER_SP);
    for (int i = 0; i < FRAME_REGISTERS; i++)
        rule.registers[i] = register_rule_for(
            &machine, term_in(&machine, &cursor, machine_number(&machine, i)), caller_sp);
    /* On AArch64 a step leaves the caller's address in the link register alone. */
    if (rule.registers[FRAME_IP].kind == REGISTER_UNDEFINED)
        rule.registers[FRAME_IP] = rule.registers[FRAME_LINK];
    rule.is_signal_frame = term_in(&machine, &cursor, NUMBER_SCRATCH).symbol >= SYMBOL_FIRST_LOAD;
    rule.is_missing = rule.registers[FRAME_IP].kind == REGISTER_UNDEFINED;
    return rule;
}

/* Tables may also round an address down, which no register rule can express. Two machines whose
 * symbols differ in their low bits then give different results. */
struct unwind_rule rule_at(const struct unwind_sections *sections, uint64_t ip, bool *uses_ip)
{
    struct unwind_rule rule = step_once(sections, ip, 0, uses_ip),
                       shifted = step_once(sections, ip, 8, uses_ip);
    for (int i = 0; i < FRAME_REGISTERS; i++)
        if (memcmp(&rule.registers[i], &shifted.registers[i], sizeof(struct register_rule)) != 0)
            rule.registers[i] = (struct register_rule){.kind = REGISTER_UNDEFINED};
    rule.is_missing |= memcmp(&rule.registers[FRAME_IP], &shifted.registers[FRAME_IP],
                              sizeof(struct register_rule)) != 0;
    return rule;
}
