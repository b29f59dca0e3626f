/* strategy: finds a route for one function: a way to put a jump at its entry such that no other
 * reference leads into the overwritten bytes. */
#pragma once
#include "common/patch/space.h"

enum route_method {
    ROUTE_PLAIN,        /* a jump, over the first instructions or the padding after the last */
    ROUTE_LOOP,         /* the same, also relocating a loop that branches back into them */
    ROUTE_SHORT,        /* a short jump over fewer of them, to an island */
    ROUTE_DETOUR,       /* a jump, with each branch into the overwritten bytes redirected */
    ROUTE_SHORT_DETOUR, /* both of those */
    ROUTE_EVICT,        /* a short jump, to an island made by relocating other code */
    ROUTE_METHOD_COUNT
};

/* Tries one method for `function`, which is an image_extent. With `scratch`, jumps are far ones.
 * On success it fills in `route`, takes the space and returns NULL. Otherwise it says why not. */
const char *route_find(struct space *space, struct code_span function, enum route_method method,
                       uint8_t scratch, struct patch_route *route);

/* As route_find, with every method, for the system call instruction `call`. It prefers to relocate
 * the instructions before the call, so that a thread blocks in the kernel at the original
 * address. */
const char *route_find_system_call(struct space *space, struct code_span call,
                                   struct patch_route *route);

/* Adds to a near route a detour for the branch at `source`, which leads to the function's start.
 * After a failure the route must not be used. */
bool route_add_detour(struct space *space, struct code_span function, uint64_t source,
                      struct patch_route *route);

/* For PATCH_WAIT_BEFORE and PATCH_WAIT_AFTER. The system call does not move. */
const char *route_find_wait(struct space *space, struct code_span call, enum patch_wait wait,
                            enum route_method method, struct patch_route *route);
