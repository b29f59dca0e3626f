/* sample_text: samples as tables for people. See sample_view.h. */
#include "analyzer/output/report/grid.h"
#include "analyzer/output/report/remarks.h"
#include "analyzer/output/report/sample_view.h"
#include "analyzer/util/amount.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum {
    MOST_WAITS = 8,
    MOST_IDLE_WAITS = 3,
    MOST_PARTS = 8,
    MOST_IN_DETAIL = 3,     /* functions that get their lines, callers and callees */
    MOST_LOOKED_INTO = 5,   /* measured functions whose self time is broken down */
    MOST_BESIDE_CALLS = 10, /* sampled functions below a report of measured calls */
    CALLER_COLUMNS = 40,
    NEGLIGIBLE_PARTS = 1000,
};

enum column { SELF, SELF_SHARE, SELF_MARGIN, TOTAL, TOTAL_SHARE, TOTAL_MARGIN, OFF_CPU };

struct line {
    const char *name, *marks;
    const struct sampled_amount *self, *total; /* by measure */
};

struct section {
    struct report_view *view;
    enum sampled_measure measure;
    struct sampled_amount whole;
    struct line *lines;
    size_t line_count;
};

__attribute__((format(printf, 2, 3))) static const char *kept(struct report_view *view,
                                                              const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = memory_vasprintf(format, args);
    va_end(args);
    return arena_strdup(&view->arena, text);
}

static struct number cell(const void *context, size_t row, const struct grid_column *column)
{
    const struct section *section = context;
    const struct line *line = &section->lines[row];
    enum column kind = column->kind;
    if (kind == OFF_CPU)
        return sample_amount_text(SAMPLED_OFF_CPU, line->total[SAMPLED_OFF_CPU]);
    struct sampled_amount amount = (kind < TOTAL ? line->self : line->total)[section->measure];
    if (kind == SELF || kind == TOTAL)
        return sample_amount_text(section->measure, amount);
    if (kind == SELF_SHARE || kind == TOTAL_SHARE)
        return sample_share_text(amount, section->whole);
    return sample_margin_text(amount, section->whole);
}

static void label(const void *context, size_t row, struct grid_label *label)
{
    const struct section *section = context;
    label->name = section->lines[row].name;
    grid_mark(label, "%s", section->lines[row].marks);
}

/* Frees the lines. Without `total_title`, they have both self and total. */
static void write_section(struct section *section, const char *total_title, bool with_off_cpu,
                          const char *label_title)
{
    struct grid grid = {.row_count = section->line_count,
                        .label_title = label_title,
                        .context = section,
                        .cell = cell,
                        .label = label,
                        .has_own_key = true};
    if (!total_title) {
        grid_add(&grid, (struct grid_column){"self", .kind = SELF});
        grid_add(&grid, (struct grid_column){"share", .kind = SELF_SHARE});
        grid_add(&grid, (struct grid_column){"+-", .rank = 2, .kind = SELF_MARGIN});
    }
    grid_add(&grid, (struct grid_column){total_title ?: "total", .kind = TOTAL});
    grid_add(&grid, (struct grid_column){"share", .rank = 1, .kind = TOTAL_SHARE});
    grid_add(&grid, (struct grid_column){"+-", .rank = 3, .kind = TOTAL_MARGIN});
    if (with_off_cpu)
        grid_add(&grid, (struct grid_column){"off-cpu", .rank = 1, .kind = OFF_CPU});
    if (section->line_count)
        grid_write(&grid, section->view);
    free(section->lines);
}

__attribute__((format(printf, 2, 3))) static void heading(const struct report_view *view,
                                                          const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = memory_vasprintf(format, args);
    va_end(args);
    fputc('\n', view->out);
    remark(view, 0, STYLE_BOLD, "%s", text);
}

static bool is_program(const struct sampled_module *module)
{
    const char *file = text_basename(module->path);
    return module->kind == SAMPLE_MODULE_ELF && *file != '[' && !strstr(file, ".so");
}

static bool is_only_program(const struct samples *samples, const struct sampled_module *module)
{
    for (size_t m = 0; m < samples->module_count; m++)
        if (is_program(samples->modules[m]) != (samples->modules[m] == module))
            return false;
    return true;
}

static const char *marks_of(struct report_view *view, const struct sampled_function *function)
{
    const char *inlined = function->inlined          ? " [inlined]"
                          : function->partly_inlined ? " [partly inlined]"
                                                     : "";
    const char *file = text_basename(function->module->path);
    bool is_plain = !*file || strstr(function->name, file) ||
                    is_only_program(view->sampled->samples, function->module);
    return is_plain ? inlined : kept(view, *file == '[' ? "%s %s" : "%s [%s]", inlined, file);
}

static void write_functions(struct report_view *view, const struct sampled_function **functions,
                            size_t count, bool with_off_cpu)
{
    const struct sample_view *sampled = view->sampled;
    struct section section = {view, sampled->measure,
                              .whole = sampled->samples->whole[sampled->measure]};
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(section.lines, section.line_count,
                   (struct line){functions[i]->name, marks_of(view, functions[i]),
                                 functions[i]->self, functions[i]->total});
    write_section(&section, NULL, with_off_cpu, "function");
}

/* "fsync in commit < handle < main" */
static const char *name_of_wait(struct report_view *view, const struct part_key *key)
{
    if (!key->functions[0])
        return "ready to run, and waiting for a CPU";
    const char *text = key->text;
    for (size_t i = 0; i < BREAKDOWN_CALLERS && key->functions[i]; i++) {
        AUTO_FREE char *name = text_shorten(key->functions[i]->name, CALLER_COLUMNS);
        const char *longer = kept(view, "%s %s %s", text, i ? "<" : "in", name);
        if (i && view->columns && text_width(longer) + CALLER_COLUMNS > view->columns)
            break;
        text = longer;
    }
    return text;
}

static struct line line_of(struct report_view *view, const struct part *part, const char *unnamed)
{
    const struct part_key *key = &part->key;
    struct line line = {unnamed, "", .total = part->amounts};
    if (key->line) {
        line.name = kept(view, "%s:%u", key->text, key->line);
    } else if (key->text) {
        line.name = name_of_wait(view, key);
        if (part->thread_name && *part->thread_name && view->sampled->samples->thread_count > 1)
            line.marks = kept(view, " [thread %s]", part->thread_name);
    } else if (key->functions[0]) {
        line.name = key->functions[0]->name;
        line.marks = key->in_kernel ? " [in the kernel]" : marks_of(view, key->functions[0]);
    }
    return line;
}

/* Frees the parts. Those past `most` are summed in one line. */
static void write_parts(struct report_view *view, struct breakdown breakdown, size_t most,
                        enum sampled_measure measure, const char *title, const char *unnamed)
{
    struct section section = {view, measure, .whole = breakdown.whole[measure]};
    struct sampled_amount rest[SAMPLED_MEASURE_COUNT] = {0};
    most = breakdown.count == most + 1 ? most + 1 : most;
    for (size_t i = 0; i < breakdown.count; i++)
        if (i < most)
            ARRAY_PUSH(section.lines, section.line_count,
                       line_of(view, &breakdown.parts[i], unnamed));
        else
            sampled_add(rest, breakdown.parts[i].amounts);
    if (breakdown.count > most)
        ARRAY_PUSH(
            section.lines, section.line_count,
            (struct line){kept(view, "(%s others)", number_count(breakdown.count - most).text), "",
                          .total = rest});
    write_section(&section, measure == SAMPLED_EVENTS ? "events" : "time", false, title);
    free(breakdown.parts);
}

static void write_waits(struct report_view *view, bool idle)
{
    const struct sample_view *sampled = view->sampled;
    struct breakdown waits = breakdown_waits(sampled->samples, idle, sampled->chosen);
    struct number time = sample_amount_text(SAMPLED_OFF_CPU, waits.whole[SAMPLED_OFF_CPU]);
    if (waits.whole[SAMPLED_OFF_CPU].value <= sampled->samples->duration_ns / NEGLIGIBLE_PARTS) {
        free(waits.parts);
        return;
    }
    if (idle)
        heading(view, "Idle, as threads that wait for work or for each other to end: %s",
                time.text);
    else
        heading(view, "Off the CPU%s: %s", sampled->chosen ? "" : ", in the middle of work",
                time.text);
    write_parts(view, waits, idle ? MOST_IDLE_WAITS : MOST_WAITS, SAMPLED_OFF_CPU, "wait", "");
}

static void write_detail(struct report_view *view, const struct sampled_function *function)
{
    const struct samples *samples = view->sampled->samples;
    enum sampled_measure measure = view->sampled->measure;
    const struct {
        struct breakdown breakdown;
        const char *heading, *title, *unnamed;
    } details[] = {
        {breakdown_lines(samples, function, measure), "Lines", "line, with what it calls", ""},
        {breakdown_callees(samples, function, measure), "Callees", "function", "(its own code)"},
        {breakdown_callers(samples, function, measure), "Callers", "function",
         "(the thread's start)"},
    };
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        if (details[i].breakdown.count)
            heading(view, "%s of %s", details[i].heading, function->name);
        write_parts(view, details[i].breakdown, MOST_PARTS, measure, details[i].title,
                    details[i].unnamed);
    }
}

static void write_threads(struct report_view *view)
{
    const struct samples *samples = view->sampled->samples;
    enum sampled_measure measure = samples_lead(samples);
    struct section section = {view, measure, .whole = samples->whole[measure]};
    for (size_t t = 0; t < samples->thread_count; t++) {
        const struct sampled_thread *thread = samples->threads[t];
        const char *program = text_basename(thread->program);
        const char *name = thread->tid ? kept(view, "%s, tid %u, in %s, pid %u", thread->name,
                                              thread->tid, program, thread->pid)
                                       : kept(view, "other threads of %s", program);
        ARRAY_PUSH(section.lines, section.line_count,
                   (struct line){name, "", .total = thread->amounts});
    }
    heading(view, "Threads");
    write_section(&section, measure == SAMPLED_EVENTS ? "events" : "cpu", true, "thread");
}

static const char *title_of(struct report_view *view)
{
    static const char *const titles[] = {
        [SAMPLED_CPU] = "On the CPU",
        [SAMPLED_OFF_CPU] = "Off the CPU, idle threads too",
        [SAMPLED_WAITING] = "Off the CPU, in the middle of work",
    };
    const struct sample_view *sampled = view->sampled;
    struct sampled_amount whole = sampled->samples->whole[sampled->measure];
    const char *title =
        sampled->measure == SAMPLED_EVENTS ? sampled->samples->event : titles[sampled->measure];
    if (!whole.value)
        return kept(view, "%s: no sample", title);
    return kept(view, "%s: %s, in %s sample%s", title,
                sample_amount_text(sampled->measure, whole).text, number_count(whole.samples).text,
                number_plural(whole.samples));
}

static void mention_the_rest(const struct report_view *view, size_t count)
{
    if (count)
        remark(view, 0, STYLE_DIM, "%s more function%s; 'hwprof report%s --limit 0' has all",
               number_count(count).text, number_plural(count),
               view->profile->function_count ? " --samples" : "");
}

void sample_text_write(struct report_view *view)
{
    const struct sample_view *sampled = view->sampled;
    bool is_on_cpu = sampled->measure == samples_lead(sampled->samples);
    remark(view, 0, STYLE_BOLD, "%s", title_of(view));
    write_functions(view, sampled->functions, sampled->function_count,
                    sampled->chosen && is_on_cpu);
    mention_the_rest(view, sampled->cut_count);
    if (sampled->chosen && sampled->function_count <= MOST_IN_DETAIL)
        for (size_t i = 0; i < sampled->function_count; i++)
            write_detail(view, sampled->functions[i]);
    write_waits(view, false);
    if (!sampled->chosen)
        write_waits(view, true);
    if (view->request->per_thread)
        write_threads(view);
}

/* Time on and off the CPU are parts of one whole here, as they are of the measured self time. */
static void write_inside(struct report_view *view, const struct profile_function *function)
{
    const struct samples *samples = view->sampled->samples;
    enum sampled_measure measure = samples_lead(samples);
    struct breakdown inside = breakdown_inside(samples, function);
    for (size_t i = 0; i <= inside.count && measure == SAMPLED_CPU; i++) {
        struct sampled_amount *amounts = i < inside.count ? inside.parts[i].amounts : inside.whole;
        amount_add(&amounts[SAMPLED_CPU].value, amounts[SAMPLED_OFF_CPU].value);
        amount_add(&amounts[SAMPLED_CPU].samples, amounts[SAMPLED_OFF_CPU].samples);
    }
    if (inside.count)
        heading(view, "Inside the self time of %s, by samples%s", view->names[function->index],
                function->measured_for.is_partial ? " of the whole run" : "");
    write_parts(view, inside, view->function_count > 1 ? MOST_PARTS / 2 : MOST_PARTS, measure,
                "function or wait", "");
}

static bool lacks_inlined_function(const struct profile *profile)
{
    for (size_t i = 0; i < profile->skipped_count; i++)
        if (profile->skipped[i].is_optimised_away && !profile->skipped[i].counted_as)
            return true;
    return false;
}

void sample_text_append(struct report_view *view)
{
    const struct sample_view *sampled = view->sampled;
    size_t count;
    const struct sampled_function **unmeasured = sample_view_unmeasured(view, &count);
    if (count) {
        heading(view, "Estimates from samples, with the inlined copies and the functions that "
                      "could not be measured");
        write_functions(view, unmeasured, count, true);
    }
    if (!count && !sampled->chosen && lacks_inlined_function(view->profile))
        heading(view, "No sample fell in the inlined functions, so each took under %s",
                sample_amount_text(sampled->measure,
                                   (struct sampled_amount){amount_round(sample_margin(
                                                               sampled->samples, sampled->measure,
                                                               (struct sampled_amount){0})),
                                                           0})
                    .text);
    AUTO_FREE struct view_row *rows = memory_calloc(view->function_count, sizeof *rows);
    memcpy(rows, view->functions, view->function_count * sizeof *rows);
    order_rows(&(struct order){ORDER_BY_METRIC, PROFILE_TIME, .statistic = STATISTIC_SELF}, rows,
               view->function_count);
    for (size_t f = 0; f < MIN(view->function_count, MOST_LOOKED_INTO); f++)
        write_inside(view, rows[f].function);
    if (sampled->chosen)
        return;
    count = MIN(sampled->function_count, MOST_BESIDE_CALLS);
    heading(view, "All of the program, by samples. %s", title_of(view));
    write_functions(view, sampled->functions, count, false);
    mention_the_rest(view, sampled->function_count + sampled->cut_count - count);
}
