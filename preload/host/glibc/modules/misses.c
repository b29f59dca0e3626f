#include "preload/host/glibc/modules/misses.h"

#include "common/plan/advice.h"
#include "common/util/util.h"
#include "preload/code/module_map.h"
#include "preload/host/glibc/log_line.h"
#include "preload/host/glibc/modules/peers.h"
#include "preload/host/glibc/modules/selectors.h"
#include "preload/host/glibc/monitor/connection.h"
#include "preload/host/glibc/process.h"
#include "preload/host/glibc/run.h"
#include "preload/os/memory.h"
#include "preload/os/seccomp.h"
#include "preload/os/syscall.h"
#include "preload/recording/notes.h"
#include "preload/recording/recording.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINES_MAX = 10 }; /* on standard error; the recording has them all */
enum { RANK_NONE = -1 };

struct outcome {
    struct hwp_note *miss;
    const char *advice; /* its text, in private memory */
    bool is_matched, is_printed;
    bool is_with_monitor; /* which may have printed it in full by now */
    bool is_matched_by_peer;
    int peer_rank;     /* of the best explanation among the peers */
    int earlier_rank;  /* and among those that started before this process */
    char *peer_advice; /* that explanation, in LOG_LINE_MAX bytes, if it is wanted */
};

static struct outcome *outcomes;
static size_t selector_count;
static size_t open_count; /* of selectors that are not known to match anywhere */
static enum program_role role;
static bool is_reported;    /* `hwprof record` prints the explanations, with its report */
static bool has_considered; /* whether to make a recording for the misses alone */

void misses_open(void)
{
    size_t count = selectors_count();
    outcomes = memory_keep(count * sizeof *outcomes);
    selector_count = outcomes ? count : 0;
    role = advice_role(run_program_path());
    is_reported = getenv("HWPROF_REPORTED");
}

static const char *program_file(void)
{
    return basename(run_program_name());
}

/* Notes are read newest first, so the search starts at the selector before the last one found. */
static struct outcome *outcome_of(const char *selector)
{
    static size_t last;
    for (size_t tried = 0; tried < selector_count; tried++) {
        last = (last ?: selector_count) - 1;
        if (!strcmp(selectors_text(last), selector))
            return &outcomes[last];
    }
    return NULL;
}

static bool is_open(const struct outcome *outcome)
{
    return !outcome->is_matched && !outcome->is_matched_by_peer && !outcome->is_printed;
}

static bool read_peer_note(const struct peer_note *note)
{
    struct outcome *outcome = outcome_of(note->selector);
    if (!outcome || !is_open(outcome))
        return true;
    if (!note->advice) {
        outcome->is_matched_by_peer = true;
        return --open_count;
    }
    int rank = advice_rank(note->program, note->advice);
    bool is_earlier = !current_recording()->header ||
                      note->start_unix_ns < current_recording()->header->start_unix_ns;
    if (is_earlier && rank > outcome->earlier_rank)
        outcome->earlier_rank = rank;
    if (rank > outcome->peer_rank) {
        outcome->peer_rank = rank;
        if (outcome->peer_advice)
            snprintf(outcome->peer_advice, LOG_LINE_MAX, "%s", note->advice);
    }
    return true;
}

static struct peers ask_peers(bool any_may_exist)
{
    open_count = 0;
    for (size_t i = 0; i < selector_count; i++) {
        outcomes[i].peer_rank = outcomes[i].earlier_rank = RANK_NONE;
        open_count += is_open(&outcomes[i]);
    }
    return open_count && any_may_exist ? peers_read(read_peer_note) : (struct peers){0};
}

/* The text lasts until the next call. */
static const char *explain(size_t index)
{
    static char text[LOG_LINE_MAX];
    const char *advice = selectors_explain_miss(index);
    if (run.is_first)
        return advice;
    snprintf(text, sizeof text, "in %.100s, %s", program_file(), advice);
    return text;
}

/* A launcher's own symbols are irrelevant, unless it ends without having started anything. */
static const char *explain_for_launcher(void)
{
    static char text[LOG_LINE_MAX];
    snprintf(text, sizeof text,
             ADVICE_NO_MATCH " in %.100s, or in a program that it started and that could be "
                             "recorded; 'hwprof list PROGRAM SELECTOR' says why",
             program_file());
    return text;
}

static bool is_named_by_parent(void)
{
    char path[64], words[4096] = {0};
    snprintf(path, sizeof path, "/proc/%ld/cmdline", sys(getppid, 0));
    return sys_read_text(path, words, sizeof words) &&
           memmem(words, sizeof words, program_file(), strlen(program_file()));
}

/* For a child process with no recording: whether it can explain a miss better than its peers. */
static bool has_better_advice(void)
{
    if (role == PROGRAM_LAUNCHER)
        return false;
    /* A tool counts only if the parent's command line names it, as after `env TOOL`. */
    if (role == PROGRAM_TOOL && !is_named_by_parent())
        return false;
    struct peers peers = ask_peers(true);
    bool replaced_first_process = peers.first_pid == sys(getpid, 0);
    if (!open_count || !peers.is_whole || (role == PROGRAM_TOOL && !replaced_first_process))
        return false;
    bool is_likely = role == PROGRAM_OWN || replaced_first_process || is_named_by_parent();
    for (size_t i = 0, asked = 0; i < selector_count && asked < LINES_MAX; i++) {
        if (!is_open(&outcomes[i]))
            continue;
        asked++;
        const char *advice = explain(i);
        bool has_clue = advice_has_clue(advice);
        if (!(is_likely || has_clue) ||
            advice_rank(run_program_path(), advice) <= outcomes[i].peer_rank)
            continue;
        if (peers.can_record)
            return true;
        if (has_clue) /* as after runuser: it cannot write a recording, so it prints the advice */
            log_line("'%.200s' matches nothing: %s", selectors_text(i), advice);
    }
    return false;
}

void misses_note(void)
{
    if (fork_guard_phase() < PHASE_IDLE)
        return;
    if (!current_recording()->header && !has_considered && !run.is_attached &&
        has_better_advice() && process_open_recording())
        for (struct module *module = module_list; module; module = module->next)
            module_record(current_recording(), module);
    has_considered = true;
    for (size_t i = 0; current_recording()->header && i < selector_count; i++) {
        struct outcome *outcome = &outcomes[i];
        const char *text = selectors_text(i);
        if (outcome->is_matched)
            continue;
        outcome->is_matched = selectors_matched(i);
        if (outcome->is_matched)
            notes_add(current_recording(), HWP_NOTE_MATCHED, text, NULL);
        else if (!outcome->miss && !outcome->is_printed) {
            outcome->advice =
                memory_keep_text(role == PROGRAM_LAUNCHER ? explain_for_launcher() : explain(i));
            outcome->miss =
                notes_add(current_recording(), HWP_NOTE_UNMATCHED, text, outcome->advice);
        }
    }
}

static void explain_again(void)
{
    for (size_t i = 0, count = 0; i < selector_count; i++) {
        struct outcome *outcome = &outcomes[i];
        if (!is_open(outcome) || !outcome->miss ||
            (role != PROGRAM_LAUNCHER && count++ >= LINES_MAX))
            continue;
        outcome->advice = memory_keep_text(explain(i));
        outcome->miss->text =
            recording_text(current_recording(), outcome->advice) ?: outcome->miss->text;
    }
}

/* These close standard error as they exit, before the library can write to it. */
static bool closes_stderr(const char *program)
{
    static const char *const files[] = {"timeout", "xargs", "flock"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!strcmp(basename(program), files[i]))
            return true;
    return false;
}

static bool first_will_print(const struct peers *peers)
{
    return peers->first_state == HWP_STATE_RUNNING && !closes_stderr(peers->first_program);
}

/* The explanation for this process to print, or NULL. */
static const char *advice_to_print(const struct outcome *outcome, const struct peers *peers,
                                   bool has_children)
{
    const char *own = outcome->advice;
    int rank = advice_rank(run_program_path(), own);
    if (run.is_first || peers->first_pid == sys(getpid, 0)) {
        if (outcome->peer_rank > rank)
            return outcome->peer_advice ?: ""; /* one past LINES_MAX is only counted */
        return role == PROGRAM_LAUNCHER && has_children ? NULL : own;
    }
    /* A program that runs after this one may yet match. */
    bool is_likely =
        peers->first_state == HWP_STATE_EXITED || advice_has_clue(own) ||
        (peers->first_state == HWP_STATE_RUNNING && peers->first_pid == sys(getppid, 0));
    return !first_will_print(peers) && is_likely && rank > outcome->earlier_rank ? own : NULL;
}

static bool has_reminder;        /* with the monitor */
static struct message *reminder; /* takes the lines, while misses_remind runs */

__attribute__((format(printf, 2, 3))) static void print_miss(size_t index, const char *format, ...)
{
    char text[LOG_LINE_MAX], line[LOG_LINE_MAX + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!reminder) {
        log_text(text);
        return;
    }
    line[log_format(line, text)] = '\0';
    message_put_text(reminder, selectors_text(index));
    message_put_text(reminder, line);
}

/* A short warning while the program still runs, when the full explanation will come later. */
static void print_briefly(void)
{
    for (size_t i = 0; i < selector_count; i++) {
        if (!is_open(&outcomes[i]) || !outcomes[i].miss ||
            advice_rank(run_program_path(), outcomes[i].advice) <= outcomes[i].earlier_rank)
            continue;
        print_miss(i, "'%.200s'%s nothing in %.100s so far; hwprof report says why",
                   selectors_text(i), open_count > 1 ? " and others match" : " matches",
                   program_file());
        return;
    }
}

static void print_in_full(const struct peers *peers, struct misses_occasion occasion)
{
    size_t count = 0;
    for (size_t i = 0; i < selector_count; i++) {
        struct outcome *outcome = &outcomes[i];
        const char *advice = is_open(outcome) && outcome->miss
                                 ? advice_to_print(outcome, peers, occasion.has_children)
                                 : NULL;
        outcome->is_printed |= advice && !reminder;
        outcome->is_with_monitor |= advice && reminder && count < LINES_MAX;
        if (advice && ++count <= LINES_MAX)
            print_miss(i, "'%.200s' matches nothing%s: %s", selectors_text(i),
                       occasion.at_exit ? "" : " so far", advice);
    }
    if (count > LINES_MAX && !reminder)
        log_line("%zu more selectors match nothing; hwprof report lists them", count - LINES_MAX);
}

/* Of the host and the monitor, the one that sets the flag first prints. */
static void take_back_from_monitor(void)
{
    struct hwp_header *header = current_recording()->header;
    uint32_t flags = __atomic_fetch_or(&header->flags, HWP_HEADER_MISSES_PRINTED, __ATOMIC_SEQ_CST);
    for (size_t i = 0; i < selector_count; i++)
        outcomes[i].is_printed |= outcomes[i].is_with_monitor && flags & HWP_HEADER_MISSES_PRINTED;
    has_reminder = false;
}

bool misses_are_reported(void)
{
    return is_reported;
}

void misses_print(struct misses_occasion occasion)
{
    if (has_reminder)
        take_back_from_monitor();
    if (role == PROGRAM_LAUNCHER && (!occasion.at_exit || closes_stderr(run_program_path())))
        return;
    bool explains_again =
        role == PROGRAM_LAUNCHER ? !occasion.has_children : occasion.has_late_modules;
    if (explains_again && seccomp_allows_planner())
        explain_again();
    if (is_reported && occasion.at_exit)
        return;

    /* The first reading finds which selectors are left, and the second keeps their explanations. */
    struct peers peers = ask_peers(!run.is_first || occasion.has_children);
    for (size_t i = 0, count = 0; i < selector_count; i++) {
        struct outcome *outcome = &outcomes[i];
        if (is_open(outcome) && count++ < LINES_MAX && !outcome->peer_advice)
            outcome->peer_advice = memory_keep(LOG_LINE_MAX);
    }
    if (open_count && peers.first_pid)
        peers = ask_peers(true);

    bool another_prints = !run.is_first && first_will_print(&peers);
    if (!occasion.at_exit && (is_reported || another_prints))
        print_briefly();
    else
        print_in_full(&peers, occasion);
}

void misses_remind(struct misses_occasion occasion)
{
    bool has_miss = false;
    for (size_t i = 0; i < selector_count; i++)
        has_miss |= is_open(&outcomes[i]) && outcomes[i].miss;
    if (!has_miss || !log_is_open())
        return;
    struct message lines = monitor_unconnected().message;
    reminder = &lines;
    misses_print(occasion);
    reminder = NULL;
    has_reminder = lines.size && !lines.failed;
    if (has_reminder)
        monitor_tell(REQUEST_REMIND, lines.bytes, lines.size, STDERR_FILENO);
    message_free(&lines);
}

void misses_forget(void)
{
    has_reminder = false;
    has_considered = true;
    for (size_t i = 0; i < selector_count; i++)
        outcomes[i] = (struct outcome){.is_matched = outcomes[i].is_matched, .is_printed = true};
}
