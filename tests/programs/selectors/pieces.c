/* Symbols as compilers and assemblers leave them. Their names are given, so that no compiler's
 * choices matter. */
#include <dlfcn.h>
#include <stdio.h>

volatile long sink;
long total_bytes = 1;

#define FUNCTION(name, symbol)                                                                     \
    void name(void) __asm__(symbol);                                                               \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        sink = sink + __LINE__;                                                                    \
    }

FUNCTION(split, "split")
FUNCTION(split_part, "split.part.0")
FUNCTION(split_cold, "split.cold")
FUNCTION(orphan_part, "orphan.part.0")
FUNCTION(orphan_cold, "only_cold.cold")
FUNCTION(cloned_once, "cloned.isra.0")
FUNCTION(cloned_twice, "cloned.constprop.1")
FUNCTION(private_name, "__acquire")
FUNCTION(jumps_back, "innocent")
FUNCTION(bytecode, "lj_BC_ADDVV")
FUNCTION(like_ocaml, "camlStore__put_123")
FUNCTION(like_haskell, "Store_put_info")
FUNCTION(hostile, "\"bell\a\033[2J\377\"")

void acquire(void) __attribute__((alias("__acquire")));
void take(void) __attribute__((weak, alias("__acquire")));
void savectx(void) __attribute__((alias("innocent")));

#ifdef RUNTIMES
FUNCTION(ocaml_mark, "caml_start_program")
FUNCTION(haskell_mark, "stg_upd_frame_info")
#endif

__attribute__((noinline)) void labelled(void)
{
    sink = sink + 1;
    __asm__ volatile(".globl inner_label\ninner_label:");
    sink = sink + 2;
}

__attribute__((noinline)) void *find_next(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

static __attribute__((noinline)) void file_local(void)
{
    sink = sink + 3;
}

static inline __attribute__((always_inline)) void mix(long value)
{
    sink = sink * value;
}

__attribute__((noinline)) void hash_key(long key)
{
    mix(key);
}

int main(int argc, char **argv)
{
    file_local();
    mix(argc);
    return puts(find_next("puts") ? "found" : argv[0]) < 0;
}
