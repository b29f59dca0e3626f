#include "analyzer/sample/frame_chain.h"

#include "common/util/util.h"

/* The thread stands still for each read. */
enum { WINDOW_BYTES = 4096, MOST_READS = 8 };

struct frame_record {
    uint64_t caller, return_address;
};

struct window {
    uint64_t start;
    size_t size;
    const uint64_t *words;
};

static bool holds_record(const struct window *window, uint64_t address)
{
    return window->size >= sizeof(struct frame_record) &&
           address - window->start <= window->size - sizeof(struct frame_record);
}

void frame_chain_read(struct traced_sample *sample, pid_t tid)
{
    uint64_t words[WINDOW_BYTES / sizeof(uint64_t)];
    struct window window = {registers_sp(&sample->registers), sample->stack_size, sample->stack};
    uint64_t address = registers_frame_pointer(&sample->registers);
    sample->chain[0] = registers_pc(&sample->registers);
    sample->chain_depth = 1;
    for (int reads = 0; address && address % sizeof *words == 0 &&
                        sample->chain_depth < COUNT_OF(sample->chain);) {
        if (!holds_record(&window, address) && reads++ < MOST_READS)
            window = (struct window){address, task_read_memory(tid, address, words, sizeof words),
                                     words};
        if (!holds_record(&window, address))
            return;
        const struct frame_record *record =
            (const void *)&window.words[(address - window.start) / sizeof *words];
        sample->chain[sample->chain_depth++] = record->return_address;
        address = record->caller;
    }
}
