#include "analyzer/unwind/places.h"

#include "common/patch/image.h"
#include "common/util/util.h"

static struct code_segment segment_at(const struct code_file *file, uint64_t file_vaddr)
{
    for (size_t i = 0; i < file->elf.segment_count; i++) {
        const Elf64_Phdr *segment = &file->elf.segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            file_vaddr - segment->p_vaddr < segment->p_filesz) {
            struct bytes bytes = elf_file_loaded(&file->elf, segment->p_vaddr);
            return (struct code_segment){segment->p_vaddr, bytes.size, bytes.data, true};
        }
    }
    return (struct code_segment){0};
}

static void open_tables(struct code_file *file)
{
    file->frames = frame_table_open(&file->elf, file->path, file->is_hwprof);
    const struct module module = {.file = file->elf};
    struct error ignored;
    if (go_is_in_file(&file->elf) && go_table_open(&file->go, &module, &ignored) < 0)
        file->go.function_count = 0;
}

static void find_call(struct place *place, const struct code_segment *code, uint64_t return_vaddr)
{
    enum { CALL_SIZE_MAX = 8 };
    for (uint64_t size = CPU_ALIGNMENT; size <= CALL_SIZE_MAX; size += CPU_ALIGNMENT) {
        struct instruction call;
        if (!arch_decode(code, return_vaddr - size, &call) || call.size != size ||
            call.flow != FLOW_CALL || (call.direct && !segment_bytes(code, call.target, 1)))
            continue;
        place->call = call.direct ? CALL_DIRECT : call.target ? CALL_BY_GOT : CALL_BY_POINTER;
        place->call_target = call.target;
        if (call.direct)
            return;
    }
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

/* The flags for these came with Go 1.17. The scheduler runs after mcall, and for no goroutine. */
static enum place_kind go_kind(const struct go_function *function)
{
    static const char *const starts[] = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go",
                                         "runtime.mcall",  "runtime.clone",  "runtime.morestack"};
    static const char *const switches[] = {"runtime.systemstack", "runtime.asmcgocall",
                                           "runtime.nanotime1",   "runtime.walltime",
                                           "runtime.walltime1",   "time.now"};
    if (is_among(function->name, starts, COUNT_OF(starts)))
        return PLACE_THREAD_START;
    if (function->flags & GO_FUNCTION_WRITES_SP ||
        is_among(function->name, switches, COUNT_OF(switches)))
        return PLACE_STACK_SWITCH;
    return PLACE_DESCRIBED;
}

/* The frame's size is taken at the return address itself: preemption makes up calls anywhere. */
static bool describe_go(struct place *place, const struct code_file *file, uint64_t file_vaddr,
                        uint64_t within)
{
    struct go_function function;
    if (!file->go.function_count || !go_function_at(&file->go, within, &function) ||
        function.flags & GO_FUNCTION_NOT_GO)
        return false;
    int32_t frame_size = go_frame_size(&file->go, &function, file_vaddr);
    if (frame_size < 0)
        frame_size = go_frame_size(&file->go, &function, within);
    place->is_go = true;
    place->function = (struct code_span){function.file_vaddr, function.size};
    place->kind = frame_size < 0 ? PLACE_UNDESCRIBED : go_kind(&function);
    place->rule = cpu_go_rule(frame_size < 0 ? 0 : frame_size);
    return true;
}

/* Where the C library has no table for them: the first instructions of a program or of the loader,
 * and the end of clone, which exits as soon as the thread's function returns. */
static bool is_thread_start(const struct code_file *file, const struct code_segment *code,
                            const struct place *place, uint64_t file_vaddr)
{
    enum { START_BYTES = 64, INSTRUCTIONS_TO_EXIT = 5 };
    uint64_t entry = file->elf.header->e_entry;
    struct instruction instruction;
    if (entry && file_vaddr - entry <= START_BYTES)
        return true;
    for (int i = 0; place->call == CALL_BY_POINTER && i < INSTRUCTIONS_TO_EXIT; i++) {
        if (!arch_decode(code, file_vaddr, &instruction) || instruction.flow != FLOW_NEXT)
            return false;
        if (instruction.waits)
            return true;
        file_vaddr = instruction_end(&instruction);
    }
    return false;
}

/* makecontext and its kind have a fiber's function return to the first byte of another one. */
static bool is_fiber_start(struct code_file *file, const struct place *place, uint64_t file_vaddr)
{
    struct unwind_rule rule;
    struct code_span function;
    return place->call == CALL_NONE &&
           frame_table_find(file->frames, file_vaddr, &rule, &function) &&
           function.file_vaddr == file_vaddr;
}

/* Fills in the rest of the place, and returns its kind. */
static enum place_kind describe(struct place *place, struct code_file *file, uint64_t file_vaddr,
                                bool is_interrupted)
{
    uint64_t within = file_vaddr - !is_interrupted;
    struct code_segment code = segment_at(file, within);
    if (!code.size)
        return PLACE_UNDESCRIBED;
    if (!file->frames)
        open_tables(file);
    if (!is_interrupted)
        find_call(place, &code, file_vaddr);
    if (arch_is_signal_return(&code, file_vaddr)) {
        place->rule = cpu_signal_rule;
        return PLACE_DESCRIBED;
    }
    if (is_interrupted && file_vaddr == file->elf.header->e_entry)
        return PLACE_THREAD_START;
    if (describe_go(place, file, file_vaddr, within))
        return place->kind;
    if (!is_interrupted && is_fiber_start(file, place, file_vaddr))
        return PLACE_THREAD_START;
    bool has_rule = frame_table_find(file->frames, within, &place->rule, &place->function) &&
                    !place->rule.is_missing;
    if (has_rule && place->rule.registers[FRAME_IP].kind != REGISTER_UNDEFINED)
        return PLACE_DESCRIBED;
    if (file->is_hwprof) /* it starts no thread; its stub for system calls only hides its caller */
        return PLACE_UNDESCRIBED;
    if (has_rule || is_thread_start(file, &code, place, file_vaddr))
        return PLACE_THREAD_START;
    return cpu_rule_from_code(&code, file_vaddr, !is_interrupted, &place->rule) ? PLACE_INFERRED
                                                                                : PLACE_UNDESCRIBED;
}

struct place *places_find(struct code_file *file, uint64_t file_vaddr, bool is_interrupted)
{
    uint64_t key = file_vaddr << 1 | is_interrupted;
    struct place *place;
    HASH_FIND(hh, file->places, &key, sizeof key, place);
    if (likely(place))
        return place;
    place = memory_calloc(1, sizeof *place);
    *place = (struct place){.key = key, .kind = PLACE_UNDESCRIBED, .location = SAMPLE_NONE};
    HASH_ADD(hh, file->places, key, sizeof key, place);
    place->kind = describe(place, file, file_vaddr, is_interrupted);
    return place;
}

struct frame_depth place_frame_depth(const struct code_file *file, struct place *place)
{
    if (!place->has_depth && place->function.size) {
        struct code_segment code = segment_at(file, place->function.file_vaddr);
        place->depth = cpu_frame_depth(&code, place->function);
    }
    place->has_depth = true;
    return place->depth;
}

/* Whether the function at `start` may end by a jump that leads to `goal`. Any jump through a
 * pointer may, and only such a jump leads to another file, whose goal is empty. */
static bool may_jump_to(const struct code_file *file, uint64_t start, struct code_span goal,
                        int jumps_left)
{
    enum { BYTES_MAX = 1 << 14, STUB_BYTES = 24 };
    if (span_holds(goal, start))
        return true;
    struct code_segment code = segment_at(file, start);
    struct unwind_rule rule;
    struct code_span function = {start, STUB_BYTES};
    struct go_function go;
    if (file->go.function_count && go_function_at(&file->go, start, &go))
        function = (struct code_span){go.file_vaddr, go.size};
    else
        frame_table_find(file->frames, start, &rule, &function);
    struct instruction jump;
    for (uint64_t at = start;
         span_holds(function, at) && at - start < BYTES_MAX && arch_decode(&code, at, &jump);
         at = instruction_end(&jump)) {
        if (jump.flow != FLOW_JUMP && jump.flow != FLOW_BRANCH)
            continue;
        if (!jump.direct || span_holds(goal, jump.target) ||
            (jumps_left && !span_holds(function, jump.target) &&
             may_jump_to(file, jump.target, goal, jumps_left - 1)))
            return true;
    }
    return false;
}

bool place_may_call(const struct code_file *caller_file, struct place *caller,
                    const struct code_file *callee_file, const struct place *callee)
{
    enum { JUMPS_MAX = 2 };
    if (caller->call != CALL_DIRECT)
        return caller->call != CALL_NONE;
    bool is_near = caller_file == callee_file;
    if (is_near && !callee->function.size)
        return true;
    struct code_span goal = is_near ? callee->function : (struct code_span){0};
    uint64_t identity = is_near ? goal.file_vaddr : UINT64_MAX;
    if (caller->known_callee != identity &&
        !may_jump_to(caller_file, caller->call_target, goal, JUMPS_MAX))
        return false;
    caller->known_callee = identity;
    return true;
}

void places_forget(struct code_file *file)
{
    struct place *place = file->places;
    HASH_CLEAR(hh, file->places);
    while (place) {
        struct place *next = place->hh.next;
        free(place);
        place = next;
    }
}

void places_free(struct code_file *file)
{
    places_forget(file);
    frame_table_close(file->frames);
    go_table_close(&file->go);
}
