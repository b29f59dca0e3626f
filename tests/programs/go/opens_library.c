/* Calls Run in the library that its argument names. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : 0;
    if (!library)
        return 1;
    ((void (*)(void))dlsym(library, "Run"))();
    return 0;
}
