#include "common/config/settings.h"

#include "common/util/units.h"
#include "common/util/util.h"

#include <errno.h>
#include <libiberty/safe-ctype.h>
#include <string.h>

enum { VALUE_MAX = 64 };

static bool is_one_of(const char *value, const char *const *words)
{
    for (; *words; words++)
        if (!strcmp(value, *words))
            return true;
    return false;
}

static bool means_off(const char *value)
{
    return is_one_of(value, (const char *[]){"", "0", "off", "no", "n", "false", "none", NULL});
}

static bool means_on(const char *value)
{
    return is_one_of(value, (const char *[]){"1", "on", "yes", "y", "true", NULL});
}

/* A number and one of `units`. Unlike strtod, it takes no sign, exponent or "nan", and the locale
 * plays no part. A comma groups three digits, and is otherwise a decimal point. */
static bool parse_quantity(const char *value, const struct unit_suffix *units, double *quantity)
{
    double number = 0, divisor = 1;
    bool fraction = false, any_digit = false;
    for (;; value++) {
        if (ISDIGIT(*value)) {
            number = 10 * number + (*value - '0');
            divisor *= fraction ? 10 : 1;
            any_digit = true;
        } else if (fraction || !*value || !strchr(".,_", *value)) {
            break;
        } else if (*value == '.' || number == 0 || strspn(value + 1, "0123456789") != 3) {
            fraction = true;
            if (*value == '_')
                return false;
        }
    }
    for (value += strspn(value, " "); any_digit && units->name; units++) {
        if (!strcmp(value, units->name)) {
            *quantity = number * units->scale / divisor;
            return true;
        }
    }
    return false;
}

static const struct unit_suffix sizes[] = {
    {"", 1},         {"b", 1},        {"k", 1 << 10},   {"kb", 1 << 10},  {"kib", 1 << 10},
    {"ki", 1 << 10}, {"m", 1 << 20},  {"mb", 1 << 20},  {"mib", 1 << 20}, {"mi", 1 << 20},
    {"g", 1 << 30},  {"gb", 1 << 30}, {"gib", 1 << 30}, {"gi", 1 << 30},  {0}};

static bool set_kept(struct settings *settings, const char *value)
{
    struct settings_kept kept = {UINT64_MAX, UINT64_MAX};
    double number = 0;
    if (!*value || !strcmp(value, "auto"))
        kept = SETTINGS_DEFAULT.kept;
    else if (means_off(value) ||
             parse_quantity(value, (struct unit_suffix[]){{"", 1}, {0}}, &number))
        kept.count = number < 1e18 ? (uint64_t)number : UINT64_MAX;
    else if (parse_quantity(value, sizes, &number))
        kept.bytes = number < 1e18 ? (uint64_t)number : UINT64_MAX;
    else if (strcmp(value, "all") && strcmp(value, "unlimited"))
        return false;
    settings->kept = kept;
    return true;
}

static bool set_ring(struct settings *settings, const char *value)
{
    double bytes = *value ? 0 : (double)SETTINGS_DEFAULT.ring_bytes;
    if (!means_off(value) && !parse_quantity(value, sizes, &bytes))
        return false;
    /* A ring smaller than one chunk holds no record: "64" is a typo for "64M". */
    if (bytes > (double)SETTINGS_RING_MAX || (bytes > 0 && bytes < 4096))
        return false;
    settings->ring_bytes = (uint64_t)bytes;
    settings->ring_usual_bytes = *value ? (uint64_t)bytes : SETTINGS_DEFAULT.ring_usual_bytes;
    return true;
}

static bool set_stacks(struct settings *settings, const char *value)
{
    static const struct unit_suffix durations[] = {DURATION_UNITS, {0}};
    static const struct unit_suffix counts[] = {{"", 1}, {"k", 1e3}, {0}};
    double one_in = 1, slower_ns = 0;
    if (means_off(value))
        one_in = 0;
    else if (!means_on(value) && strcmp(value, "all") &&
             !parse_quantity(value + (*value == '>'), durations, &slower_ns) &&
             !parse_quantity(value + (strncmp(value, "1/", 2) ? 0 : 2), counts, &one_in))
        return false;
    if (slower_ns > 1e18 || one_in > UINT32_MAX || one_in != (uint32_t)one_in)
        return false;
    settings->stacks_one_in = (uint32_t)one_in;
    settings->stacks_slower_ns = (uint64_t)slower_ns;
    return true;
}

static bool set_budget(struct settings *settings, const char *value)
{
    double ppm = 0;
    if (!means_off(value) &&
        !parse_quantity(value, (struct unit_suffix[]){{"%", 1e4}, {0}}, &ppm)) {
        /* Without the sign, 2 can only be 2%, but 0.5 could be half, or half a percent. */
        if (!parse_quantity(value, (struct unit_suffix[]){{"", 1e4}, {0}}, &ppm) || ppm < 1e4)
            return false;
    }
    if (ppm > 1e6 || (ppm > 0 && ppm < 1))
        return false;
    settings->budget_ppm = (uint32_t)ppm;
    return true;
}

static bool set_flag(bool *flag, const char *value)
{
    if (!means_on(value) && !means_off(value))
        return false;
    *flag = means_on(value);
    return true;
}

static bool set_paused(struct settings *settings, const char *value)
{
    return set_flag(&settings->paused, value);
}

static bool set_heap(struct settings *settings, const char *value)
{
    return set_flag(&settings->heap, value);
}

static bool set_quiet(struct settings *settings, const char *value)
{
    return set_flag(&settings->quiet, value);
}

static bool set_follow_exec(struct settings *settings, const char *value)
{
    return set_flag(&settings->follows_execs, value);
}

static bool set_read(struct settings *settings, const char *value)
{
    if (!*value || !strcmp(value, "auto"))
        settings->read = SETTINGS_READ_AUTO;
    else if (!strcmp(value, "rdpmc"))
        settings->read = SETTINGS_READ_RDPMC;
    else if (!strcmp(value, "read") || !strcmp(value, "read()"))
        settings->read = SETTINGS_READ_READ;
    else
        return false;
    return true;
}

static bool set_probe(struct settings *settings, const char *value)
{
    if (*value && strcmp(value, "auto") && strcmp(value, "c"))
        return false;
    settings->probe_in_c = !strcmp(value, "c");
    return true;
}

/* Unit files and container settings pass quotes and line ends on as they are. */
static bool tidy(const char *value, char tidied[VALUE_MAX])
{
    static const char wrapping[] = " \t\r\n\"'";
    value += strspn(value, wrapping);
    size_t length = strlen(value);
    while (length && strchr(wrapping, value[length - 1]))
        length--;
    for (size_t i = 0; i < length && i < VALUE_MAX - 1; i++)
        tidied[i] = (char)TOLOWER(value[i]);
    return length < VALUE_MAX;
}

int settings_set(struct settings *settings, const char *variable, const char *value,
                 struct error *err)
{
    static const struct {
        const char *name;
        bool (*set)(struct settings *, const char *);
        const char *takes;
    } variables[] = {
        {"HWPROF_RING", set_ring, "a size from 4K to 3G, such as 64M, or 0 for totals only"},
        {"HWPROF_STACKS", set_stacks,
         "all, a whole number N for one call in N, a duration such as 2ms, or off"},
        {"HWPROF_BUDGET", set_budget, "a percentage up to 100%, such as 2%, or off"},
        {"HWPROF_HEAP", set_heap, "1 or 0"},
        {"HWPROF_PAUSED", set_paused, "1 or 0"},
        {"HWPROF_READ", set_read, "auto, rdpmc or read"},
        {"HWPROF_QUIET", set_quiet, "1 or 0"},
        {"HWPROF_FOLLOW_EXEC", set_follow_exec, "1 or 0"},
        {"HWPROF_KEEP_ENDED", set_kept, "a size such as 20M, a number of children, or all"},
        {"HWPROF_PROBE", set_probe, "auto or c"},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        char tidied[VALUE_MAX] = "";
        if (strcmp(variable, variables[i].name))
            continue;
        if (tidy(value ?: "", tidied) && variables[i].set(settings, tidied))
            return 0;
        return error_set(err, -EINVAL, "%s takes %s, not '%.*s'", variable, variables[i].takes,
                         VALUE_MAX, value ?: "");
    }
    return error_set(err, -EINVAL, "%s is not a setting", variable);
}
