/* table: turns a module's .eh_frame into the rows and rules that a host walks its stacks by.
 *
 * The host sends the sections from its own memory. So no file is opened, and a deleted library or
 * the vDSO is no special case. libunwind lists the rows of each function, each with an opaque
 * register state. A module has few different states, and only a new one is worked out by rule_at.
 *
 * libunwind trusts its input, so this runs in a child process of the monitor. */
#include "common/unwind/rules.h"
#include "common/unwind/signing.h"
#include "preload/monitor/monitor.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    PLT_ENTRY_BYTES = 16,
    ROWS_MAX = 1 << 25,
    CPU_SECONDS_MAX = 60,
    NO_RULE = 0, /* the index of the rule that ends a stack */
};

/* A register state of libunwind's, and its rule by address modulo PLT_ENTRY_BYTES. */
struct state {
    const void *bytes;
    size_t size;
    bool varies;
    uint32_t rules[PLT_ENTRY_BYTES];
};

/* The process ends after one table, so nothing is freed. */
struct builder {
    struct unwind_sections sections;
    void *states;               /* a tsearch tree */
    struct message rows, rules; /* growing arrays */
    uint32_t row_count, rule_count;
    uint64_t function_end; /* the next function's start, which no row may pass */
};

static void *allocate(size_t size)
{
    void *bytes = calloc(1, size);
    if (!bytes)
        _exit(1);
    return bytes;
}

static uint32_t add_rule(struct builder *builder, struct unwind_rule rule)
{
    if (builder->rule_count && rule.registers[FRAME_IP].kind == REGISTER_UNDEFINED)
        return NO_RULE;
    message_put(&builder->rules, &rule, sizeof rule);
    return builder->rule_count++;
}

/* A row replaces any that start at or after it, which keeps the rows sorted whatever the input. */
static void add_row(struct builder *builder, uint64_t address, uint32_t rule)
{
    int64_t start = (int64_t)(address - builder->sections.header.address);
    if (start != (int32_t)start || builder->rows.failed)
        return;
    const struct unwind_row *rows = (const void *)builder->rows.bytes;
    while (builder->row_count && rows[builder->row_count - 1].start >= start)
        builder->row_count--;
    builder->rows.size = builder->row_count * sizeof *rows;
    if (builder->row_count && rows[builder->row_count - 1].rule == rule)
        return;
    message_put(&builder->rows, &(struct unwind_row){(int32_t)start, rule}, sizeof *rows);
    builder->rows.failed |= ++builder->row_count == ROWS_MAX;
}

static bool are_equal(const struct unwind_rule *a, const struct unwind_rule *b)
{
    return !memcmp(a, b, sizeof *a);
}

/* A rule that uses the instruction pointer is kept only if it repeats as a PLT's does. */
static void evaluate(struct builder *builder, struct state *state, uint64_t start, uint64_t end)
{
    bool uses_ip;
    struct unwind_rule rule = rule_at(&builder->sections, start, &uses_ip);
    uint32_t index = add_rule(builder, rule);
    for (uint64_t ip = start; ip < start + PLT_ENTRY_BYTES; ip++) {
        if (uses_ip && ip < end) {
            bool ignored;
            struct unwind_rule here = rule_at(&builder->sections, ip, &ignored), later = here;
            if (ip + PLT_ENTRY_BYTES < end)
                later = rule_at(&builder->sections, ip + PLT_ENTRY_BYTES, &ignored);
            if (!are_equal(&here, &later))
                here = (struct unwind_rule){0};
            if (!are_equal(&here, &rule))
                index = add_rule(builder, here);
            rule = here;
        }
        state->rules[ip % PLT_ENTRY_BYTES] = index;
        state->varies |= index != state->rules[start % PLT_ENTRY_BYTES];
    }
}

static int compare_states(const void *left, const void *right)
{
    const struct state *a = left, *b = right;
    return memcmp(a->bytes, b->bytes, a->size);
}

static int take_row(void *context, void *bytes, size_t size, unw_word_t start, unw_word_t end)
{
    struct builder *builder = context;
    end = MIN(end, builder->function_end);
    if (start >= end)
        return 0;
    struct state key = {.bytes = bytes, .size = size},
                 **known = tfind(&key, &builder->states, compare_states);
    struct state *state = known ? *known : allocate(sizeof *state);
    if (!known) {
        *state = (struct state){.bytes = memcpy(allocate(size), bytes, size), .size = size};
        evaluate(builder, state, start, end);
        tsearch(state, &builder->states, compare_states);
    }
    for (uint64_t ip = start; ip < (state->varies ? end : start + 1) && !builder->rows.failed; ip++)
        add_row(builder, ip, state->rules[ip % PLT_ENTRY_BYTES]);
    add_row(builder, end, NO_RULE);
    return 0;
}

static void add_functions(struct builder *builder)
{
    const struct eh_frame_hdr *header = builder->sections.header.bytes;
    uint64_t base = builder->sections.header.address;
    for (uint32_t i = 0; i < header->count; i++) {
        int32_t next = i + 1 < header->count ? header->entries[i + 1].code : INT32_MAX;
        builder->function_end = base + (uint64_t)next;
        struct machine machine;
        unw_cursor_t cursor;
        if (machine_start(&machine, &cursor, &builder->sections,
                          base + (uint64_t)header->entries[i].code, 0))
            unw_reg_states_iterate(&cursor, take_row, builder);
    }
}

static struct section get_section(struct message *request)
{
    struct section section = {.address = message_get_number(request)};
    section.size = message_get_number(request);
    section.bytes = message_get(request, section.size);
    return section;
}

void serve_unwind(const struct connection *connection, struct message *request,
                  struct message *reply)
{
    (void)connection;
    struct builder builder = {.rows = message_new(&message_libc, 0),
                              .rules = message_new(&message_libc, 0)};
    struct unwind_sections *sections = &builder.sections;
    sections->header = get_section(request);
    sections->frames = get_section(request);
    request->failed =
        request->failed || !eh_frame_hdr_is_usable(sections->header.bytes, sections->header.size);
    if (request->failed)
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_MAX, CPU_SECONDS_MAX});
    if (CPU_SIGNS_RETURN_ADDRESSES)
        signing_hide((void *)sections->frames.bytes, sections->frames.size,
                     sections->frames.address);
    sections->space = machine_address_space();
    add_rule(&builder, (struct unwind_rule){0});
    if (sections->space)
        add_functions(&builder);
    reply->failed |= !sections->space || builder.rows.failed || builder.rules.failed;
    message_put_number(reply, builder.row_count);
    message_put(reply, builder.rows.bytes, builder.rows.size);
    message_put_number(reply, builder.rule_count);
    message_put(reply, builder.rules.bytes, builder.rules.size);
    message_free(&builder.rows);
    message_free(&builder.rules);
}
