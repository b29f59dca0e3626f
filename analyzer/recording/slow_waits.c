#include "analyzer/recording/slow_waits.h"

#include "analyzer/recording/adder.h"
#include "analyzer/recording/packer.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/text.h"

#include <string.h>
#include <sys/param.h>

static struct snapshot_wait read_wait(struct arena *arena, const struct hwp_wait *copy)
{
    char *file =
        memcpy(arena_alloc(arena, sizeof copy->file + 1, 1), copy->file, sizeof copy->file);
    struct snapshot_wait wait = {.kind = copy->kind,
                                 .flags = copy->flags,
                                 .node = copy->node,
                                 .system_call = copy->system_call,
                                 .ticks = MIN(copy->ticks, AMOUNT_MAX),
                                 .count = copy->count,
                                 .lock = copy->lock,
                                 .file = text_utf8_in(arena, file),
                                 .depth = MIN(copy->depth, HWP_WAIT_DEPTH)};
    memcpy(wait.stack, copy->stack, sizeof wait.stack);
    return wait;
}

void slow_waits_read(struct reader *reader, hwp_ref ref, struct snapshot_call *call)
{
    struct arena *arena = &reader->snapshot->arena;
    const struct hwp_wait *file = mapping_take(&reader->mapping, ref, HWP_SLOW_WAITS * sizeof *file,
                                               "the waits of a slow call");
    if (!file)
        return;
    call->waits = arena_alloc(arena, HWP_SLOW_WAITS, sizeof *call->waits);
    for (size_t i = 0; i < HWP_SLOW_WAITS; i++) {
        struct hwp_wait copy;
        reader_copy_words(&copy, &file[i], sizeof copy);
        if (copy.ticks && copy.kind < HWP_WAIT_KINDS)
            call->waits[call->wait_count++] = read_wait(arena, &copy);
    }
}

static void pack_wait(struct packer *packer, void *element, size_t index)
{
    (void)index;
    struct snapshot_wait *wait = element;
    PACK_NUMBER(packer, wait->kind);
    PACK_NUMBER(packer, wait->flags);
    packer_optional_index(packer, &wait->node, packer->thread->node_count);
    wait->system_call = (int32_t)(packer_number(packer, (uint32_t)wait->system_call + 1U) - 1);
    packer_figure(packer, &wait->ticks);
    packer_figure(packer, &wait->count);
    PACK_NUMBER(packer, wait->lock);
    packer_text(packer, &wait->file);
    PACK_NUMBER(packer, wait->depth);
    if (!packer_require(packer, wait->kind < HWP_WAIT_KINDS && wait->depth <= HWP_WAIT_DEPTH))
        return;
    for (size_t i = 0; i < wait->depth; i++)
        PACK_NUMBER(packer, wait->stack[i]);
}

void slow_waits_pack(struct packer *packer, struct snapshot_call *call)
{
    PACK_OBJECTS(packer, call->waits, call->wait_count, pack_wait);
}

void slow_waits_add(struct adder *adder, const uint32_t *nodes, struct snapshot_call *call)
{
    struct arena *arena = &adder->sum->arena;
    const struct snapshot_wait *from = call->waits;
    call->waits = call->wait_count ? arena_alloc(arena, call->wait_count, sizeof *from) : NULL;
    for (size_t i = 0; i < call->wait_count; i++) {
        struct snapshot_wait *wait = &call->waits[i];
        *wait = from[i];
        wait->node = wait->node == SNAPSHOT_NONE ? SNAPSHOT_NONE : nodes[wait->node];
        wait->ticks = amount_scaled(wait->ticks, adder->to_our_ticks);
        wait->lock = adder_address(adder, wait->lock, call->end_ticks);
        wait->file = arena_strdup(arena, wait->file);
        for (size_t f = 0; f < wait->depth; f++)
            wait->stack[f] = adder_address(adder, wait->stack[f], call->end_ticks);
    }
}
