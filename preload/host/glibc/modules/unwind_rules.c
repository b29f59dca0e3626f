#include "preload/host/glibc/modules/unwind_rules.h"

#include "preload/collect/stacks.h"
#include "preload/host/glibc/monitor/connection.h"
#include "preload/host/glibc/own_image.h"
#include "preload/host/glibc/process.h"
#include "preload/os/memory.h"
#include "preload/os/safe_read.h"
#include "preload/recording/notes.h"
#include "preload/session/session.h"
#include "preload/unwind/rule_cache.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

static const struct rule_table no_rows;

bool unwind_rules_are_wanted(void)
{
    return current_recording()->settings.stacks_one_in || current_recording()->settings.heap ||
           current_events()->waits;
}

int unwind_rules_start(struct error *err)
{
    static bool has_started;
    if (has_started)
        return 0;
    safe_read_start(getauxval(AT_RANDOM)); /* bytes that the kernel left above the first frame */
    if (!stacks_start(&session_current()->probe, own_image()))
        return error_set(err, -ENOMEM, "out of memory");
    has_started = true;
    return 0;
}

/* From `address` to the end of the file's bytes in its segment. Empty if it is not readable. */
static struct code_range rest_of_segment(const struct loaded *loaded, uintptr_t address)
{
    for (size_t i = 0; i < loaded->header_count; i++) {
        const Elf64_Phdr *segment = &loaded->headers[i];
        uintptr_t offset = address - loaded->load_bias - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && offset < segment->p_filesz)
            return (struct code_range){address, segment->p_filesz - offset};
    }
    return (struct code_range){0};
}

void unwind_rules_note(struct module *module, const struct loaded *loaded)
{
    struct code_range header = {0}, frames = {0};
    for (size_t i = 0; i < loaded->header_count; i++)
        if (loaded->headers[i].p_type == PT_GNU_EH_FRAME) {
            header = rest_of_segment(loaded, loaded->load_bias + loaded->headers[i].p_vaddr);
            header.size = MIN(header.size, loaded->headers[i].p_filesz);
        }
    const struct eh_frame_hdr *index = (const void *)header.start;
    if (eh_frame_hdr_is_usable(index, header.size))
        frames = rest_of_segment(loaded, (uintptr_t)&index->frames + (uintptr_t)index->frames);
    module->unwind.header = header;
    module->unwind.frames = frames;
    /* Only a build id shows that a module that is loaded again has the same code as before. */
    if (!*module->build_id)
        module->unwind.table = NULL;
    module->unwind.is_wanted = !module->unwind.table;
    rule_cache_clear();
}

/* No program header gives the size of .eh_frame. It ends with the last FDE that the index names. */
static struct code_range trim_frames(const struct eh_frame_hdr *index, struct code_range frames)
{
    int32_t last = INT32_MIN;
    for (uint32_t i = 0; i < index->count; i++)
        last = MAX(last, index->entries[i].fde);
    uintptr_t offset = (uintptr_t)index + (uintptr_t)last - frames.start;
    uint32_t length;
    if (offset < frames.size && frames.size - offset >= sizeof length) {
        memcpy(&length, (const void *)(frames.start + offset), sizeof length);
        frames.size = MIN(frames.size, offset + sizeof length + length);
    }
    return frames;
}

static void put_section(struct message *request, struct code_range section)
{
    message_put_number(request, section.start);
    message_put_number(request, section.size);
    message_put(request, (const void *)section.start, section.size);
}

static bool is_sound(const struct unwind_rule *rule)
{
    for (int i = 0; i < FRAME_REGISTERS; i++)
        if (rule->registers[i].from > FRAME_CFA)
            return false;
    return true;
}

/* Returns NULL for a reply that would make a walk read out of bounds, and when out of memory. */
static const struct rule_table *keep_table(struct module *module, struct message *reply)
{
    size_t row_count = message_get_count(reply), row_bytes = row_count * sizeof(struct unwind_row);
    const struct unwind_row *rows = message_get(reply, row_bytes);
    size_t rule_count = message_get_count(reply),
           rule_bytes = rule_count * sizeof(struct unwind_rule);
    const struct unwind_rule *rules = message_get(reply, rule_bytes);
    for (size_t i = 0; i < row_count && !reply->failed; i++)
        reply->failed = rows[i].rule >= rule_count;
    for (size_t i = 0; i < rule_count && !reply->failed; i++)
        reply->failed = !is_sound(&rules[i]);
    if (reply->failed)
        return NULL;

    /* Tables are never freed, so a library that is loaded again and again must not add one. */
    uint64_t header_file_vaddr = module->unwind.header.start - module->load_bias;
    const struct rule_table *old = module->unwind.last_table;
    if (old && old->header_file_vaddr == header_file_vaddr && old->row_count == row_count &&
        old->rule_count == rule_count && !memcmp(old->rows, rows, row_bytes) &&
        !memcmp(old->rules, rules, rule_bytes))
        return old;
    struct rule_table *table = memory_keep(sizeof *table + row_bytes + rule_bytes);
    if (!table)
        return NULL;
    char *arrays = (char *)(table + 1);
    *table = (struct rule_table){header_file_vaddr, row_count, rule_count,
                                 memcpy(arrays, rows, row_bytes),
                                 memcpy(arrays + row_bytes, rules, rule_bytes)};
    return module->unwind.last_table = table;
}

static const struct rule_table *ask_for_table(struct monitor_connection *connection,
                                              struct module *module, struct error *err)
{
    if (!module->unwind.frames.size)
        return &no_rows;
    if (connection->socket < 0) {
        monitor_disconnect(connection);
        if (monitor_connect(connection, err))
            return NULL;
    }
    struct message *message = monitor_begin(connection, REQUEST_UNWIND);
    put_section(message, module->unwind.header);
    put_section(message,
                trim_frames((const void *)module->unwind.header.start, module->unwind.frames));
    int error = monitor_ask(connection, err);
    if (error == -ECONNRESET)
        error_set(err, error, "its .eh_frame is damaged, or " MONITOR_FILE " was killed");
    if (error)
        return NULL;
    const struct rule_table *table = keep_table(module, message);
    if (!table)
        error_set(err, -ENOMEM, "no memory for its unwind rules");
    return table;
}

void unwind_rules_fetch(bool measures)
{
    static bool has_probes;
    has_probes |= measures;
    if (!has_probes)
        return;
    struct monitor_connection connection = monitor_unconnected();
    for (struct module *module = module_list; module; module = module->next) {
        if (!module->unwind.is_wanted || !module->extent.size)
            continue;
        module->unwind.is_wanted = false;
        struct error err;
        const struct rule_table *table = ask_for_table(&connection, module, &err);
        /* Pairs with the acquire in the rule cache. */
        __atomic_store_n(&module->unwind.table, table, __ATOMIC_RELEASE);
        if (!table && process_has_recording()) {
            error_prefix(&err, "native stacks are cut in '%.500s'", module->path);
            notes_warn(current_recording(), NULL, err.text);
        }
    }
    monitor_disconnect(&connection);
    rule_cache_clear();
}
