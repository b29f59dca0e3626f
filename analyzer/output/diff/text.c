/* A comparison for people: a block for each function, then the outcome. */
#include "analyzer/util/text.h"
#include "analyzer/output/diff/print.h"
#include "analyzer/output/event_value.h"
#include "analyzer/output/prose.h"
#include "analyzer/util/number.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Past this many, only the functions that changed are shown. */
enum { MOST_FUNCTIONS = 20 };

/* The most that are shown of the gaps that do not fail the gate. */
enum { MOST_SPARED = 5 };

/* A larger change is shown as a factor. */
enum { MOST_PERCENT = 100000 };

static struct number percent(double fraction)
{
    struct number number = {0};
    double size = fabs(100 * fraction);
    if (isinf(fraction))
        snprintf(number.text, sizeof number.text, "from 0");
    else if (size >= MOST_PERCENT)
        snprintf(number.text, sizeof number.text, "%.30s-fold",
                 number_count((uint64_t)fmin(round(1 + fraction), 1e18)).text);
    else
        snprintf(number.text, sizeof number.text, "%+.*f%%", size < 99.95, 100 * fraction);
    return number;
}

/* An end that is a thousandfold rise says only that the runs set no limit. */
static char *interval_text(struct confidence_interval interval)
{
    if (100 * interval.high >= MOST_PERCENT && interval.low <= 0)
        return memory_strdup("too wide to tell");
    if (100 * interval.high >= MOST_PERCENT)
        return memory_asprintf("%s or more", percent(interval.low).text);
    return memory_asprintf("%s to %s", percent(interval.low).text, percent(interval.high).text);
}

static void print_name(const char *before, const char *name, size_t reserved_columns)
{
    size_t columns = terminal_columns(stdout);
    AUTO_FREE char *shown = columns > 2 * reserved_columns
                                ? text_shorten(name, columns - reserved_columns)
                                : text_printable(name);
    printf("%s%s", before, shown);
}

static void print_verdict(const struct finding *finding)
{
    static const char *const words[] = {"too few runs", "not comparable", "no clear change",
                                        "better", "worse"};
    const char *word = words[finding->verdict];
    bool clear = finding->verdict >= VERDICT_BETTER, worse = finding->verdict == VERDICT_WORSE;
    if (clear && finding->measure->is_calls)
        word = worse ? "more" : "fewer";
    else if (finding->verdict == VERDICT_NO_CLEAR_CHANGE && finding->change.constant)
        word = "same";
    else if (finding->exceeds_sampling_error)
        word = finding->change.fraction > 0 ? "too few runs (higher)" : "too few runs (lower)";
    if (clear && terminal_has_color(stdout))
        printf("\033[1;%dm%s\033[0m", worse ? 31 : 32, word);
    else
        fputs(word, stdout);
    puts(finding->by_median ? " (median)" : finding->is_scaled ? " (scaled)" : "");
}

static bool has_change(const struct finding *finding)
{
    return !finding->change.constant && finding->verdict != VERDICT_NOT_COMPARABLE;
}

static struct number change_cell(const struct finding *finding)
{
    return has_change(finding) ? percent(finding->change.fraction) : (struct number){0};
}

static char *interval_cell(const struct finding *finding)
{
    const struct change *change = &finding->change;
    bool is_known = change->testable || change->has_least_interval;
    return is_known && has_change(finding) && change->base > 0 ? interval_text(finding->interval)
                                                               : memory_strdup("");
}

struct widths {
    int name, change, interval;
};

static struct widths measure_widths(const struct comparison *comparison)
{
    struct widths widths = {.change = 7, .interval = 16};
    for (size_t i = 0; i < comparison->measure_count; i++)
        widths.name = MAX(widths.name, (int)strlen(comparison->measures[i].event.name));
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        for (size_t j = 0; j < function->finding_count; j++) {
            struct number change = change_cell(&function->findings[j]);
            AUTO_FREE char *interval = interval_cell(&function->findings[j]);
            widths.change = MAX(widths.change, (int)strlen(change.text));
            widths.interval = MAX(widths.interval, (int)strlen(interval));
        }
    }
    return widths;
}

static void print_finding(const struct finding *finding, struct widths widths)
{
    const struct profile_event *event = &finding->measure->event;
    const struct change *change = &finding->change;
    AUTO_FREE char *name = text_printable(event->name);
    AUTO_FREE char *interval = interval_cell(finding);
    printf("  %-*s %8s %8s %*s  %-*s  ", widths.name, name,
           bound_marked(finding->bounds[BASE], event_value_format(event, change->base)).text,
           bound_marked(finding->bounds[NEW], event_value_format(event, change->now)).text,
           widths.change, change_cell(finding).text, widths.interval, interval);
    print_verdict(finding);
}

static void print_caveats(const struct compared_function *function)
{
    for (enum profile_caveat caveat = 0; caveat < PROFILE_CAVEAT_COUNT; caveat++) {
        const char *base = function->caveats[BASE][caveat], *now = function->caveats[NEW][caveat];
        if (base && now && strcmp(base, now) == 0) {
            prose("  On both sides, %s.", now);
            continue;
        }
        if (base)
            prose("  In the base runs, %s.", base);
        if (now)
            prose("  In the new runs, %s.", now);
    }
}

static void print_lengths(const struct compared_function *function)
{
    bool is_scaled = false, is_ambiguous = false;
    for (size_t i = 0; i < function->finding_count; i++) {
        const struct finding *finding = &function->findings[i];
        is_scaled |= finding->is_scaled;
        is_ambiguous |= finding->is_ambiguous && finding->verdict == VERDICT_NOT_COMPARABLE;
    }
    if (is_scaled || is_ambiguous)
        prose("  Measured for %s in a base run and %s in a new one%s%s.",
              number_duration(function->measured_ns[BASE]).text,
              number_duration(function->measured_ns[NEW]).text,
              is_scaled ? "; rows marked (scaled) give the new sum over the base's length" : "",
              is_ambiguous
                  ? "; a sum is not comparable if it rose while its rate fell, or the reverse"
                  : "");
}

static bool has_verdict(const struct compared_function *function, enum verdict verdict)
{
    for (size_t i = 0; i < function->finding_count; i++)
        if (function->findings[i].verdict == verdict)
            return true;
    return false;
}

static void print_changes(const struct comparison *comparison)
{
    struct widths widths = measure_widths(comparison);
    AUTO_FREE char *interval =
        memory_asprintf("%g%% interval", 100 * (1 - comparison->request->significance));

    size_t shown = 0, hidden = 0;
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        if (!function->finding_count)
            continue;
        if (shown >= MOST_FUNCTIONS && !function->worse && !function->better &&
            !function->incomparable && !comparison->request->show_all) {
            hidden++;
            continue;
        }
        if (!shown++)
            printf("\n  %-*s %8s %8s %*s  %-*s  verdict\n", widths.name, "", "base", "new",
                   widths.change, "change", widths.interval, interval);
        print_name("", function->name, 0);
        putchar('\n');
        for (size_t j = 0; j < function->finding_count; j++)
            print_finding(&function->findings[j], widths);
        print_caveats(function);
        if (!comparison->is_sampled)
            print_lengths(function);
    }
    if (hidden)
        printf("and %s more with no clear change (--all shows them)\n", number_count(hidden).text);
}

static void print_only_in(const struct comparison *comparison, int side)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        if (function->present[!side])
            continue;
        if (!count++)
            puts(side == NEW ? "\nNew functions, which no base run called:"
                             : "\nVanished functions, which no new run called:");
        if (count > MOST_FUNCTIONS && !comparison->request->show_all)
            continue;
        print_name("  ", function->name, 36);
        printf(" (%s call%s",
               bound_marked(function->calls_bound[side], number_short(function->calls[side])).text,
               function->calls[side] == 1 ? "" : "s");
        if (!isnan(function->time_ns[side]))
            printf(" and %s", bound_marked(function->time_bound[side],
                                           number_duration(function->time_ns[side]))
                                  .text);
        puts(" a run)");
    }
    if (count > MOST_FUNCTIONS && !comparison->request->show_all)
        printf("  and %s more (--all shows them)\n", number_count(count - MOST_FUNCTIONS).text);
}

static void print_uncalled(const struct comparison *comparison)
{
    size_t count = comparison->uncalled_count;
    size_t shown = comparison->request->show_all ? count : MIN(count, MOST_FUNCTIONS);
    if (count)
        puts("\nNamed functions, which no run called:");
    for (size_t i = 0; i < shown; i++) {
        print_name("  ", comparison->uncalled[i], 2);
        putchar('\n');
    }
    if (shown < count)
        printf("  and %s more (--all shows them)\n", number_count(count - shown).text);
}

/* Advice may end in a question. */
static const char *full_stop(const char *text)
{
    return *text && strchr(".?", text[strlen(text) - 1]) ? "" : ".";
}

static void print_gaps(const struct comparison *comparison)
{
    size_t spared = 0;
    for (size_t i = 0; i < comparison->gap_count; i++) {
        const struct gap *gap = &comparison->gaps[i];
        if (!gap->fails && (spared++ < MOST_SPARED || comparison->request->show_all))
            prose("Not checked, and no selector names it: %s: %s%s", gap->name, gap->reason,
                  full_stop(gap->reason));
    }
    if (spared > MOST_SPARED && !comparison->request->show_all)
        prose("Nor were %s more (--all shows them).", number_count(spared - MOST_SPARED).text);
    for (size_t i = 0; i < comparison->gap_count; i++) {
        const struct gap *gap = &comparison->gaps[i];
        if (gap->fails)
            prose("FAILED: %s cannot be checked: %s%s", gap->name, gap->reason,
                  full_stop(gap->reason));
    }
}

static void print_gates(const struct comparison *comparison)
{
    print_gaps(comparison);
    size_t checked = 0;
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        for (size_t j = 0; j < function->finding_count; j++) {
            const struct finding *finding = &function->findings[j];
            const struct measure *measure = finding->measure;
            checked += finding->change.testable && isfinite(measure->limit);
            if (finding->fails)
                prose("FAILED: %s of %s is %s, past the limit of %g%%%s.", measure->event.name,
                      function->name,
                      isinf(finding->change.fraction) ? "up from 0"
                                                      : percent(finding->change.fraction).text,
                      100 * measure->limit,
                      function->incomparable || finding->bounds[BASE] || finding->bounds[NEW]
                          ? ", as far as it was measured"
                          : "");
        }
    }
    if (checked && !comparison->failures)
        prose("Passed: no change is both significant and past its limit.");
}

static void print_outcome(const struct comparison *comparison)
{
    size_t judged = 0, worse = 0, better = 0, unknown = 0;
    for (size_t i = 0; i < comparison->function_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        bool testable = false;
        for (size_t j = 0; j < function->finding_count; j++)
            testable |= function->findings[j].change.testable;
        judged += testable;
        worse += function->worse;
        better += function->better && !function->worse;
        unknown += testable && !function->worse && !function->better &&
                   !has_verdict(function, VERDICT_NO_CLEAR_CHANGE);
    }
    putchar('\n');
    AUTO_FREE char *rest = unknown
                               ? memory_asprintf(", %s not comparable", number_count(unknown).text)
                               : memory_strdup("");
    if (judged)
        prose("Of %s function%s: %s worse, %s better, %s with no clear change%s.",
              number_count(judged).text, number_plural(judged), number_count(worse).text,
              number_count(better).text, number_count(judged - worse - better - unknown).text,
              rest);
    if (judged && !comparison->took_turns)
        prose("One side ran after the other, so the intervals of times allow for the machine's "
              "drift. 'hwprof compare' takes turns, and sees smaller changes.");
    for (size_t i = 0; i < comparison->warning_count; i++)
        prose("%s", comparison->warnings[i]);
    if (comparison->inlining_unknown)
        prose("%s", comparison->inlining_unknown);
    print_gates(comparison);
}

static void print_method_of_samples(const struct comparison *comparison)
{
    prose("Each figure is the total of a run, estimated from stack samples: with callees, or "
          "without them where it says -self. The largest changes come first.");
    if (!comparison_has_enough_runs(comparison))
        prose("With so few runs, an interval covers only the sampling error, and not how runs "
              "differ. (higher) and (lower) mark the changes beyond that error.");
}

void comparison_print_text(const struct comparison *comparison)
{
    static const char *const metrics[] = {
        [STATISTIC_AUTO] = "the mean of a call, or its median where marked",
        [STATISTIC_MEAN] = "the mean of a call",
        [STATISTIC_SELF] = "the mean of a call without its measured callees",
        [STATISTIC_TOTAL] = "the total of a run",
        [STATISTIC_MEDIAN] = "the median call",
        [STATISTIC_P99] = "the 99th percentile of the calls",
    };
    for (int side = BASE; side < SIDES; side++) {
        size_t runs = comparison->sides[side].run_count;
        AUTO_FREE char *label = text_printable(comparison->sides[side].label);
        printf("%s %s (%s run%s)\n", side == BASE ? "base:" : "new: ", label,
               number_count(runs).text, number_plural(runs));
    }
    if (comparison->is_sampled)
        print_method_of_samples(comparison);
    else
        printf("Each event's figure is %s.\n", metrics[comparison->request->statistic]);
    print_changes(comparison);
    for (int side = NEW; side >= BASE && !comparison->is_sampled; side--)
        print_only_in(comparison, side);
    print_uncalled(comparison);
    print_outcome(comparison);
}
