/* optimised: adds what the program's files say about inlined and shared functions. */
#include "analyzer/profile/store.h"
#include "analyzer/source/source.h"
#include "analyzer/util/text.h"
#include "common/select/match.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

struct seen {
    UT_hash_handle hh;
};

struct work {
    struct profile *profile;
    struct source_program *program;
    struct name *name;          /* scratch */
    const char **unknown;       /* by module: why its inlined copies cannot be told, or NULL */
    struct selector *selectors; /* those that matched something, and the exclusions */
    size_t selector_count;
    struct source_caveats *caveats;       /* by function */
    struct seen *selector_texts, *listed; /* `listed` has the symbols of rows and of `skipped` */
    struct seen *places; /* the names and addresses of the functions that the report mentions */
};

static const char *keep(struct work *work, const char *text)
{
    struct arena *arena = &work->profile->store->arena;
    return text ? text_utf8_in(arena, arena_strdup(arena, text)) : NULL;
}

/* Returns whether the key is new. */
static bool add_key(struct work *work, struct seen **table, const char *key)
{
    struct seen *entry;
    HASH_FIND_STR(*table, key, entry);
    if (entry)
        return false;
    struct arena *scratch = &work->profile->store->scratch;
    entry = arena_alloc(scratch, 1, sizeof *entry);
    const char *kept = arena_strdup(scratch, key);
    HASH_ADD_KEYPTR(hh, *table, kept, strlen(kept), entry);
    return true;
}

static void add_selector(struct work *work, const char *text)
{
    struct selector selector;
    struct error ignored;
    if (*text && add_key(work, &work->selector_texts, text) &&
        selector_parse(&selector, text, &ignored) == 0)
        ARRAY_PUSH(work->selectors, work->selector_count, selector);
}

/* The notes have the selectors of any @FILE too, but no exclusions. */
static void read_selectors(struct work *work, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->note_count; i++)
        if (snapshot->notes[i].kind == HWP_NOTE_MATCHED)
            add_selector(work, snapshot->notes[i].subject);
    for (const char *rest = snapshot->selectors; *(rest += strspn(rest, ", \t\n"));) {
        size_t length = MAX(selector_length(rest), 1);
        AUTO_FREE char *text = memory_asprintf("%.*s", (int)length, rest);
        if (*text == '!')
            add_selector(work, text);
        rest += length;
    }
}

/* Whether any exclusion, or else any other selector, matches the symbol. */
static bool any_matches(struct work *work, bool excludes, const char *symbol)
{
    name_parse(work->name, symbol);
    for (size_t i = 0; i < work->selector_count; i++)
        if (work->selectors[i].excludes == excludes && match_name(&work->selectors[i], work->name))
            return true;
    return false;
}

static void add_skip(struct work *work, const char *name, const char *symbol, const char *reason,
                     const char *counted_as)
{
    struct profile *profile = work->profile;
    if (add_key(work, &work->listed, symbol) && !any_matches(work, true, symbol))
        ARRAY_PUSH(profile->skipped, profile->skipped_count,
                   (struct profile_skip){.name = keep(work, name),
                                         .reason = keep(work, reason),
                                         .is_optimised_away = true,
                                         .counted_as = counted_as});
}

/* A row has one name, so the other functions that the user selected at its address are listed. */
static void list_aliases(struct work *work, const struct profile_function *function,
                         const struct source_caveats *caveats)
{
    for (size_t i = 0; i < caveats->alias_count; i++) {
        if (!any_matches(work, false, caveats->aliases[i]))
            continue;
        AUTO_FREE char *name = memory_strdup(work->name->text);
        AUTO_FREE char *reason = memory_asprintf(
            "it shares its code with '%s', and its calls are counted under that name",
            function->name);
        add_skip(work, name, caveats->aliases[i], reason, function->name);
    }
}

static struct source_caveats mark(struct work *work, struct profile_function *function)
{
    if (!function->module)
        return (struct source_caveats){0};
    struct source_caveats caveats = source_caveats_of(work->program, function->module->index,
                                                      function->file_vaddr, function->symbol);
    if (caveats.inlined)
        function->caveats[PROFILE_INLINED] = keep(work, caveats.inlined);
    function->caveats[PROFILE_SHARED] = keep(work, caveats.shared);
    function->shows_polls |= caveats.is_future_body && !function->is_async;
    if (caveats.unknown)
        work->unknown[function->module->index] = caveats.unknown;
    /* A function of the runtime must not hide the program's own of that name. */
    if (!match_is_runtime(function->module->path))
        add_key(work, &work->listed, function->symbol);
    list_aliases(work, function, &caveats);
    return caveats;
}

static void say_unknown(struct work *work)
{
    struct profile *profile = work->profile;
    struct source_unknown unknown = {0};
    for (size_t m = 0; m < profile->module_count; m++)
        source_unknown_add(&unknown, profile->modules[m]->path, work->unknown[m]);
    profile->inlining_unknown = keep(work, unknown.sentence);
    free(unknown.sentence);
}

static void explain_misses(struct work *work)
{
    struct profile *profile = work->profile;
    for (size_t i = 0; i < profile->skipped_count; i++) {
        struct profile_skip *skip = &profile->skipped[i];
        AUTO_FREE char *reason =
            skip->is_selector ? source_explain_miss(work->program, skip->name) : NULL;
        if (reason)
            skip->reason = keep(work, reason);
    }
}

/* A template's name stands for all of its instances, so the rows of the others lack these calls. */
static void mark_other_instances(struct work *work, const struct selector *selector,
                                 const struct source_inlined *instance)
{
    struct profile *profile = work->profile;
    for (size_t f = 0; f < profile->function_count; f++) {
        struct profile_function *function = profile->functions[f];
        const struct source_caveats *caveats = &work->caveats[f];
        if (function->caveats[PROFILE_INLINED] || !caveats->file ||
            caveats->line != instance->line || strcmp(caveats->file, instance->file) != 0)
            continue;
        name_parse(work->name, function->symbol);
        AUTO_FREE char *text = memory_asprintf(
            "its instance '%s' is inlined everywhere, where its calls are not counted",
            instance->name);
        if (strchr(function->name, '<') && match_name(selector, work->name))
            function->caveats[PROFILE_INLINED] = keep(work, text);
    }
}

/* With #[inline(never)], the code that builds an async fn's future has a row of the same name. */
static void mark_builders(struct work *work, const struct source_inlined *body)
{
    for (size_t f = 0; f < work->profile->function_count; f++) {
        struct profile_function *function = work->profile->functions[f];
        if (function->is_async || function->shows_polls || strcmp(function->name, body->name) != 0)
            continue;
        AUTO_FREE char *text = memory_asprintf(
            "this row shows only the code that builds its future, since %s", body->reason);
        function->caveats[PROFILE_INLINED] = keep(work, text);
    }
}

/* So has that of an async fn whose body the planner took for an ordinary closure. */
static void mark_builders_of_unknown_bodies(struct work *work, const struct selector *selector)
{
    AUTO_FREE struct source_inlined *found = NULL;
    size_t count = source_find_async(work->program, selector, &found);
    for (size_t i = 0; i < count; i++)
        mark_builders(work, &found[i]);
}

/* "Never called" of libc's function would be read as said of the program's, which may have run. */
static void drop_uncalled_namesakes(struct profile *profile, const struct source_inlined *inlined)
{
    size_t kept = 0;
    for (size_t f = 0; f < profile->uncalled_count; f++) {
        struct profile_function *function = profile->uncalled[f];
        if (match_is_runtime(function->module->path) && !strcmp(function->name, inlined->name))
            continue;
        function->index = kept;
        profile->uncalled[kept++] = function;
    }
    profile->uncalled_count = kept;
}

static void list_inlined(struct work *work, const struct selector *selector)
{
    AUTO_FREE struct source_inlined *found = NULL;
    size_t count = source_find_inlined(work->program, selector, &found);
    for (size_t i = 0; i < count; i++) {
        add_skip(work, found[i].name, found[i].symbol, found[i].reason, NULL);
        if (!match_is_runtime(found[i].module))
            drop_uncalled_namesakes(work->profile, &found[i]);
        if (found[i].is_async)
            mark_builders(work, &found[i]);
        if (selector->kind == SELECTOR_EXACT)
            mark_other_instances(work, selector, &found[i]);
    }
    AUTO_FREE char *warning = memory_asprintf(
        "'%s' matches more functions that are inlined everywhere than the %d that are "
        "listed as skipped",
        selector->text, SOURCE_INLINED_MAX);
    if (count == SOURCE_INLINED_MAX)
        notes_warn(work->profile, warning);
}

/* Returns whether both the name and the address are new. */
static bool add_place(struct work *work, const char *name, size_t module, uint64_t file_vaddr)
{
    AUTO_FREE char *address = memory_asprintf("%zu %" PRIx64, module, file_vaddr);
    bool is_new = add_key(work, &work->places, address);
    return add_key(work, &work->places, name) && is_new;
}

static void add_places(struct work *work, struct profile_function *const *functions, size_t count)
{
    for (size_t f = 0; f < count; f++)
        if (functions[f]->module)
            add_place(work, functions[f]->name, functions[f]->module->index,
                      functions[f]->file_vaddr);
}

/* A pattern gives no row to a function that was never entered. If it has inlined copies, it may
 * have run all the same, so it is listed. */
static void list_unentered(struct work *work)
{
    struct profile *profile = work->profile;
    add_places(work, profile->functions, profile->function_count);
    add_places(work, profile->uncalled, profile->uncalled_count);
    for (size_t i = 0; i < profile->skipped_count; i++)
        add_key(work, &work->places, profile->skipped[i].name);
    for (size_t s = 0; s < work->selector_count; s++) {
        const struct selector *selector = &work->selectors[s];
        if (selector->excludes || selector->kind == SELECTOR_EXACT)
            continue;
        AUTO_FREE struct source_partly_inlined *found = NULL;
        size_t count = source_find_partly_inlined(work->program, selector, &found);
        for (size_t i = 0; i < count; i++) {
            if (!add_place(work, found[i].name, found[i].module, found[i].file_vaddr))
                continue;
            AUTO_FREE char *reason = memory_asprintf(
                "it is inlined into %s, where its calls are not counted, and no other call of it "
                "was seen",
                found[i].callers);
            add_skip(work, found[i].name, found[i].symbol, reason, NULL);
        }
    }
}

void optimised_mark(struct profile *profile)
{
    struct arena *scratch = &profile->store->scratch;
    struct work work = {
        .profile = profile,
        .program = source_program_open(),
        .name = memory_reallocarray(NULL, 1, sizeof *work.name),
        .caveats = arena_alloc(scratch, profile->function_count, sizeof *work.caveats),
        .unknown = arena_alloc(scratch, profile->module_count, sizeof *work.unknown),
    };
    for (size_t m = 0; m < profile->module_count; m++)
        source_program_add(work.program, profile->modules[m]->path, profile->modules[m]->build_id,
                           profile->start_unix_ns + profile->end_ns);
    for (size_t p = 0; p < profile->process_count; p++)
        read_selectors(&work, profile->store->inputs[p].snapshot);

    explain_misses(&work);
    for (size_t f = 0; f < profile->function_count; f++)
        work.caveats[f] = mark(&work, profile->functions[f]);
    for (size_t f = 0; f < profile->uncalled_count; f++) {
        const char *traceless = mark(&work, profile->uncalled[f]).traceless;
        if (traceless)
            profile->uncalled[f]->caveats[PROFILE_INLINED] = keep(&work, traceless);
    }
    say_unknown(&work);
    for (size_t i = 0; i < work.selector_count; i++) {
        if (work.selectors[i].excludes)
            continue;
        mark_builders_of_unknown_bodies(&work, &work.selectors[i]);
        list_inlined(&work, &work.selectors[i]);
    }
    /* A window, or a choice of threads, is meant to leave functions out. */
    if (profile->process_count && !profile->store->inputs[0].snapshot->is_window &&
        !profile->store->threads)
        list_unentered(&work);

    source_program_close(work.program);
    for (size_t i = 0; i < work.selector_count; i++)
        selector_free(&work.selectors[i]);
    HASH_CLEAR(hh, work.selector_texts);
    HASH_CLEAR(hh, work.listed);
    HASH_CLEAR(hh, work.places);
    free(work.selectors);
    free(work.name);
}
