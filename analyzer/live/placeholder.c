#include "analyzer/cli/options.h"

int cmd_start(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}

int cmd_stop(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}

int cmd_reset(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}

int cmd_top(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}

int cmd_serve(int argc, char **argv)
{
    return cli_error("%s is not built yet", argv[argc - argc]);
}
