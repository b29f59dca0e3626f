#include "analyzer/unwind/unwinder.h"

#include "analyzer/unwind/namer.h"
#include "analyzer/unwind/places.h"

_Static_assert((int)UNWIND_REGISTERS == FRAME_REGISTERS, "a sample has each register of a frame");

struct unwinder *unwinder_open(struct sample_set *set)
{
    struct unwinder *unwinder = memory_calloc(1, sizeof *unwinder);
    unwinder->set = unwinder->files.set = set;
    unwinder->namer = namer_open(&unwinder->files);
    return unwinder;
}

void unwinder_close(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    namer_close(unwinder->namer);
    for (struct code_file *file = unwinder->files.by_key; file; file = file->hh.next)
        places_free(file);
    code_files_free(&unwinder->files);
    free(unwinder->walk);
    free(unwinder);
}

void unwinder_name_locations(struct unwinder *unwinder, bool waits)
{
    namer_run(unwinder->namer, waits);
}

void unwinder_collect_names(struct unwinder *unwinder)
{
    namer_collect(unwinder->namer);
}

bool unwinder_was_late(struct unwinder *unwinder)
{
    bool was_late = unwinder->was_late;
    unwinder->was_late = false;
    return was_late;
}

void stack_sample_from_blocked(struct stack_sample *sample, uint64_t sp, uint64_t pc)
{
    sample->registers[FRAME_SP] = sp;
    sample->registers[FRAME_IP] = pc;
    sample->known_registers = 1U << FRAME_SP | 1U << FRAME_IP;
}
