#include "preload/injector/rewrite.h"

#include "common/patch/patch.h"

#include <string.h>
#include <sys/param.h>

enum { PAGE_BYTES = 4096 }; /* it divides every size of page */

/* A copy of one page, with the writes that the process has yet to get. */
struct page {
    const struct process *process;
    uint64_t address;
    bool is_read;
    size_t changed_from, changed_to;
    uint8_t bytes[PAGE_BYTES];
};

static bool flush(struct page *page)
{
    bool is_written =
        page->changed_to <= page->changed_from ||
        process_write(page->process, page->address + page->changed_from,
                      page->bytes + page->changed_from, page->changed_to - page->changed_from);
    page->is_read = false;
    page->changed_from = PAGE_BYTES;
    page->changed_to = 0;
    return is_written;
}

static bool holds(const struct page *page, const struct patch_write *write)
{
    return page->is_read && write->address - page->address <= PAGE_BYTES - write->size;
}

/* Returns false if earlier writes have failed. */
static bool turn_to(struct page *page, const struct patch_write *write)
{
    if (holds(page, write))
        return true;
    bool is_written = flush(page);
    page->address = write->address - write->address % PAGE_BYTES;
    page->is_read = process_read(page->process, page->address, page->bytes, PAGE_BYTES);
    return is_written;
}

static bool fits(struct page *page, const struct patch_write *write)
{
    uint8_t found[PATCH_WRITE_MAX];
    if (write->size > sizeof found)
        return false;
    turn_to(page, write);
    if (holds(page, write))
        return !memcmp(page->bytes + (write->address - page->address), write->before, write->size);
    return process_read(page->process, write->address, found, write->size) &&
           !memcmp(found, write->before, write->size);
}

static bool put(struct page *page, const struct patch_write *write)
{
    if (!turn_to(page, write))
        return false;
    if (!holds(page, write)) /* it lies in two pages */
        return flush(page) &&
               process_write(page->process, write->address, write->after, write->size);
    size_t offset = write->address - page->address;
    memcpy(page->bytes + offset, write->after, write->size);
    page->changed_from = MIN(page->changed_from, offset);
    page->changed_to = MAX(page->changed_to, offset + write->size);
    return true;
}

static void write_group(struct page *page, const struct patch_write *writes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!fits(page, &writes[i]))
            return;
    for (size_t i = 0; i < count && put(page, &writes[i]); i++)
        continue;
}

void rewrite_groups(const struct process *process, struct message *reply)
{
    struct page page = {process, .changed_from = PAGE_BYTES};
    while (reply->read_at < reply->size && !reply->failed) {
        size_t count = message_get_count(reply);
        const struct patch_write *writes = message_get(reply, count * sizeof *writes);
        if (writes)
            write_group(&page, writes, count);
    }
    flush(&page);
}
