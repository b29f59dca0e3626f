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

static bool is_among(const struct stat *file, char *const *paths, size_t count)
{
    struct stat other;
    for (size_t i = 0; i < count; i++)
        if (stat(paths[i], &other) == 0 && other.st_dev == file->st_dev &&
            other.st_ino == file->st_ino)
            return true;
    return false;
}

void operands_point_to_rest(char *const *targets, size_t count)
{
    struct run_member named, other;
    for (size_t i = count; i--;)
        if (!member_read(&named, targets[i]) || member_is_save(&named))
            return;
    AUTO_FREE char *path = count ? realpath(targets[0], NULL) : NULL;
    if (!path)
        return;
    AUTO_FREE char *folder = member_run_folder(&named, path);
    struct paths beside = {0};
    paths_add_below(&beside, folder, member_depth(&named));
    size_t rest = 0;
    for (size_t i = 0; i < beside.count; i++)
        rest += member_read(&other, beside.items[i]) && !member_is_save(&other) &&
                other.header.run_id == named.header.run_id &&
                !is_among(&other.file, targets, count);
    paths_free(&beside);
    AUTO_FREE char *word = text_shell_word(folder);
    if (rest)
        cli_warn("the run has %s more recording%s, which may have the calls; name all of them, or "
                 "their folder: %s",
                 number_count(rest).text, number_plural(rest), word);
}
