#include "analyzer/cli/options.h"

int cmd_explain(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}

int cmd_diff(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}

int cmd_compare(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}
