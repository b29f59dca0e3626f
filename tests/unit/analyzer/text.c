/* Names, numbers and progress as they are shown. */
#include "analyzer/util/text.h"
#include "analyzer/util/number.h"
#include "analyzer/util/terminal.h"
#include "common/util/util.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static void assert_shortens(const char *name, size_t columns, const char *wanted)
{
    AUTO_FREE char *shortened = text_shorten(name, columns);
    assert_string_equal(shortened, wanted);
}

static void template_arguments_go_first_then_parameters_then_the_middle(void **state)
{
    (void)state;
    const char *name = "Cache<std::vector<unsigned long> >::insert(unsigned long)";
    assert_shortens(name, 80, name);
    assert_shortens(name, 50, "Cache<std::vector<...> >::insert(unsigned long)");
    assert_shortens(name, 40, "Cache<...>::insert(unsigned long)");
    assert_shortens(name, 25, "Cache<...>::insert(...)");
    assert_shortens(name, 19, "Cache...insert(...)");
}

static void an_operators_brackets_are_not_a_template(void **state)
{
    (void)state;
    assert_shortens("Box<unsigned long>::operator<<(int)", 30, "Box<...>::operator<<(int)");
}

static void a_shortened_name_always_fits(void **state)
{
    (void)state;
    const char *names[] = {"日本語の関数の名前です::処理<日本>(語)", "\x1b[2J\xff\xfe<<<<((((",
                           ">>))",
                           "e\xcc\x81"
                           "e\xcc\x81"
                           "e\xcc\x81xyz"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t columns = 0; columns < 40; columns++) {
            AUTO_FREE char *shortened = text_shorten(names[i], columns);
            AUTO_FREE char *again = text_printable(shortened);
            assert_in_range(text_width(shortened), 0, columns);
            assert_string_equal(shortened, again);
        }
}

static void lines_break_at_spaces_or_else_between_characters(void **state)
{
    (void)state;
    assert_int_equal(text_line_length("one two three", 7), strlen("one two"));
    assert_int_equal(text_line_length("one two three", 6), strlen("one"));
    assert_int_equal(text_line_length("日本語", 5), strlen("日本"));
    assert_int_equal(text_line_length("日本語", 1), strlen("日"));
}

static void numbers_change_their_unit_where_they_round_up(void **state)
{
    (void)state;
    assert_string_equal(number_duration(999).text, "999 ns");
    assert_string_equal(number_duration(999600).text, "1.00 ms");
    assert_string_equal(number_duration(86400e9).text, "86,400 s");
    assert_string_equal(number_short(9996).text, "10.0k");
    assert_string_equal(number_short(0.0002).text, "0.0002");
    assert_string_equal(number_short(0.00004).text, "0.00004");
    assert_string_equal(number_short(0.000099).text, "0.0001");
    assert_string_equal(number_bytes(4096).text, "4.00 KiB");
    assert_string_equal(number_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(number_decimal(999.96, 1).text, "1,000.0");
}

static void progress_waits_then_shows_on_a_terminal_and_is_erased(void **state)
{
    (void)state;
    AUTO_CLOSE int screen = posix_openpt(O_RDWR | O_NOCTTY);
    assert_int_equal(unlockpt(screen), 0);
    AUTO_CLOSE int terminal = open(ptsname(screen), O_RDWR | O_NOCTTY);
    AUTO_CLOSE int saved = dup(STDERR_FILENO);
    setenv("TERM", "xterm", 1);
    dup2(terminal, STDERR_FILENO);
    struct progress progress = {.label = "reading"};
    progress_update(&progress, 1, 4);
    progress.next_ns = 1;
    progress_update(&progress, 2, 4);
    progress_end(&progress);
    fputc('$', stderr);
    dup2(saved, STDERR_FILENO);
    char shown[64] = "";
    for (char *end = shown; end < shown + sizeof shown - 1 && !strchr(shown, '$'); end++)
        assert_int_equal(read(screen, end, 1), 1);
    assert_string_equal(shown, "\rreading: 50%\033[K\r\033[K$");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(template_arguments_go_first_then_parameters_then_the_middle),
        cmocka_unit_test(an_operators_brackets_are_not_a_template),
        cmocka_unit_test(a_shortened_name_always_fits),
        cmocka_unit_test(lines_break_at_spaces_or_else_between_characters),
        cmocka_unit_test(numbers_change_their_unit_where_they_round_up),
        cmocka_unit_test(progress_waits_then_shows_on_a_terminal_and_is_erased),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
