#include "analyzer/output/export/flame.h"
#include "analyzer/output/export/marks.h"
#include "common/util/util.h"

#include <inttypes.h>
#include <string.h>

/* The format has no escapes. A semicolon would split the frame, and a number after the last space
 * would be read as the first count of a differential graph. */
static char *folded_name(const struct scope *scope, const struct label *label)
{
    char *name = marks_name(scope->profile, label->name, label->function, scope->metric);
    for (char *semicolon = name; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    char *space = strrchr(name, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
    return name;
}

static void write_stack(FILE *out, char *const *names, const struct branch *branch)
{
    if (branch->parent) {
        write_stack(out, names, branch->parent);
        fputc_unlocked(';', out);
    }
    fputs_unlocked(names[branch->place->label->index], out);
}

int export_folded(FILE *out, const struct profile *profile, const struct export_options *options,
                  struct error *err)
{
    AUTO_SCOPE struct scope scope;
    if (scope_open(&scope, profile, options, err) < 0)
        return err->code;
    scope_warn_uncounted(&scope);
    /* The format has no comments either. */
    AUTO_NOTES struct marks_notes notes = marks_notes(&scope, marks_asked_event(&scope));
    for (size_t i = 0; options->warn && i < notes.count; i++)
        options->warn("%s", notes.items[i]);
    struct flame flame;
    flame_build_asked(&flame, &scope);
    AUTO_FREE char **names = memory_calloc(flame.places.label_count, sizeof *names);
    for (size_t i = 0; i < flame.places.label_count; i++)
        names[i] = folded_name(&scope, flame.places.labels[i]);

    for (size_t i = 0; i < flame.count; i++) {
        const struct branch *branch = flame.branches[i];
        if (branch->self[scope.metric]) {
            write_stack(out, names, branch);
            fprintf(out, " %" PRIu64 "\n", branch->self[scope.metric]);
        }
    }
    for (size_t i = 0; i < flame.places.label_count; i++)
        free(names[i]);
    flame_free(&flame);
    return export_flush(out, err);
}
