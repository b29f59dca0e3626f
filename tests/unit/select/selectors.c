#include "common/select/go_name.h"
#include "common/select/match.h"
#include "common/select/prefilter.h"
#include "common/util/near_miss.h"
#include "common/util/util.h"
#include "tests/unit/select/complaints.h"

#include <pthread.h>

static const char put[] = "_ZN5store5Store3putEic";    /* store::Store::put(int, char) */
static const char less[] = "_ZN3BoxIiEltERKS0_";       /* Box<int>::operator<(Box<int> const&) */
static const char lambda[] = "_ZZ3runvENKUliE_clEi";   /* run()::{lambda(int)#1}::operator()(int) */
static const char tagged[] = "_ZN4Node4nameB5cxx11Ev"; /* Node::name[abi:cxx11]() */
static const char old_rust[] = "_ZN3app6engine5parse17h1a2b3c4d5e6f7089E.llvm.123";
static const char new_rust[] = "_RINvNtCs1234_3app6engine5parsemEB4_"; /* ...::parse::<u32> */
/* By clang 19: template <class T> requires std::integral<T> void app::halve(T), for int. */
static const char constrained[] = "_ZN3app5halveIiQsr3stdE8integralIT_EEEvS1_";
/* []<std::integral T>(T) requires (sizeof(T) > 2), in run(). */
static const char generic[] = "_ZZ3runvENK3$_0clITkSt8integraliEEDaT_QgtstS1_Li2E";
static const char attached[] = "_ZN3netW4httpW4core3BoxIiE3putES3_"; /* net::Box@http.core<int> */

static void each_form_matches_what_it_says_and_passes_the_prefilter(void **state)
{
    (void)state;
    static const struct {
        const char *selector, *symbol;
        bool matches;
    } cases[] = {
        {"put", put, true},
        {"tore::put", put, false},
        {"Store", put, false},
        {"::put", put, false},
        {"::store::Store::put", put, true},
        {"Store :: put ( int , char )", put, true},
        {"put(int)", put, false},
        {"put()", put, false},
        {"Store::p?t", put, true},
        {"Store::[gp]ut", put, true},
        {"'Store::p*'", put, false},
        {"_ZN5store*", put, true},
        {"/put$/", put, true},
        {"/^put/", put, false},
        {"/ge{0,1}t|pu{1,2}t/", put, true},
        {"/Store.*?put(.*)?/", put, true},
        {"/char/", put, false},
        {"/put\\(int/", put, true},
        {"Box::operator<", less, true},
        {"Box<long>::operator<", less, false},
        {"fill<char [3]>", "_Z4fillIA3_cEvv", true},
        {"Box::operator<<", less, false},
        {"run()::{lambda(int)#1}::operator()", lambda, true},
        {"run", lambda, false},
        {"Node::name", tagged, true},
        {"Node::name[abi:cxx11]()", tagged, true},
        {"Box::Box", "_ZN3BoxIiEC2Ev", true},
        {"Box::Box", "_ZN3BoxIiED2Ev", false},
        {"~Box", "_ZN3BoxIiED2Ev", true},
        {"operator new", "_Znwm", true},
        {"operator new", "_Znam", false},
        {"operator new[]", "_Znam", true},
        {"write()", "write@@GLIBC_2.2.5", true},
        {"write", "writev", false},
        {"work", "work._omp_fn.0", false},
        {"work [clone .isra.0]", "work.isra.0", true},
        {"work [clone .isra.0]", "work.isra.1", false},
        {"main.run", "main.run", true},
        {"engine::parse", old_rust, true},
        {"engine::parse", new_rust, true},
        {"parse::<u32>", new_rust, true},
        {"parse", "_RNvC05parse", true}, /* in a crate with no name */
        {"parse::<u64>", new_rust, false},
        {"app::halve", constrained, true},
        {"halve<int>(int)", constrained, true},
        {"app::h*", constrained, true},
        {"integral", constrained, false},
        {"run()::$_0::operator()(int)", generic, true},
        {"Box::operator<", "_ZNK3BoxIiEltITkSt8integraliEEbT_", true},
        {"sum<1, 2>", "_Z3sumITpTnDaJLi1ELi2EEEiv", true},
        {"f", "_Z1fITkSt8integraliEvT_.resume", false},
        {"f<int>()::{lambda(int)#2}::operator()", "_ZZ1fITkSt8integraliEvvENKUliE0_clEi", true},
        {"net::Box::put", attached, true},
        {"Box<int>::put(net::Box<int>)", attached, true},
        {"Box::p*", attached, true},
        {"Box@http.core::put", attached, true},
        {"Box@other::put", attached, false},
        {"put@http.core", attached, true},
        {"put@http", attached, false},
        {"get@store(int)", "_ZW5store3geti", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct complaints complaints = {""};
        struct selectors list;
        assert_int_equal(selectors_parse(&list, cases[i].selector, collect, &complaints), 0);
        struct prefilter *prefilter = prefilter_new(&list);
        struct name_extent extent = name_measure(cases[i].symbol);
        const size_t *found;
        if (selectors_pick(&list, cases[i].symbol, NULL) != cases[i].matches ||
            (cases[i].matches &&
             !prefilter_candidates(prefilter, cases[i].symbol, &extent, &found)))
            fail_msg("%s against %s", cases[i].selector, cases[i].symbol);
        prefilter_free(prefilter);
        selectors_free(&list);
    }
}

static void go_names_match_by_tails_and_type_arguments_count_only_where_given(void **state)
{
    (void)state;
    static const char serve[] = "net/http.(*conn).serve", yaml[] = "gopkg.in/yaml%2ev3.Marshal";
    static const char get[] = "x.io/lib.(*Box[go.shape.*uint8,go.shape.struct { A a/b.T }]).Get";
    static const struct {
        const char *selector, *name;
        enum match match;
    } cases[] = {
        {serve, serve, MATCH_NAME},
        {"http.(*conn).serve", serve, MATCH_NAME},
        {"http.(*conn).serve()", serve, MATCH_NAME},
        {"::http.(*conn).serve", serve, MATCH_NONE},
        {"ttp.(*conn).serve", serve, MATCH_NONE},
        {"http.(*onn).serve", serve, MATCH_NONE},
        {"http.(*onn).*", serve, MATCH_NONE},
        {"http.(*conn).*", serve, MATCH_PATTERN},
        {"http.(*).serve", serve, MATCH_PATTERN},
        {"http.(*conn).[rs]erve", serve, MATCH_PATTERN},
        {"net/*", serve, MATCH_PATTERN},
        {"/conn.*serve$/", serve, MATCH_PATTERN},
        {"http.(*conn).serve", "net/http.(*conn).serve.func1", MATCH_NONE},
        {"main.run.func1", "main.run.func1.1", MATCH_NONE},
        {"yaml.v3.Marshal", yaml, MATCH_NAME},
        {"yaml%2ev3.Marshal", yaml, MATCH_NAME},
        {"yaml.v3.*", yaml, MATCH_PATTERN},
        {get, get, MATCH_NAME},
        {"lib.(*Box).Get", get, MATCH_NAME},
        {"lib.(*Box[...]).Get", get, MATCH_NAME},
        {"lib.(*Box[*uint8, struct { A a/b.T }]).Get", get, MATCH_NAME},
        {"lib.(*Box[go.shape.int]).Get", get, MATCH_NONE},
        {"lib.(*Box).G*", get, MATCH_PATTERN},
        {"lib.(*Box[...]).G*", get, MATCH_PATTERN},
        {"lib.(*Box[*]).Get", get, MATCH_PATTERN},
        {"b.*", get, MATCH_NONE},
        {"*uint8*", get, MATCH_NONE},
        {"main.Sum[int]", "main.Sum[go.shape.int_0]", MATCH_NAME},
        {"main.Sum[int]", "main.Sum[go.shape.int8]", MATCH_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct complaints complaints = {""};
        struct selectors list;
        char key[GO_KEY_BYTES], name_key[GO_KEY_BYTES];
        assert_int_equal(selectors_parse(&list, cases[i].selector, collect, &complaints), 0);
        go_name_key(go_name_of_selector(list.items), key);
        go_name_key(cases[i].name, name_key);
        if (list.count != 1 || go_name_match(list.items, cases[i].name) != cases[i].match ||
            selectors_pick(&list, cases[i].name, NULL) != !!cases[i].match ||
            (cases[i].match == MATCH_NAME && strcmp(key, name_key) != 0))
            fail_msg("%s against %s", cases[i].selector, cases[i].name);
        selectors_free(&list);
    }
}

static void commas_separate_only_outside_brackets_quotes_and_slashes(void **state)
{
    (void)state;
    static const char *const items[] = {"f(int, char)", "Map<K, V>::at", "\"a,b\"", "/a{1,2}/@lib*",
                                        "operator<",    "operator>",     "!g"};
    struct complaints complaints = {""};
    struct selectors list;
    selectors_parse(&list,
                    " f(int, char),, Map<K, V>::at ,\"a,b\",/a{1,2}/@lib*,operator<,"
                    "operator>\n!g,!g,",
                    collect, &complaints);
    assert_string_equal(complaints.text, "");
    assert_int_equal(list.count, COUNT_OF(items));
    for (size_t i = 0; i < COUNT_OF(items); i++)
        assert_string_equal(list.items[i].text, items[i]);
    selectors_free(&list);
}

static void a_bad_selector_is_named_and_the_others_stay(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"good,\"open", "closing \" is missing"}, {"good,f@", "file name must follow"},
        {"good,!", "names no function"},          {"good,/tmp/list.txt", "write @FILE"},
        {"good,/a{999}{999}/", "bad selector"},   {"good,@/", "'/'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct complaints complaints = {""};
        struct selectors list;
        assert_int_equal(selectors_parse(&list, cases[i][0], collect, &complaints), 1);
        assert_int_equal(list.count, 1);
        assert_says(complaints.text, cases[i][1]);
        selectors_free(&list);
    }
}

static void a_list_ends_at_its_limits(void **state)
{
    (void)state;
    static const struct {
        const char *suffix;
        size_t limit;
    } kinds[] = {{"", SELECTORS_MAX}, {"*", SELECTORS_PATTERN_MAX}};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        AUTO_FREE char *text = calloc(kinds[kind].limit + 5, 16);
        for (size_t i = 0, length = 0; i < kinds[kind].limit + 5; i++)
            length += (size_t)sprintf(text + length, "f%zu%s,", i, kinds[kind].suffix);
        struct complaints complaints = {""};
        struct selectors list;
        assert_int_equal(selectors_parse(&list, text, collect, &complaints), 1);
        assert_int_equal(list.count, kinds[kind].limit);
        assert_says(complaints.text, "left out");
        selectors_free(&list);
    }
}

static void a_symbol_that_would_demangle_to_gigabytes_is_its_own_name(void **state)
{
    (void)state;
    char symbol[1024] = "_Z1f1AIiiE";
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        sprintf(strchr(symbol, '\0'), "S_IS%c_S%c_E", *digit, *digit);
    AUTO_FREE struct name *name = malloc(sizeof *name);
    name_parse(name, symbol);
    assert_string_equal(name->text, symbol);
}

static void *parse_name(void *name)
{
    name_parse(name, ((struct name *)name)->symbol);
    return NULL;
}

static void a_symbol_that_nests_without_end_fits_in_the_promised_stack(void **state)
{
    (void)state;
    static const char *const nestings[][2] = {
        {"_Z1f", "P"},   {"_Z1f", "1AI"}, {"_Z1f", "U1a"}, {"_Z1fI", "J"},       {"_Z1fI", "Tp"},
        {"_Z1fI", "Tt"}, {"_Z", "Z"},     {"_Z", "Th_"},   {"_Z1fIX", "ng"},     {"_ZN", "1a"},
        {"_Z1f", "B1a"}, {"_Z1f", "Dp"},  {"_Z", "Z1fE"},  {"_Z1fIXil", "di1a"}, {"_R", "I"}};
    static char symbol[NAME_MANGLED_MAX];
    static struct name name;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 20);
    for (size_t i = 0; i < COUNT_OF(nestings); i++) {
        char *end = stpcpy(symbol, nestings[i][0]);
        while (end < symbol + sizeof symbol - 16)
            end = stpcpy(end, nestings[i][1]);
        stpcpy(end, strcmp(nestings[i][0], "_ZN") ? "i" : "Ei");
        name.symbol = symbol;
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, &small, parse_name, &name), 0);
        pthread_join(thread, NULL);
        assert_string_equal(name.text, symbol);
    }
    pthread_attr_destroy(&small);
}

static void a_module_goes_by_its_name_with_or_without_versions(void **state)
{
    (void)state;
    static const char path[] = "/usr/lib/libc.so.6";
    static const char *const fitting[] = {"libc.so.6", "libc.so",   "libc",
                                          "lib?.*",    "lib/libc*", path};
    for (size_t i = 0; i < COUNT_OF(fitting); i++)
        assert_true(match_module(fitting[i], path));
    assert_false(match_module("lib", path));
    assert_false(match_module("libc", "/usr/lib/libcrypto.so.3"));
    assert_true(match_is_runtime(path));
    assert_false(match_is_runtime("/usr/lib/libcrypto.so.3"));
}

static void a_near_miss_is_a_slip_and_not_another_word(void **state)
{
    (void)state;
    static const char *const words[] = {"report", "record", "reset"};
    assert_string_equal(near_miss_find("reprot", words, 3), "report");
    assert_string_equal(near_miss_find("REC", words, 3), "record");
    assert_null(near_miss_find("remove", words, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_matches_what_it_says_and_passes_the_prefilter),
        cmocka_unit_test(go_names_match_by_tails_and_type_arguments_count_only_where_given),
        cmocka_unit_test(commas_separate_only_outside_brackets_quotes_and_slashes),
        cmocka_unit_test(a_bad_selector_is_named_and_the_others_stay),
        cmocka_unit_test(a_list_ends_at_its_limits),
        cmocka_unit_test(a_symbol_that_would_demangle_to_gigabytes_is_its_own_name),
        cmocka_unit_test(a_symbol_that_nests_without_end_fits_in_the_promised_stack),
        cmocka_unit_test(a_module_goes_by_its_name_with_or_without_versions),
        cmocka_unit_test(a_near_miss_is_a_slip_and_not_another_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
