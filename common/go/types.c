#include "common/go/types.h"

#include "common/go/record.h"
#include "common/go/words.h"
#include "common/util/util.h"

/* Offsets in the descriptor of a struct type. */
enum { TYPE_KIND = 23, TYPE_NAME = 40, TYPE_FIELDS = 56, TYPE_SIZE = 80, TYPE_ALIGNMENT = 8 };
enum { KIND_MASK = 31, KIND_STRUCT = 25, FIELDS_MAX = 256 };

struct field_descriptor {
    uint64_t name, type, offset;
};

/* A name is a byte of flags, its length, and its text. */
static struct bytes name_text(struct bytes name)
{
    name = bytes_from(name, 1);
    uint64_t length = bytes_take_leb128(&name, false);
    return bytes_slice(name, 0, length);
}

static bool text_is(struct bytes text, const char *wanted)
{
    return text.size && text.size == strlen(wanted) && !memcmp(text.data, wanted, text.size);
}

/* A type shares its name with the pointer to it, so that starts with a star. */
static uint64_t find_struct(const struct go_table *table, const char *type)
{
    struct bytes types = elf_file_loaded(&table->file, table->types);
    for (size_t at = -table->types % TYPE_ALIGNMENT; at + TYPE_SIZE <= types.size;
         at += TYPE_ALIGNMENT) {
        if ((types.data[at + TYPE_KIND] & KIND_MASK) != KIND_STRUCT)
            continue;
        struct bytes name = name_text(bytes_from(types, go_number_at(types, at + TYPE_NAME, 4)));
        if (name.size && *name.data == '*' && text_is(bytes_from(name, 1), type))
            return table->types + at;
    }
    return 0;
}

bool go_struct_fields(const struct go_table *table, const struct module *module, const char *type,
                      struct go_field *fields, size_t count)
{
    uint64_t descriptor = find_struct(table, type), slice[2];
    struct field_descriptor all[FIELDS_MAX];
    if (!descriptor || !go_words_read(module, descriptor + TYPE_FIELDS, slice, sizeof slice) ||
        slice[1] > FIELDS_MAX || !go_words_read(module, slice[0], all, slice[1] * sizeof *all))
        return false;
    for (struct go_field *field = fields; field < END_OF(fields, count); field++) {
        size_t i = 0;
        while (i < slice[1] &&
               !text_is(name_text(elf_file_loaded(&table->file, all[i].name)), field->name))
            i++;
        if (i == slice[1])
            return false;
        /* Until Go 1.19, the lowest bit said whether the field is embedded. */
        field->offset = table->minor < 19 ? all[i].offset >> 1 : all[i].offset;
    }
    return true;
}
