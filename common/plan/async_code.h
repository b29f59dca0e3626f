/* async_code: what the machine code of an async function or a coroutine tells about it.
 *
 * A body begins by loading a small field through its argument, and branches on it to where it last
 * stopped. Following the argument through the first instructions gives that field's place, with no
 * debug information. */
#pragma once
#include "common/patch/async_role.h"
#include "common/plan/callees.h"
#include "common/select/body_name.h"

/* The role of a function whose symbol is of this kind. ASYNC_NONE for an ordinary closure. */
struct async_role async_code_of_body(const struct callees *callees, enum body_kind kind,
                                     struct code_span body);

struct async_role async_code_of_ramp(const struct callees *callees, struct code_span ramp);

/* Whether a Rust function does no more than make a future, and perhaps box it. An `async fn` and a
 * method under #[async_trait] are like that. One that spawns or runs an async block is not. */
bool async_code_only_builds(const struct callees *callees, struct code_span function);

/* Whether a ramp gives its coroutine's handle to anything but the frame and its own result. That is
 * what an awaiter does, so the ramp has begun the call. */
bool async_code_hands_frame_over(const struct callees *callees, struct code_span ramp);
