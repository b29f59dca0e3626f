/* Each frame is a nested <svg>, which clips its own label and is placed in per cent. So the graph
 * fills any window, and zooming only has to move the frames. */
#include "analyzer/output/event_value.h"
#include "analyzer/output/export/assets.h"
#include "analyzer/output/export/flame.h"
#include "analyzer/output/export/marks.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>

enum { WIDTH = 1200, ROW = 18, TOP = 56, BOTTOM = 30, LABEL_COLUMNS = 100, HUES = 48 };

/* Past this many frames, the narrowest are left out, as a browser gets slow with more. */
enum { MOST_FRAMES = 20000 };

struct graph {
    FILE *out;
    const struct scope *scope;
    const struct profile_event *event;
    uint64_t whole;
    enum bound bound;  /* of `whole` */
    bool lacks_stacks; /* only some calls had their native stack taken */
    unsigned height;   /* without the notes below the graph */
};

/* XML has no way to write U+FFFE and U+FFFF, the only such characters in printable text. */
static void write_text(FILE *out, const char *bytes)
{
    AUTO_FREE char *printable = text_printable(bytes);
    for (const char *next = printable; *next; next++) {
        if (strchr("<>&\"'", *next)) {
            fprintf(out, "&#%d;", *next);
        } else if (strncmp(next, "\ufffe", 3) == 0 || strncmp(next, "\uffff", 3) == 0) {
            fputs("\ufffd", out);
            next += 2;
        } else {
            fputc(*next, out);
        }
    }
}

/* The same name has the same colour in every graph. */
static void write_color(FILE *out, const struct label *label)
{
    unsigned hash;
    HASH_VALUE(label->name, strlen(label->name), hash);
    if (label->function)
        fprintf(out, "hsl(%u,85%%,%u%%)", hash % HUES, 62 + hash / HUES % 12);
    else if (label->is_wait)
        fputs("hsl(265,45%,80%)", out);
    else if (label->sampled)
        fprintf(out, "hsl(%u,50%%,%u%%)", (label->sampled->inlined ? 170 : 85) + hash % 35,
                68 + hash / HUES % 12);
    else
        fprintf(out, "hsl(212,22%%,%u%%)", 76 + hash % 10);
}

static double percent(const struct graph *graph, uint64_t value)
{
    return 100 * (double)value / (double)graph->whole;
}

static void write_frame(const struct graph *graph, const struct label *label, unsigned level,
                        uint64_t start, uint64_t value, bool uncounted)
{
    FILE *out = graph->out;
    fprintf(out,
            "<svg class=\"frame\" x=\"%.8f%%\" y=\"%u\" width=\"%.8f%%\" height=\"%d\"><title>",
            percent(graph, start), graph->height - BOTTOM - (level + 1) * ROW,
            percent(graph, value), ROW - 1);
    const struct scope *scope = graph->scope;
    AUTO_FREE char *name = marks_name(scope->profile, label->name, label->function, scope->metric);
    enum bound bound = level && !scope->table ? BOUND_EXACT : graph->bound;
    if (label->function)
        bound = marks_bound(scope->profile, label->function, scope->metric);
    else if (level && graph->lacks_stacks)
        bound = BOUND_LOWER;
    write_text(out, name);
    fprintf(out, " (%s%s, %.2f%%%s%s)</title><rect width=\"100%%\" height=\"100%%\" fill=\"",
            scope->table && !scope->table->is_exact && !bound ? "~" : marks_symbol(bound),
            event_value_format(graph->event, (double)value).text, percent(graph, value),
            label->sampled && label->sampled->inlined ? ", inlined" : "",
            uncounted ? ", without its own share, which was not counted" : "");
    write_color(out, label);
    fputs("\"/><text x=\"4\" y=\"13\">", out);
    AUTO_FREE char *brief = text_shorten(label->name, LABEL_COLUMNS);
    write_text(out, brief);
    write_text(out, name + strlen(label->name));
    fputs("</text></svg>\n", out);
}

/* A parent comes before its children, and those are in the order of their names. */
static int by_depth_and_name(const void *left, const void *right)
{
    const struct branch *a = *(const struct branch *const *)left;
    const struct branch *b = *(const struct branch *const *)right;
    if (a->depth != b->depth)
        return ORDER(a->depth, b->depth);
    return strcmp(a->place->label->name, b->place->label->name);
}

static void write_head(const struct graph *graph, size_t note_count)
{
    FILE *out = graph->out;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
            "<style>%s</style>\n<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
            "<text id=\"heading\" x=\"50%%\" y=\"26\">",
            WIDTH, graph->height + (unsigned)note_count * ROW, asset_svg_css);
    write_text(out, scope_program(graph->scope));
    fputs(": ", out);
    write_text(out, graph->event->name);
    fprintf(out,
            "</text>\n<text id=\"reset\" x=\"1%%\" y=\"26\"/>\n"
            "<text id=\"search\" x=\"99%%\" y=\"26\"/>\n"
            "<text id=\"status\" x=\"1%%\" y=\"%u\">%s</text>\n",
            graph->height - BOTTOM / 3, graph->whole ? "" : "There is nothing to draw.");
}

/* A parent is never narrower than its child, and comes before it. */
static int by_falling_total(const void *left, const void *right, void *context)
{
    const struct branch *a = *(const struct branch *const *)left;
    const struct branch *b = *(const struct branch *const *)right;
    size_t metric = *(size_t *)context;
    return a->total[metric] != b->total[metric] ? ORDER(b->total[metric], a->total[metric])
                                                : ORDER(a->index, b->index);
}

/* Fills `shown`, in drawing order, and returns their number. */
static size_t choose_frames(const struct branch **shown, const struct flame *flame,
                            const struct scope *scope)
{
    size_t metric = scope->metric, count = 0;
    for (size_t i = 0; i < flame->count; i++)
        if (flame->branches[i]->total[metric])
            shown[count++] = flame->branches[i];
    if (count > MOST_FRAMES) {
        qsort_r(shown, count, sizeof(void *), by_falling_total, &metric);
        if (scope->options->warn)
            scope->options->warn("drew the widest %s of %s frames; the html page has them all",
                                 number_count(MOST_FRAMES).text, number_count(count).text);
        count = MOST_FRAMES;
    }
    ARRAY_SORT(shown, count, by_depth_and_name);
    return count;
}

static void write_graph(FILE *out, const struct flame *flame, const struct scope *scope)
{
    AUTO_FREE const struct branch **shown = memory_calloc(flame->count, sizeof(void *));
    size_t metric = scope->metric, count = choose_frames(shown, flame, scope);
    const struct profile *profile = scope->profile;
    const struct profile_event event = scope_event(scope);
    struct graph graph = {out, scope, &event, .whole = flame->total[metric]};
    for (size_t i = 0; !scope->table && i < profile->node_count; i++) {
        const struct profile_node *node = profile->nodes[i];
        bool is_top = !node->parent || !scope->has_node[node->parent->index];
        /* Calls add up over all frames, and an event's total includes the frames above. */
        if (scope->has_node[i] && (is_top || metric == profile->event_count))
            graph.bound |= marks_bound(profile, node->function, metric);
    }
    if (scope->table)
        graph.bound = scope->table->measures[metric].bound;
    graph.lacks_stacks = flame->without_stack[metric];
    graph.height = TOP + BOTTOM + (count ? shown[count - 1]->depth + 2 : 1) * ROW;

    AUTO_NOTES struct marks_notes notes = marks_notes(scope, marks_asked_event(scope));
    if (flame->without_stack[metric])
        ARRAY_PUSH(notes.items, notes.count,
                   memory_asprintf("%.1f%% is in calls whose native stack was not taken, so the "
                                   "grey native frames are too narrow",
                                   percent(&graph, flame->without_stack[metric])));
    write_head(&graph, notes.count);
    for (size_t i = 0; i < notes.count; i++) {
        fprintf(out, "<text class=\"note\" x=\"1%%\" y=\"%zu\">", graph.height + i * ROW + ROW / 2);
        write_text(out, notes.items[i]);
        fputs("</text>\n", out);
    }
    fputs("<svg x=\"1%\" width=\"98%\">\n", out);
    if (graph.whole)
        write_frame(&graph, &(struct label){.name = "all"}, 0, 0, graph.whole, false);
    /* Where each branch's next child starts; the last element is for those at the top. */
    AUTO_FREE uint64_t *cursors = memory_calloc(flame->count + 1, sizeof *cursors);
    for (size_t i = 0; i < count; i++) {
        const struct branch *branch = shown[i];
        uint64_t *cursor = &cursors[branch->parent ? branch->parent->index : flame->count];
        write_frame(&graph, branch->place->label, branch->depth + 1, *cursor, branch->total[metric],
                    (uint64_t)branch->uncounted >> metric & 1);
        cursors[branch->index] = *cursor;
        *cursor += branch->total[metric];
    }
    fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", asset_svg_js);
}

int export_svg(FILE *out, const struct profile *profile, const struct export_options *options,
               struct error *err)
{
    AUTO_SCOPE struct scope scope;
    if (scope_open(&scope, profile, options, err) < 0)
        return err->code;
    scope_warn_uncounted(&scope);
    struct flame flame;
    flame_build_asked(&flame, &scope);
    write_graph(out, &flame, &scope);
    flame_free(&flame);
    return export_flush(out, err);
}
