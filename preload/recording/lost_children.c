#include "preload/recording/lost_children.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { TEXT_BYTES = 1000, REASON_MAX = 500 };

#define AND_MORE " and more"

struct lost_children {
    uint64_t length; /* that children have claimed; it may pass TEXT_BYTES */
    char text[TEXT_BYTES + sizeof AND_MORE];
};

struct lost_children *lost_children_open(struct recording *recording)
{
    long size = (long)memory_page_size;
    int64_t offset = room_take(&recording->room, (size_t)size, (size_t)size, ROOM_FOR_TOTALS);
    struct lost_children *own =
        offset < 0 ? NULL : recording_find(recording, (hwp_ref)offset, (size_t)size);
    struct hwp_note *note = own ? recording_alloc(recording, sizeof *note) : NULL;
    /* With an old size of 0, this maps the same page a second time. */
    long page = note ? sys(mremap, (long)own, 0, size, MREMAP_MAYMOVE) : -1;
    if (page < 0)
        return NULL;
    *note =
        (struct hwp_note){.kind = HWP_NOTE_WARNING, .text = recording_ref(recording, own->text)};
    LIST_PUSH(&recording->header->notes, note, recording_ref(recording, note));
    return (struct lost_children *)page;
}

static size_t append(char *line, size_t length, const char *text, size_t most)
{
    size_t size = MIN(strlen(text), most);
    // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the line goes by its length
    memcpy(line + length, text, size);
    return length + size;
}

bool lost_children_add(struct lost_children *page, const char *name, const char *reason)
{
    enum { NAME_MAX_BYTES = 20 };
    /* The kernel's store fails where ours would raise SIGBUS, as the file may be truncated. */
    if (sys_try_write((uintptr_t)page) == -EFAULT)
        return true;
    char line[TEXT_BYTES];
    size_t size = append(
        line, 0, "the calls of some child processes are missing, as they could not be recorded (",
        TEXT_BYTES);
    size = append(line, size, reason, REASON_MAX);
    size = append(line, size, "): pid ", TEXT_BYTES);
    size = append(line, size, name, NAME_MAX_BYTES);
    uint64_t start = 0;
    if (!__atomic_compare_exchange_n(&page->length, &start, size, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED)) {
        size = append(line, append(line, 0, ", ", TEXT_BYTES), name, NAME_MAX_BYTES);
        start = __atomic_fetch_add(&page->length, size, __ATOMIC_RELAXED);
    }
    if (start <= TEXT_BYTES - size)
        memcpy(page->text + start, line, size);
    else if (start <= TEXT_BYTES)
        memcpy(page->text + start, AND_MORE, sizeof AND_MORE - 1);
    return !start;
}

void lost_children_close(struct lost_children *page)
{
    if (page)
        memory_unmap(page, memory_page_size);
}
