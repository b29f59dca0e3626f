#include "analyzer/cmd/operands.h"

#include <string.h>
#include <sys/stat.h>

/* A folder's bare name, such as "build", may be a function's too. */
bool operand_is_target(const char *word)
{
    struct stat status;
    bool is_number = *word && !word[strspn(word, "0123456789")];
    return is_number || !strcmp(strrchr(word, '.') ?: "", ".hwp") ||
           (strpbrk(word, "./") && stat(word, &status) == 0 && S_ISDIR(status.st_mode));
}
