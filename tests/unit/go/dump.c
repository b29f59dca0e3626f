/* Prints what common/go reads of a program, for tests/e2e/test_go_table.py to compare with what the
 * program's own runtime says: the frames at each hexadecimal address on standard input. */
#include "common/go/pclntab.h"
#include "common/util/util.h"

#include <inttypes.h>

static void print_frames(const struct go_table *table, uint64_t file_vaddr)
{
    struct go_function function;
    struct go_frame frames[64];
    if (!go_function_at(table, file_vaddr, &function))
        return;
    size_t count = go_frames_at(table, &function, file_vaddr, frames, COUNT_OF(frames));
    for (size_t i = 0; i < count; i++)
        printf("%" PRIx64 "\t%s\t%s\t%u\t%d\t%u\n", file_vaddr, frames[i].name, frames[i].file,
               frames[i].line, go_frame_size(table, &function, file_vaddr), function.flags);
}

int main(int argc, char **argv)
{
    struct module module;
    struct go_table table;
    struct error err = {.text = "name one program"};
    if (argc != 2 || module_open(&module, argv[1], argv[1], "", &err) < 0 ||
        go_table_open(&table, &module, &err) < 0) {
        fprintf(stderr, "%s\n", err.text);
        return 1;
    }
    printf("%s\n", table.version);
    for (char line[32]; fgets(line, sizeof line, stdin);)
        print_frames(&table, strtoull(line, NULL, 16));
    go_table_close(&table);
    module_close(&module);
    return 0;
}
