#include "analyzer/util/number.h"

#include "common/util/util.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_DECIMALS = 15 };

static struct number grouped(const char *plain)
{
    struct number number = {0};
    char *out = number.text;
    if (*plain == '-')
        *out++ = *plain++;
    for (size_t left = strspn(plain, "0123456789"); left; left--) {
        *out++ = *plain++;
        if (left > 1 && left % 3 == 1)
            *out++ = ',';
    }
    memcpy(out, plain, strlen(plain) + 1);
    return number;
}

struct number number_count(uint64_t count)
{
    char plain[24];
    snprintf(plain, sizeof plain, "%" PRIu64, count);
    return grouped(plain);
}

struct number number_decimal(double value, int decimals)
{
    char plain[34];
    if (snprintf(plain, sizeof plain, "%.*f", decimals, value) >= (int)sizeof plain)
        snprintf(plain, sizeof plain, "%.3g", value);
    return grouped(plain);
}

/* Three significant digits, in the largest unit that keeps them at 1 or more. */
static struct number scaled(double value, double step, const char *const *units, size_t unit_count)
{
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < unit_count; unit++)
        value /= step;
    double size = fabs(value);
    int decimals = (size < 99.95) + (size < 9.995);
    if (unit == 0 && value == floor(value))
        decimals = 0;
    struct number number = number_decimal(value, decimals);
    if (size > 0 && size < 0.005) /* the first digit that is not 0, with no exponent */
        number = number_decimal(value, (int)fmin(ceil(-log10(size * 1.05)), MOST_DECIMALS));
    size_t length = strlen(number.text);
    snprintf(number.text + length, sizeof number.text - length, "%s", units[unit]);
    return number;
}

struct number number_short(double value)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", "E"};
    return scaled(value, 1000, units, COUNT_OF(units));
}

struct number number_duration(double ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    return scaled(ns, 1000, units, COUNT_OF(units));
}

struct number number_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    return scaled(bytes, 1024, units, COUNT_OF(units));
}

const char *number_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
