#include "analyzer/output/export/assets.h"
#include "analyzer/output/export/page_data.h"

#include <string.h>

/* Copies the template up to `mark`, and returns what follows that. */
static const char *copy_until(FILE *out, const char *template, const char *mark)
{
    const char *found = strstr(template, mark);
    fwrite(template, 1, (size_t)(found - template), out);
    return found + strlen(mark);
}

int export_html(FILE *out, const struct profile *profile, const struct export_options *options,
                struct error *err)
{
    struct export_options of_page = *options;
    of_page.every_table = true;
    AUTO_SCOPE struct scope scope;
    struct calls calls;
    if (scope_open(&scope, profile, &of_page, err) < 0 ||
        calls_collect(&calls, &scope, EXPORT_HTML_CALLS, err) < 0)
        return err->code;

    const char *rest = copy_until(out, asset_page_html, "{{style}}");
    fputs(asset_page_css, out);
    rest = copy_until(out, rest, "{{data}}");
    page_data_write(out, &scope, &calls);
    rest = copy_until(out, rest, "{{script}}");
    fputs(asset_page_js, out);
    fputs(rest, out);
    calls_free(&calls);
    return export_flush(out, err);
}
