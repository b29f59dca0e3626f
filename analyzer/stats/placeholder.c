#include "analyzer/cli/options.h"

int cmd_compare(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}
