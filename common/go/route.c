/* The moved code starts as the least that must move, and only grows. A door that has no room gets
 * it in the first of these ways that works, since the later ones may add jumps to a loop:
 * 1. straight code before or after it moves too;
 * 2. it becomes a short jump to an island, in padding or in code that has moved or is evicted;
 * 3. the branches that lead to it, or to what is in its way, move too. */
#include "common/go/route.h"

#include "common/util/util.h"

#include <sys/param.h>

/* A leaf up to this size is copied whole, which costs one jump a call and adds none to its loops.
 */
enum { LEAF_BYTES_MAX = 2048 };

static void move(struct go_body *body, uint32_t index)
{
    struct go_step *step = &body->steps[index];
    if (!step->is_moved && step->target != GO_NO_TARGET)
        body->steps[step->target].sources--;
    step->is_moved = true;
}

static void move_nothing(struct go_body *body)
{
    for (struct go_step *step = body->steps; step < END_OF(body->steps, body->count); step++) {
        if (step->is_moved && step->target != GO_NO_TARGET)
            body->steps[step->target].sources++;
        step->is_moved = step->needs_long_door = false;
        step->island = 0;
    }
}

static bool is_jumped_to(const struct go_step *step)
{
    return step->is_pinned || step->sources;
}

static bool is_fallen_into(const struct go_body *body, uint32_t index)
{
    return index && body->steps[index - 1].continues && !body->steps[index - 1].is_moved;
}

static bool is_door(const struct go_body *body, uint32_t index)
{
    const struct go_step *step = &body->steps[index];
    return step->is_moved && (is_jumped_to(step) || is_fallen_into(body, index));
}

static uint32_t offset_of(const struct go_body *body, uint32_t index)
{
    return index < body->count ? body->steps[index].offset : body->padded_size;
}

/* The first step after a door that its jump must not cover, if that is near enough to matter. */
static uint32_t obstacle_after(const struct go_body *body, uint32_t door)
{
    uint32_t index = door + 1;
    while (index < body->count && body->steps[index].is_moved && !is_door(body, index) &&
           offset_of(body, index) - offset_of(body, door) < CPU_JUMP_SIZE)
        index++;
    return index;
}

static uint32_t room_of(const struct go_body *body, uint32_t door)
{
    return offset_of(body, obstacle_after(body, door)) - offset_of(body, door);
}

uint8_t go_route_door_size(const struct go_body *body, uint32_t index)
{
    if (!is_door(body, index))
        return 0;
    return room_of(body, index) >= CPU_JUMP_SIZE ? CPU_JUMP_SIZE : CPU_SHORT_JUMP_SIZE;
}

static bool is_cramped(const struct go_body *body, uint32_t index)
{
    return is_door(body, index) && room_of(body, index) < CPU_JUMP_SIZE;
}

static bool move_straight_neighbour(struct go_body *body, uint32_t door)
{
    const struct go_step *step = &body->steps[door];
    uint32_t next = obstacle_after(body, door);
    if (!is_jumped_to(step) && step[-1].is_movable && step[-1].instruction.flow == FLOW_NEXT)
        move(body, door - 1);
    else if (next < body->count && body->steps[next].is_movable && !body->steps[next].is_moved &&
             !is_jumped_to(&body->steps[next]))
        move(body, next);
    else
        return false;
    return true;
}

/* Moves a step and all that leads to it, so that it needs no door. */
static bool absorb(struct go_body *body, uint32_t index)
{
    if (index == body->count || body->steps[index].is_pinned || !body->steps[index].is_movable ||
        (is_fallen_into(body, index) && !body->steps[index - 1].is_movable))
        return false;
    for (uint32_t i = 0; body->steps[index].sources && i < body->count; i++)
        if (body->steps[i].target == index && !body->steps[i].is_movable)
            return false;
    for (uint32_t i = 0; body->steps[index].sources; i++)
        if (body->steps[i].target == index)
            move(body, i);
    if (is_fallen_into(body, index))
        move(body, index - 1);
    move(body, index);
    return true;
}

/* Afterwards each door has room for a jump, or at least for a short one. */
static bool make_room(struct go_body *body)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t i = 0; i < body->count; i++) {
            if (!is_cramped(body, i))
                continue;
            if (!move_straight_neighbour(body, i)) {
                if (room_of(body, i) + 1 > CPU_SHORT_JUMP_SIZE && !body->steps[i].needs_long_door)
                    continue;
                if (!absorb(body, i) && !absorb(body, obstacle_after(body, i)))
                    return false;
            }
            changed = true;
        }
    }
    return true;
}

/* Offsets at which an island may start. */
struct reach {
    uint32_t low, high;
    uint32_t first_step; /* the last that starts well before them */
};

static struct reach reach_of(const struct go_body *body, uint32_t door)
{
    uint32_t after = offset_of(body, door) + CPU_SHORT_JUMP_SIZE, first = door;
    uint32_t low = after > CPU_SHORT_REACH ? after - CPU_SHORT_REACH : 0;
    while (first && offset_of(body, first) + CPU_JUMP_SIZE > low)
        first--;
    return (struct reach){low, after + CPU_SHORT_REACH - 1, first};
}

/* The islands of earlier doors ascend, so `taken_end` is all that needs to be known of them. */
static uint32_t find_island(const struct go_body *body, struct reach reach, uint32_t taken_end)
{
    uint32_t start = MAX(reach.low, taken_end);
    for (uint32_t i = reach.first_step; i <= body->count && start <= reach.high; i++) {
        uint32_t offset = i < body->count ? offset_of(body, i) : body->code_size;
        if (start + CPU_JUMP_SIZE <= offset)
            return start;
        if (i == body->count)
            return start + CPU_JUMP_SIZE <= body->padded_size ? start : 0;
        if (!body->steps[i].is_moved)
            start = MAX(start, offset + body->steps[i].instruction.size);
        else if (is_door(body, i))
            start = MAX(start, offset + go_route_door_size(body, i));
    }
    return 0;
}

/* Where the shortest run of code from `first` ends that would leave room for an island; or 0. */
static uint32_t end_of_eviction(const struct go_body *body, uint32_t first, struct reach reach)
{
    /* Code that continues what has moved shares its door. */
    uint32_t door = first;
    while (door > reach.first_step && !is_jumped_to(&body->steps[door]) &&
           body->steps[door - 1].is_moved)
        door--;
    uint32_t island = MAX(reach.low, offset_of(body, door) + CPU_JUMP_SIZE);
    for (uint32_t i = first; i < body->count && island <= reach.high; i++) {
        const struct go_step *step = &body->steps[i];
        if (step->is_moved || !step->is_movable || (i > first && is_jumped_to(step)))
            break;
        if (offset_of(body, i + 1) >= island + CPU_JUMP_SIZE)
            return i + 1;
    }
    return 0;
}

/* Code that runs straight into a call or an exit is in no tight loop. */
static bool is_cheap_to_evict(const struct go_body *body, uint32_t first, uint32_t end)
{
    if (!is_jumped_to(&body->steps[first]) && !is_fallen_into(body, first))
        return true;
    uint32_t last = end - 1;
    while (last + 1 < body->count && body->steps[last].instruction.flow == FLOW_NEXT)
        last++;
    return body->steps[last].instruction.flow == FLOW_CALL || body->steps[last].is_exit;
}

static bool evict(struct go_body *body, struct reach reach)
{
    for (int only_cheap = 1; only_cheap >= 0; only_cheap--)
        for (uint32_t i = reach.first_step; i < body->count && offset_of(body, i) <= reach.high;
             i++) {
            uint32_t end = end_of_eviction(body, i, reach);
            if (!end || (only_cheap && !is_cheap_to_evict(body, i, end)))
                continue;
            while (i < end)
                move(body, i++);
            return true;
        }
    return false;
}

/* False if it has changed the route instead, which must then be checked again. */
static bool place_islands(struct go_body *body)
{
    uint32_t taken_end = 0;
    for (uint32_t i = 0; i < body->count; i++) {
        if (!is_cramped(body, i))
            continue;
        struct reach reach = reach_of(body, i);
        if (!(body->steps[i].island = find_island(body, reach, taken_end))) {
            reach.low = MAX(reach.low, taken_end);
            body->steps[i].needs_long_door = !evict(body, reach);
            return false;
        }
        taken_end = body->steps[i].island + CPU_JUMP_SIZE;
    }
    return true;
}

/* Without a stack check, a branch to the entry is a loop, which must not pass the entry's points.
 */
static bool must_move(const struct go_body *body, uint32_t index, bool with_exits)
{
    const struct go_step *step = &body->steps[index];
    return !index || index < body->check_count || (with_exits && step->is_exit) ||
           (!body->check_count && !step->target);
}

bool go_route_find(struct go_body *body, bool with_exits)
{
    /* Each round takes time in proportion to the function, and a damaged one could need many. */
    enum { ROUNDS_MAX = 1000 };
    move_nothing(body);
    bool moves_all = body->is_leaf && body->code_size <= LEAF_BYTES_MAX;
    for (uint32_t i = 0; i < body->count; i++) {
        if (!moves_all && !must_move(body, i, with_exits))
            continue;
        if (!body->steps[i].is_movable)
            return false;
        move(body, i);
    }
    for (unsigned round = 0; round < ROUNDS_MAX && make_room(body); round++)
        if (place_islands(body))
            return true;
    return false;
}
