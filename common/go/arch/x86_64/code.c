#include "common/go/arch.h"
#include "common/patch/image.h"

enum { PREFIX_FS = 0x64, REX = 0x40, REX_B = 1, RET = 0xc3, LEA = 0x8d, MOV_LOAD = 0x8b };
enum { MOV_CONSTANT = 0xc7, MOD_REGISTER = 3, RM_SIB = 4, SCALE_8 = 3, SIB_ABSOLUTE = 0x25 };

const char *const arch_go_unsupported_cpu = NULL;

static unsigned mod_of(const struct instruction *instruction)
{
    return instruction->bytes[instruction->encoding.modrm_offset] >> 6;
}

/* Its number, from 0 to 15, as a register or as the base of an address. */
static unsigned rm_of(const struct instruction *instruction)
{
    const uint8_t *modrm = instruction->bytes + instruction->encoding.modrm_offset;
    bool is_high =
        instruction->encoding.modrm_offset >= 2 && (modrm[-2] & 0xf0) == REX && modrm[-2] & REX_B;
    return (*modrm & 7) | (is_high ? 8 : 0);
}

/* The SIB byte, or -1. */
static int sib_of(const struct instruction *instruction)
{
    bool has_it = mod_of(instruction) != MOD_REGISTER && rm_of(instruction) % 8 == RM_SIB;
    return has_it ? instruction->bytes[instruction->encoding.modrm_offset + 1] : -1;
}

static enum go_role role_of_indirect_jump(const struct instruction *jump)
{
    enum { FIRST_CHANGED_BY_POINTS = 12 };
    if (sib_of(jump) >> 6 == SCALE_8)
        return GO_ROLE_TABLE_JUMP;
    bool is_kept = mod_of(jump) == MOD_REGISTER && rm_of(jump) < FIRST_CHANGED_BY_POINTS;
    return is_kept || jump->encoding.rip_offset ? GO_ROLE_TAIL_JUMP : GO_ROLE_UNKNOWN_JUMP;
}

enum go_role arch_go_role(const struct instruction *instruction)
{
    if (instruction->flow == FLOW_STOP && instruction->bytes[0] == RET)
        return GO_ROLE_RETURN;
    if (instruction->flow == FLOW_JUMP && !instruction->direct)
        return role_of_indirect_jump(instruction);
    if (instruction->encoding.opcode == LEA && instruction->encoding.rip_offset)
        return GO_ROLE_TAKES_ADDRESS;
    if (instruction->encoding.opcode == MOV_LOAD && instruction->bytes[0] == PREFIX_FS)
        return GO_ROLE_LOADS_G;
    return GO_ROLE_NONE;
}

bool arch_go_is_movable(const struct instruction *instruction)
{
    enum form form = instruction->encoding.form;
    return !instruction->waits &&
           (form == FORM_PLAIN || form == FORM_JUMP || form == FORM_CONDITIONAL);
}

/*     mov %fs:-8,%rdi        or        mov $-8,%rbx; mov %fs:(%rbx),%rdi */
bool arch_go_tls_offset(const struct instruction *previous, const struct instruction *load,
                        int32_t *offset)
{
    if (!mod_of(load) && sib_of(load) == SIB_ABSOLUTE) {
        *offset = load->encoding.displacement;
        return true;
    }
    if (!previous || previous->encoding.opcode != MOV_CONSTANT || previous->size != 7 ||
        mod_of(previous) != MOD_REGISTER || mod_of(load) || sib_of(load) >= 0 ||
        load->encoding.rip_offset || rm_of(previous) != rm_of(load))
        return false;
    *offset = (int32_t)load32(previous->bytes + 3);
    return true;
}
