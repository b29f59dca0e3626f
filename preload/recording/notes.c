#include "preload/recording/notes.h"

#include "preload/base/list.h"
#include "preload/base/say.h"
#include "preload/counters/sources.h"
#include "preload/recording/arena.h"

struct hwp_note *notes_add(enum hwp_note_kind kind, const char *subject, const char *text)
{
    struct hwp_note *note = arena_header ? arena_alloc(sizeof *note) : NULL;
    if (!note)
        return NULL;
    *note =
        (struct hwp_note){.kind = kind, .subject = arena_text(subject), .text = arena_text(text)};
    if ((subject && !note->subject) || (text && !note->text))
        return NULL;
    LIST_PUSH(&arena_header->notes, note, arena_ref(note));
    return note;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin stores through it
void notes_warn(bool *told, const char *text)
{
    if (told && (*told || __atomic_exchange_n(told, true, __ATOMIC_RELAXED)))
        return;
    notes_add(HWP_NOTE_WARNING, NULL, text);
    say_text(text);
}

void notes_explain_partial(uint32_t mask, const char *reason, const char *remedy)
{
    FOR_EACH_BIT (e, mask) {
        struct hwp_event *event = &arena_header->events[e];
        if (!event->reason) {
            __atomic_store_n(&event->remedy, arena_text(remedy), __ATOMIC_RELEASE);
            __atomic_store_n(&event->reason, arena_text(reason), __ATOMIC_RELEASE);
        }
    }
}
