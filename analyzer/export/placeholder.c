#include "analyzer/cli/options.h"
#include "analyzer/export/export.h"

#include <errno.h>

int cmd_export(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}

int export_pprof(FILE *out, const struct profile *profile, const struct export_options *options,
                 struct error *err)
{
    (void)out, (void)profile, (void)options;
    return error_set(err, -ENOSYS, "pprof is not built yet");
}

int export_html(FILE *out, const struct profile *profile, const struct export_options *options,
                struct error *err)
{
    return export_pprof(out, profile, options, err);
}
