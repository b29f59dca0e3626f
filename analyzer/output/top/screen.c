#include "analyzer/output/top/screen.h"

#include "analyzer/sample/sampler.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/memory.h"
#include "common/util/util.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

enum {
    LINES_ABOVE = 3,
    LINES_BELOW = 1,
    ESCAPE = 27,
    DELETE = 127,
    CONTROL_U = 21,
    ESCAPE_PATIENCE_MS = 50,
    FIRST_INTERVAL_NS = 250 * 1000 * 1000,
};

struct screen {
    struct interval *interval;
    struct display *display;
    size_t first_row;
    bool typing, helping, held, quit;
};

static size_t page_rows(void)
{
    return (size_t)MAX(LINES - LINES_ABOVE - LINES_BELOW, 1);
}

/* Inserted text is cut at the edge, where added text would wrap. */
static void put_line(int y, const char *text)
{
    if (y < LINES)
        mvinsstr(y, 0, text);
}

static void draw_footer(const struct screen *screen, const struct sheet *sheet)
{
    move(LINES - 1, 0);
    clrtoeol();
    if (screen->typing) {
        printw("Filter: %s", screen->display->filter);
        return;
    }
    char place[80] = "", footer[200];
    if (sheet->line_count < sheet->row_count)
        snprintf(place, sizeof place, "%zu-%zu of %zu  ", sheet->first_row + 1,
                 sheet->first_row + sheet->line_count, sheet->row_count);
    snprintf(footer, sizeof footer, "%s%sq quit  ? help  </> sort  / filter  t threads  c totals%s",
             screen->held ? "HELD  " : "", place,
             interval_sampled(screen->interval) ? "" : "  a per call");
    put_line(LINES - 1, footer);
}

static void draw_table(struct screen *screen)
{
    struct sheet sheet;
    sheet_make(&sheet, screen->interval, screen->display,
               (struct extent){(size_t)COLS, screen->first_row, page_rows()});
    screen->first_row = sheet.first_row;
    put_line(0, sheet.status);
    AUTO_FREE char *notes = memory_asprintf(
        "%s%s%s", sheet.notes, *sheet.notes && *sheet.remark ? "; " : "", sheet.remark);
    put_line(1, notes);
    put_line(LINES_ABOVE - 1, sheet.titles);
    mvchgat(LINES_ABOVE - 1, 0, -1, A_REVERSE, 0, NULL);
    mvchgat(LINES_ABOVE - 1, (int)sheet.sorted_at, (int)sheet.sorted_width, A_BOLD | A_UNDERLINE, 0,
            NULL);
    for (size_t i = 0; i < sheet.line_count; i++)
        put_line(LINES_ABOVE + (int)i, sheet.lines[i]);
    draw_footer(screen, &sheet);
    sheet_free(&sheet);
}

static void draw(struct screen *screen)
{
    erase();
    if (screen->helping)
        mvaddstr(0, 0,
                 "Keys:\n" SCREEN_KEYS "\n\n"
                 "time%, self% and cpu% are shares of one thread's time, so they may pass 100.\n"
                 "> is a lower bound, < an upper bound, ? may be off either way,\n"
                 "~ is an estimate, and - was not counted.\n\n"
                 "Of samples, self is time on the CPU in a function's own code, and total adds\n"
                 "its callees. off-cpu is time blocked or waiting for a CPU, with callees, and\n"
                 "without threads that wait for work. A dot means that no sample fell there.\n\n"
                 "Any key goes back.");
    else
        draw_table(screen);
    curs_set(screen->typing);
    refresh();
}

static void type_filter(struct screen *screen, int key)
{
    char *filter = screen->display->filter;
    size_t length = strlen(filter);
    if (key == ESCAPE || key == CONTROL_U) {
        length = 0;
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (length && (filter[--length] & 0xc0) == 0x80) /* the rest of a UTF-8 character */
            ;
    } else if (key >= ' ' && key <= UINT8_MAX && length + 1 < SHEET_TEXT_BYTES) {
        filter[length++] = (char)key;
    }
    filter[length] = '\0';
    screen->typing = key != ESCAPE && key != '\n' && key != KEY_ENTER;
    screen->first_row = 0;
}

/* The next refresh corrects a position past the last row. */
static size_t row_after(size_t row, int key)
{
    switch (key) {
    case KEY_DOWN:
    case 'j':
        return row + 1;
    case KEY_UP:
    case 'k':
        return row - MIN(row, 1);
    case KEY_NPAGE:
        return row + page_rows();
    case KEY_PPAGE:
        return row - MIN(row, page_rows());
    case KEY_HOME:
        return 0;
    case KEY_END:
        return UINT32_MAX;
    default:
        return row;
    }
}

static void obey(struct screen *screen, int key)
{
    struct display *display = screen->display;
    const struct {
        const char *keys;
        bool *state;
    } switches[] = {
        {"qQ", &screen->quit},   {"?h", &screen->helping},  {"/f", &screen->typing},
        {" ", &screen->held},    {"r", &display->reverse},  {"tH", &display->threads},
        {"c", &display->totals}, {"a", &display->per_call},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (key > 0 && key <= INT8_MAX && strchr(switches[i].keys, key))
            *switches[i].state = !*switches[i].state;
    if (key == '<' || key == KEY_LEFT)
        sheet_move_sort(screen->interval, display, -1);
    if (key == '>' || key == 's' || key == KEY_RIGHT)
        sheet_move_sort(screen->interval, display, 1);
    if (key == ESCAPE)
        display->filter[0] = '\0';
    struct interval *interval = screen->interval;
    if (interval->live && interval->wants_totals != display->totals)
        interval->due_ns = MIN(interval->due_ns, clock_now_ns() + FIRST_INTERVAL_NS);
    interval->wants_totals = display->totals;
    screen->first_row = row_after(screen->first_row, key);
}

/* Returns at a key, a signal or the end of the interval. */
static void take_keys(struct screen *screen)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    poll(&input, 1, screen->held ? -1 : clock_ms_until(screen->interval->due_ns));
    screen->quit = input.revents & (POLLHUP | POLLERR | POLLNVAL);
    for (int key; !screen->quit && (key = getch()) != ERR;) {
        if (key == KEY_RESIZE)
            continue;
        if (screen->helping)
            screen->helping = false;
        else if (screen->typing)
            type_filter(screen, key);
        else
            obey(screen, key);
    }
}

int screen_run(struct interval *interval, struct display *display, uint64_t refreshes,
               struct error *err)
{
    setlocale(LC_CTYPE, "");
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal)
        return error_set(err, -ENOTTY,
                         "the terminal type '%s' is unknown here; set TERM=xterm, or use --batch",
                         getenv("TERM"));
    sampler_guard_suspension();
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_PATIENCE_MS);

    struct screen screen = {.interval = interval, .display = display};
    interval->due_ns = MIN(interval->due_ns, clock_now_ns() + FIRST_INTERVAL_NS);
    int code = 0;
    while (!screen.quit && code == 0) {
        draw(&screen);
        take_keys(&screen);
        if (screen.held || clock_ms_until(interval->due_ns) > 0)
            continue;
        if (refreshes-- == 0)
            break;
        code = interval_advance(interval, err);
    }
    endwin();
    delscreen(terminal);
    return code;
}
