/* Translates what Zydis decodes into the terms of common/patch/arch.h. No other file sees Zydis. */
#include "common/patch/arch.h"
#include "common/patch/image.h"
#include "common/patch/transfer.h"

#include <Zydis/Zydis.h>

struct decoding {
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction raw;
};

static enum flow flow_of(const ZydisDecodedInstruction *raw)
{
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_STOP;
    default:
        return raw->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
    }
}

static enum form form_of(const ZydisDecodedInstruction *raw, const struct instruction *out)
{
    if (out->flow == FLOW_NEXT || out->flow == FLOW_STOP)
        return FORM_PLAIN;
    /* AMD and Intel differ on a branch with an operand-size prefix. */
    if (raw->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        (raw->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE && !raw->raw.rex.W))
        return FORM_FIXED;
    if (!out->direct && out->flow == FLOW_JUMP)
        return FORM_PLAIN;
    if (!out->direct) {
        bool calls_rsp = raw->raw.modrm.mod == 3 && raw->raw.modrm.rm == 4 && !raw->raw.rex.B;
        return calls_rsp ? FORM_FIXED : FORM_INDIRECT_CALL;
    }
    if (out->flow != FLOW_BRANCH)
        return out->flow == FLOW_CALL ? FORM_CALL : FORM_JUMP;
    if (raw->mnemonic == ZYDIS_MNEMONIC_XBEGIN)
        return FORM_XBEGIN;
    return raw->opcode >= 0xe0 ? FORM_COUNTED : FORM_CONDITIONAL;
}

static void describe(const ZydisDecodedInstruction *raw, struct instruction *out)
{
    out->size = raw->length;
    out->flow = flow_of(raw);
    out->direct = raw->raw.imm[0].is_relative;
    out->landing = raw->mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    out->waits = raw->mnemonic == ZYDIS_MNEMONIC_SYSCALL;
    out->filler =
        raw->mnemonic == ZYDIS_MNEMONIC_INT3 ||
        (raw->mnemonic == ZYDIS_MNEMONIC_NOP && (raw->opcode == 0x90 || raw->opcode == 0x1f));
    out->encoding = (struct encoding){
        .form = form_of(raw, out),
        .opcode = raw->opcode,
        .modrm_offset = raw->raw.modrm.offset,
        .stack_relative =
            raw->attributes & ZYDIS_ATTRIB_HAS_SIB && raw->raw.sib.base == 4 && !raw->raw.rex.B,
        .displacement = (int32_t)raw->raw.disp.value,
    };
    if (out->direct) {
        out->target = instruction_end(out) + raw->raw.imm[0].value.u;
    } else if (raw->attributes & ZYDIS_ATTRIB_HAS_MODRM && raw->raw.modrm.mod == 0 &&
               raw->raw.modrm.rm == 5 && raw->raw.disp.size) {
        out->target = instruction_end(out) + (uint64_t)raw->raw.disp.value;
        out->encoding.rip_offset = raw->raw.disp.offset;
        if (raw->address_width != 64)
            out->encoding.form = FORM_FIXED;
    } else if (raw->raw.imm[0].size >= 32 &&
               (raw->mnemonic == ZYDIS_MNEMONIC_MOV || raw->mnemonic == ZYDIS_MNEMONIC_PUSH)) {
        out->target = raw->raw.imm[0].value.u;
    }
}

/* Intel APX adds registers and ways to push and pop. Zydis 4 reads some of it as Knights Corner's
 * instructions, and a later Zydis gives it operands that this file does not expect. */
static bool is_apx_or_knights_corner(const ZydisDecodedInstruction *raw, const uint8_t *bytes)
{
    enum { REX2 = 0xd5, EVEX = 0x62, EVEX_SIZE = 4 };
    for (size_t i = 0; i < raw->length && i <= raw->raw.prefix_count; i++) {
        if (bytes[i] == REX2)
            return true;
        if (bytes[i] == EVEX && i + EVEX_SIZE <= raw->length) {
            unsigned map = bytes[i + 1] & 7;
            bool has_high_base = bytes[i + 1] & 8, has_high_index = !(bytes[i + 2] & 4);
            return map == 4 || map == 7 || has_high_base || has_high_index;
        }
    }
    return raw->meta.isa_ext == ZYDIS_ISA_EXT_KNC || raw->meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
           raw->meta.isa_ext == ZYDIS_ISA_EXT_KNCV;
}

static bool decode(struct decoding *decoding, const struct code_segment *code, uint64_t file_vaddr,
                   struct instruction *out)
{
    *out =
        (struct instruction){.file_vaddr = file_vaddr, .bytes = segment_bytes(code, file_vaddr, 1)};
    ZydisDecoderInit(&decoding->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!out->bytes ||
        ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoding->decoder, &decoding->context,
                                                  out->bytes, segment_end(code) - file_vaddr,
                                                  &decoding->raw)) ||
        is_apx_or_knights_corner(&decoding->raw, out->bytes))
        return false;
    describe(&decoding->raw, out);
    return true;
}

bool arch_decode(const struct code_segment *code, uint64_t file_vaddr, struct instruction *out)
{
    struct decoding decoding;
    return decode(&decoding, code, file_vaddr, out);
}

static ZydisRegister whole(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

static struct stack_value relative_to(ZydisRegister base, int64_t offset)
{
    if (base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_RBP)
        return (struct stack_value){BASE_UNKNOWN, 0};
    return (struct stack_value){base == ZYDIS_REGISTER_RSP ? BASE_STACK : BASE_FRAME, offset};
}

static struct stack_value address_of(const ZydisDecodedOperand *operand)
{
    bool plain = operand->mem.index == ZYDIS_REGISTER_NONE;
    return relative_to(plain ? operand->mem.base : ZYDIS_REGISTER_NONE, operand->mem.disp.value);
}

/* What an instruction puts in the register that is its first operand. */
static struct stack_value result_of(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands)
{
    const ZydisDecodedOperand *source = &operands[1];
    bool adds = mnemonic == ZYDIS_MNEMONIC_ADD;
    if (mnemonic == ZYDIS_MNEMONIC_LEA)
        return address_of(source);
    if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return relative_to(source->reg.value, 0);
    if ((adds || mnemonic == ZYDIS_MNEMONIC_SUB) && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return relative_to(operands[0].reg.value,
                           adds ? source->imm.value.s : -source->imm.value.s);
    return (struct stack_value){BASE_UNKNOWN, 0};
}

static void note_operand(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operands,
                         const ZydisDecodedOperand *operand, struct effects *effects)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        if (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
            operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
            effects->access = address_of(operand);
            effects->access_size = operand->size / 8;
        }
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister name = whole(operand->reg.value);
        bool written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        if (name == ZYDIS_REGISTER_RSP && written)
            effects->stack = result_of(raw->mnemonic, operands);
        else if (name == ZYDIS_REGISTER_RBP && written)
            effects->frame = result_of(raw->mnemonic, operands);
    }
}

/* Corrects the operands' effects for instructions and idioms with a special meaning. */
static void note_idiom(const ZydisDecodedInstruction *raw, const ZydisDecodedOperand *operands,
                       struct effects *effects)
{
    switch (raw->mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        effects->stack = (struct stack_value){BASE_STACK, -raw->operand_width / 8};
        break;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        effects->stack = effects->access = (struct stack_value){BASE_STACK, 0};
        effects->stack.offset = effects->access_size = raw->operand_width / 8;
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        effects->stack = (struct stack_value){BASE_FRAME, 8};
        break;
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_RET:
        effects->stack.base = BASE_NONE;
        break;
    case ZYDIS_MNEMONIC_OR: /* of 0: a fence, or a probe of the stack */
        if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operands[1].imm.value.u)
            effects->access.base = BASE_NONE;
        break;
    default:
        break;
    }
    if (raw->meta.category == ZYDIS_CATEGORY_PREFETCH ||
        raw->meta.category == ZYDIS_CATEGORY_PREFETCHWT1)
        effects->access.base = BASE_NONE;
}

bool arch_decode_effects(const struct code_segment *code, uint64_t file_vaddr,
                         struct instruction *out, struct effects *effects)
{
    struct decoding decoding;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedInstruction *raw = &decoding.raw;
    *effects = (struct effects){0};
    if (!decode(&decoding, code, file_vaddr, out))
        return false;
    effects->slot = out->encoding.rip_offset ? out->target : 0;
    if (out->direct || raw->mnemonic == ZYDIS_MNEMONIC_NOP || !raw->operand_count)
        return true;
    if (ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoding.decoder, &decoding.context, raw, operands,
                                               raw->operand_count)))
        return false;
    for (size_t i = 0; i < raw->operand_count; i++)
        note_operand(raw, operands, &operands[i], effects);
    note_idiom(raw, operands, effects);
    return true;
}

/* The bit of a general register or of a part of it; 0 for any other operand. */
static uint32_t register_bit(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return 0;
    unsigned number = (unsigned)whole(operand->reg.value) - ZYDIS_REGISTER_RAX;
    return number < 16 ? 1U << number : 0;
}

static bool decode_operands(struct decoding *decoding, const struct code_segment *code,
                            uint64_t file_vaddr, ZydisDecodedOperand *operands)
{
    struct instruction instruction;
    const ZydisDecodedInstruction *raw = &decoding->raw;
    return decode(decoding, code, file_vaddr, &instruction) &&
           (!raw->operand_count ||
            ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoding->decoder, &decoding->context, raw,
                                                    operands, raw->operand_count)));
}

struct assignment arch_decode_assignment(const struct code_segment *code, uint64_t file_vaddr)
{
    struct decoding decoding;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    const ZydisDecodedInstruction *raw = &decoding.raw;
    if (!decode_operands(&decoding, code, file_vaddr, operands))
        return (struct assignment){.writes = UINT32_MAX};
    struct assignment assignment = {0};
    for (size_t i = 0; i < raw->operand_count; i++)
        if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            assignment.writes |= register_bit(&operands[i]);
    if (raw->operand_count_visible != 2 || !register_bit(&operands[0]) || operands[0].size < 32)
        return assignment;
    bool copies = raw->mnemonic == ZYDIS_MNEMONIC_MOV || raw->mnemonic == ZYDIS_MNEMONIC_MOVSXD;
    bool clears = raw->mnemonic == ZYDIS_MNEMONIC_XOR &&
                  register_bit(&operands[0]) == register_bit(&operands[1]);
    assignment.is_move = copies || clears || raw->mnemonic == ZYDIS_MNEMONIC_LEA;
    assignment.source = copies ? register_bit(&operands[1]) : 0;
    assignment.is_constant = clears || (copies && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE);
    assignment.constant = assignment.is_constant && copies ? operands[1].imm.value.u : 0;
    return assignment;
}

static uint8_t register_number(const ZydisDecodedOperand *operand)
{
    uint32_t bit = register_bit(operand);
    return bit ? (uint8_t)__builtin_ctz(bit) : TRANSFER_NO_REGISTER;
}

static struct transfer access_to(enum transfer_kind kind, const ZydisDecodedOperand *memory,
                                 uint8_t value)
{
    unsigned base = (unsigned)memory->mem.base - ZYDIS_REGISTER_RAX;
    if (memory->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return (struct transfer){0};
    base = base < 16 && !memory->mem.index ? base : TRANSFER_NO_REGISTER;
    return (struct transfer){kind, value, (uint8_t)base, (uint8_t)(memory->size / 8),
                             memory->mem.disp.value};
}

struct transfer arch_decode_transfer(const struct code_segment *code, uint64_t file_vaddr)
{
    struct decoding decoding;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    if (!decode_operands(&decoding, code, file_vaddr, operands))
        return (struct transfer){0};
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    uint8_t value = register_number(to);
    bool is_address = register_bit(to) && to->size == 64;
    switch (decoding.raw.mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
        return access_to(TRANSFER_LOAD, to, TRANSFER_NO_REGISTER);
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        if (is_address && register_bit(from) && from->size == 64)
            return (struct transfer){TRANSFER_ADD, value, register_number(from), 8, 0};
        return register_bit(to) ? access_to(TRANSFER_LOAD, from, value)
                                : access_to(TRANSFER_STORE, to, register_number(from));
    case ZYDIS_MNEMONIC_LEA:
        return is_address ? access_to(TRANSFER_ADD, from, value) : (struct transfer){0};
    case ZYDIS_MNEMONIC_ADD:
        return is_address && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                   ? (struct transfer){TRANSFER_ADD, value, value, 8, from->imm.value.s}
                   : (struct transfer){0};
    default:
        return (struct transfer){0};
    }
}

int arch_argument_in(unsigned number)
{
    number += ZYDIS_REGISTER_RAX;
    return number == ZYDIS_REGISTER_RDI ? 0 : number == ZYDIS_REGISTER_RSI ? 1 : -1;
}

uint64_t arch_fingerprint(const struct code_segment *code, const struct instruction *instruction)
{
    (void)code;
    return instruction->target;
}

bool arch_is_signal_return(const struct code_segment *code, uint64_t file_vaddr)
{
    /* mov $__NR_rt_sigreturn,%rax; syscall */
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    const uint8_t *bytes = segment_bytes(code, file_vaddr, sizeof sigreturn);
    return bytes && !memcmp(bytes, sigreturn, sizeof sigreturn);
}

uint8_t arch_find_scratch(const struct code_segment *code, struct code_span function)
{
    (void)code;
    (void)function;
    return 0; /* every register may be live, and 2 GiB is reach enough */
}
