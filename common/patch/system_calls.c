#include "common/patch/system_calls.h"

#include "common/patch/image.h"
#include "common/patch/reach.h"
#include "common/patch/sweep.h"
#include "common/util/push.h"
#include "common/util/util.h"

#include <sys/param.h>
#include <sys/syscall.h>

enum {
    NEIGHBOURHOOD = 16 << 10, /* stands for a function whose bounds are not known */
    SETUP_INSTRUCTIONS = 12,
    SETUP_REGISTERS_MIN = 3,
    SETUP_CONSTANT_MAX = 1 << 26,
};

/* What the instructions before a system call put in its registers. */
struct setup {
    uint64_t number;
    uint64_t number_set_at; /* the instruction that has `number` as a constant, or 0 */
    uint32_t assigned;      /* the call's registers that are set as a compiler would set them */
    uint32_t holder;        /* the register that has the number before them all, as a mask; or 0 */
};

static struct setup read_setup(const struct code_segment *code, const struct lead_in *lead_in)
{
    struct setup setup = {0};
    uint32_t holder = 1U << CPU_SYSTEM_CALL_NUMBER; /* of the number; 0 once that is settled */
    for (size_t back = 1; back <= lead_in->count; back++) {
        uint64_t at = lead_in->instructions[lead_in->count - back].file_vaddr;
        struct assignment assignment = arch_decode_assignment(code, at);
        if (back <= SETUP_INSTRUCTIONS && assignment.is_move &&
            (uint32_t)assignment.constant < SETUP_CONSTANT_MAX)
            setup.assigned |= assignment.writes & CPU_SYSTEM_CALL_REGISTERS;
        if (!(assignment.writes & holder))
            continue;
        holder = assignment.source;
        if (assignment.is_constant) {
            setup.number = assignment.constant;
            setup.number_set_at = at;
        }
    }
    setup.holder = holder;
    return setup;
}

struct branch_search {
    struct scan scan; /* first, so that its callbacks find the rest */
    struct sweep sweep;
    bool found;
};

static void check_branch(struct scan *scan, uint64_t position, uint64_t target)
{
    struct branch_search *search = (struct branch_search *)scan;
    search->found =
        search->found || !sweep_to(&search->sweep, position) || search->sweep.last.target == target;
}

static struct code_segment part_of(const struct code_segment *code, uint64_t middle, uint64_t reach)
{
    uint64_t low = middle - MIN(middle - code->file_vaddr, reach);
    uint64_t high = MIN(middle + reach, segment_end(code));
    return (struct code_segment){low, high - low, segment_bytes(code, low, 1), true};
}

/* Whether nearby code leads to an instruction after `from`, up to the one at `to`. */
static bool is_entered(const struct code_image *image, const struct code_segment *code,
                       uint64_t from, uint64_t to)
{
    struct branch_search search = {
        .scan = {.low = from + 1, .size = to - from, .suspect = check_branch},
        .sweep = {.image = image, .code = code}};
    struct code_span function = image_function_before(image, code, to);
    struct code_segment near = part_of(code, to, LEAD_IN_MAX + CPU_SHORT_REACH + CPU_JUMP_SIZE);
    struct code_segment far = part_of(
        code, to, span_holds(function, to) ? MIN(function.size, code->size) : NEIGHBOURHOOD);
    arch_scan_short(&near, &search.scan);
    arch_scan(&far, false, &search.scan);
    return search.found;
}

size_t system_calls_wanted(const struct code_image *image, const uint32_t **numbers)
{
    enum { OF_SANDBOXES = 2 };
    static const uint32_t all[] = {SYS_prctl,    SYS_seccomp, SYS_exit_group, SYS_execve,
                                   SYS_execveat, SYS_clone,   SYS_clone3};
    *numbers = all;
    return image->follows_go ? COUNT_OF(all) : OF_SANDBOXES;
}

static bool is_of_sandbox(uint32_t number)
{
    return number == SYS_prctl || number == SYS_seccomp;
}

/* Where clone is a constant, it starts a thread. */
static bool is_wanted_of_go(uint32_t number)
{
    return is_of_sandbox(number) || number == SYS_exit_group || number == SYS_execve ||
           number == SYS_execveat;
}

/* Assembly keeps tables among its code, and a patch must not change those. Two bytes of a table can
 * look like a system call by chance. Four bytes hardly can, nor can the moves that set up a
 * call. */
static bool is_code(const struct code_image *image, const struct code_segment *code,
                    uint64_t file_vaddr, const struct lead_in *lead_in, struct setup setup)
{
    if (CPU_SYSTEM_CALL_SIZE >= 4 || __builtin_popcount(setup.assigned) >= SETUP_REGISTERS_MIN)
        return true;
    struct code_span function = image_function_before(image, code, file_vaddr);
    if (span_holds(function, file_vaddr))
        return setup.assigned >> CPU_SYSTEM_CALL_NUMBER & 1 || reach_is_code(image, file_vaddr);
    /* A function in assembly may have no size. */
    return function.file_vaddr ==
           (lead_in->count ? lead_in->instructions[0].file_vaddr : file_vaddr);
}

/* That function tests a flag, takes the number from its second argument, and returns. */
static bool is_cancellable(const struct code_segment *code, uint64_t file_vaddr,
                           const struct lead_in *lead_in, struct setup setup)
{
    struct instruction next;
    size_t branches = 0;
    for (size_t i = 0; i < lead_in->count; i++)
        branches += lead_in->instructions[i].flow == FLOW_BRANCH;
    return setup.holder == 1U << CPU_SECOND_ARGUMENT && branches == 1 &&
           arch_decode(code, file_vaddr + CPU_SYSTEM_CALL_SIZE, &next) && next.flow == FLOW_STOP;
}

bool system_calls_may_be(const struct code_image *image, const struct code_segment *code,
                         uint64_t file_vaddr, bool (*is_wanted)(uint32_t number),
                         struct code_span *cancellable)
{
    struct lead_in lead_in;
    *cancellable = (struct code_span){0};
    if (!sweep_lead_in(image, code, file_vaddr, &lead_in))
        return false;
    struct setup setup = read_setup(code, &lead_in);
    /* The number of read is 0 on x86-64, which a table may well seem to set. */
    bool is_wanted_constant = setup.number_set_at && is_wanted((uint32_t)setup.number);
    if (is_wanted_constant && setup.number)
        return true;
    if (setup.number_set_at && !is_wanted_constant &&
        !is_entered(image, code, setup.number_set_at, file_vaddr))
        return false;
    if (is_cancellable(code, file_vaddr, &lead_in, setup)) {
        uint64_t start = lead_in.instructions[0].file_vaddr;
        *cancellable = (struct code_span){start, file_vaddr - start};
    }
    return is_code(image, code, file_vaddr, &lead_in, setup);
}

uint32_t system_calls_number_from(const struct code_image *image, uint64_t start,
                                  uint64_t file_vaddr)
{
    const struct code_segment *code = image_code(image, file_vaddr);
    struct lead_in lead_in;
    if (!code || !sweep_lead_in(image, code, file_vaddr, &lead_in) || !lead_in.count ||
        lead_in.instructions[0].file_vaddr > start)
        return 0;
    for (size_t i = 0; i < lead_in.count; i++)
        if (lead_in.instructions[i].file_vaddr >= start &&
            lead_in.instructions[i].flow == FLOW_BRANCH)
            return 0;
    struct setup setup = read_setup(code, &lead_in);
    return setup.number_set_at >= start && !is_entered(image, code, setup.number_set_at, file_vaddr)
               ? (uint32_t)setup.number
               : 0;
}

static bool may_be_wanted(const struct code_image *image, const struct code_segment *code,
                          uint64_t file_vaddr)
{
    struct code_span ignored;
    return system_calls_may_be(image, code, file_vaddr,
                               image->follows_go ? is_wanted_of_go : is_of_sandbox, &ignored);
}

static bool is_searched(const struct code_segment *segment)
{
    return segment->executable && segment_is_sound(segment);
}

bool system_calls_may_exist(const struct code_image *image)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct code_segment *code = &image->segments[i];
        if (is_searched(code) && arch_find_system_call(code, code->file_vaddr) < segment_end(code))
            return true;
    }
    return false;
}

int system_calls_find(const struct code_image *image, struct code_span **calls, size_t *count)
{
    *calls = NULL;
    *count = 0;
    for (size_t i = 0; i < image->segment_count; i++) {
        const struct code_segment *code = &image->segments[i];
        if (!is_searched(code))
            continue;
        for (uint64_t at = code->file_vaddr;
             (at = arch_find_system_call(code, at)) < segment_end(code); at += CPU_SYSTEM_CALL_SIZE)
            if (may_be_wanted(image, code, at) &&
                TRY_PUSH(*calls, *count, (struct code_span){at, CPU_SYSTEM_CALL_SIZE}) < 0)
                return -ENOMEM;
    }
    return 0;
}
