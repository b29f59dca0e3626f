/* Usage: plugin_host [--forever] LIBRARY...
 * Loads, runs and unloads each in turn, so that they have the same addresses. */
#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

int main(int argc, char **argv)
{
    volatile bool is_forever = argc > 1 && !strcmp(argv[1], "--forever");
    for (int i = 1 + is_forever; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library)
            return 1;
        void (*run)(void) = (void (*)(void))dlsym(library, "run");
        do
            run();
        while (is_forever);
        dlclose(library);
    }
    return 0;
}
