/* Loads the library that it is given, and calls its IFUNC seven times. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    void (*sum)(void) = library ? (void (*)(void))dlsym(library, "sum") : 0;
    for (int i = 0; sum && i < 7; i++)
        sum();
    return !sum;
}
