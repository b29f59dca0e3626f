/* sampled_frames: turns the locations of sample sets into modules, functions and frames, with one
 * entry for what several sets have in common. The sets must outlive the result. */
#pragma once
#include "analyzer/profile/samples.h"

/* The caller sets the first three members. */
struct frame_builder {
    struct samples *samples; /* gets `modules`, `functions` and `frames` */
    struct arena *arena;     /* for those */
    struct arena *scratch;   /* needed until frame_builder_finish */
    struct known *modules, *functions, *frames;
};

/* The innermost frame at a location. One that has no names is named by its address. */
const struct sampled_frame *frame_builder_at(struct frame_builder *builder,
                                             const struct sample_set *set, uint32_t index);

/* Makes *frame, unless that is set, as a frame in no module such as "[unknown]". Returns it. */
const struct sampled_frame *frame_builder_placeholder(struct frame_builder *builder,
                                                      const struct sampled_frame **frame,
                                                      const char *name);

void frame_builder_finish(struct frame_builder *builder);
