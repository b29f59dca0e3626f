#include "analyzer/cmd/operands.h"

#include "analyzer/cmd/options.h"
#include "analyzer/recording/find_recordings.h"
#include "analyzer/util/number.h"
#include "analyzer/util/text.h"
#include "common/util/util.h"

#include <string.h>
#include <sys/stat.h>

/* A folder's bare name, such as "build", may be a function's too. */
static bool is_target(const char *word)
{
    struct stat status;
    bool is_number = *word && !word[strspn(word, "0123456789")];
    return is_number || !strcmp(strrchr(word, '.') ?: "", ".hwp") ||
           (strpbrk(word, "./") && stat(word, &status) == 0 && S_ISDIR(status.st_mode));
}

int operands_load(struct profile **profile, const char *command, char **operands, size_t count,
                  const struct profile_options *loading)
{
    if (is_target(operands[0])) {
        AUTO_FREE char *word = text_shell_word(operands[0]);
        return cli_usage_error("name the function first: hwprof %s FUNCTION %s", command, word);
    }
    struct error err;
    return profile_load(profile, operands + 1, count - 1, loading, &err) < 0 ? cli_fail(&err) : 0;
}

void operands_point_to_rest(char *const *targets, size_t count)
{
    struct paths rest = {0};
    AUTO_FREE char *folder = paths_add_rest_of_run(&rest, targets, count);
    AUTO_FREE char *word = folder ? text_shell_word(folder) : NULL;
    if (rest.count)
        cli_warn("the run has %s more recording%s, which may have the calls; name all of them, or "
                 "their folder: %s",
                 number_count(rest.count).text, number_plural(rest.count), word);
    paths_free(&rest);
}
