/* One thread spins for ever in generated code, with no register changing. The other answers each
 * line of its input, with a call of `step`. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __aarch64__
static const char jump_to_itself[] = {0, 0, 0, 0x14};
#else
static const char jump_to_itself[] = "\xeb\xfe";
#endif

__attribute__((noipa)) int step(void)
{
    return puts("stepped") < 0 || fflush(stdout);
}

int main(void)
{
    char *code = mmap(NULL, sizeof jump_to_itself, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, jump_to_itself, sizeof jump_to_itself);
    __builtin___clear_cache(code, code + sizeof jump_to_itself);
    pthread_t spinner;
    int error = pthread_create(&spinner, NULL, (void *(*)(void *))code, NULL);
    for (char line[64]; !error && fgets(line, sizeof line, stdin);)
        error = step();
    return error;
}
