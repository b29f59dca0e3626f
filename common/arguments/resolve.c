#include "common/arguments/resolve.h"

#include "common/select/syntax.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

enum { WORD = 8, WORD_BITS = 64, POINTERS_MAX = 4 };

/* ---- Following a path ---- */

/* The operand for `bits` bits of the object, from `bit_offset` on. */
static int take_bits(const struct object *object, uint64_t bit_offset, unsigned bits,
                     struct operand *operand, struct error *err)
{
    const struct place *place = &object->place;
    bit_offset += object->bit_offset;
    if (!bits || bit_offset % 8 + bits > WORD_BITS)
        return error_set(err, -ENOTSUP, "only numbers of up to 64 bits can be kept");
    if (place->is_in_memory) {
        *operand = place->address;
        if (operand->load_count == OPERAND_LOADS)
            return error_set(err, -ENOTSUP, "it follows more than %d pointers", OPERAND_LOADS);
        operand->offsets[operand->load_count++] = operand->addend + (int32_t)(bit_offset / 8);
        operand->addend = 0;
        operand->shift = (uint8_t)(bit_offset % 8);
        operand->bits = (uint8_t)bits;
        return 0;
    }
    for (const struct piece *at = place->pieces; at < place->pieces + place->piece_count; at++)
        if (bit_offset >= 8 * at->offset && bit_offset + bits <= 8 * (at->offset + at->size) &&
            bit_offset + bits <= 8 * at->offset + WORD_BITS) {
            *operand =
                (struct operand){(uint8_t)at->start, (uint8_t)at->number,
                                 (uint8_t)(bit_offset - 8 * at->offset), .bits = (uint8_t)bits};
            return 0;
        }
    return error_set(err, -ENOTSUP, "that part of it is not passed to the function");
}

static struct operand address_of(const struct object *object)
{
    struct operand address = object->place.address;
    address.addend += (int32_t)(object->bit_offset / 8);
    return address;
}

/* Goes from a pointer to what lies `offset` bytes past its target. */
static int follow(struct object *object, int64_t offset, Dwarf_Die type, struct error *err)
{
    struct operand address;
    if (offset != (int32_t)offset)
        return error_set(err, -ERANGE, "the index is too large");
    if (take_bits(object, 0, WORD_BITS, &address, err) < 0)
        return err->code;
    address.addend = (int32_t)offset;
    *object = (struct object){type, {true, .address = address}, .is_result = object->is_result};
    return 0;
}

/* Makes a unique_ptr or a shared_ptr the pointer that it begins with. */
static void unwrap_smart_pointer(struct object *object)
{
    const char *name = type_name(&object->type);
    if (!syntax_starts_with(name, "unique_ptr<") && !syntax_starts_with(name, "shared_ptr<"))
        return;
    struct shape shape;
    type_shape(&object->type, &shape);
    if (shape.count && type_is_pointer(&shape.scalars[0].type) &&
        (shape.count == 1 || *name == 's')) {
        object->type = shape.scalars[0].type;
        object->bit_offset += 8 * shape.scalars[0].offset;
    }
}

static const char *name_for_people(Dwarf_Die *type)
{
    return *type_name(type) ? type_name(type) : "its type";
}

static int step_to_field(struct object *object, const char *name, struct error *err)
{
    if (!object->type.addr)
        return error_set(err, -ENOENT,
                         "there is no debug information for the field '%s'; give its offset in "
                         "bytes, as in arg1->16, or install the debug package",
                         name);
    for (unsigned i = 0; i < POINTERS_MAX; i++) {
        unwrap_smart_pointer(object);
        if (type_is_pointer(&object->type) && follow(object, 0, type_of(&object->type), err) < 0)
            return err->code;
    }
    if (!type_is_struct(&object->type))
        return error_set(err, -ENOENT, "what comes before '%s' is no struct, and points to none",
                         name);
    if (!type_define(&object->type))
        return error_set(err, -ENOENT,
                         "the debug information does not define %.100s; give the offset of '%s' in "
                         "bytes, as in arg1->16",
                         type_name(&object->type), name);
    struct field field;
    if (!type_find_field(&object->type, name, &field)) {
        char fields[400];
        type_list_fields(&object->type, fields, sizeof fields);
        return error_set(err, -ENOENT, "%.100s has no field '%s'; it has %s",
                         name_for_people(&object->type), name, *fields ? fields : "none");
    }
    object->is_last_field = field.is_last;
    object->type = field.type;
    object->bit_offset += field.bit_offset;
    object->bits = field.bits;
    return 0;
}

static bool has_several_dimensions(Dwarf_Die *array)
{
    unsigned count = 0;
    FOR_EACH_CHILD (child, array)
        count += dwarf_tag(&child) == DW_TAG_subrange_type;
    return count > 1;
}

/* Of C++ or of Rust, whose references are pointers in DWARF. */
static bool is_reference(Dwarf_Die *type)
{
    return type_is_pointer(type) &&
           (type_tag(type) != DW_TAG_pointer_type || *type_name(type) == '&');
}

/* Whether an index applies to the pointer's target, and does not step over it. So it does for a
 * reference, though *r is the target itself, and for Go's pointer to an array. */
static bool indexes_target(Dwarf_Die *type, int32_t index)
{
    Dwarf_Die target = type_of(type);
    bool is_array = type_tag(&target) == DW_TAG_array_type;
    if (is_reference(type))
        return index || is_array || type_is_pointer(&target);
    return type_is_pointer(type) && *type_name(type) == '*' && is_array;
}

static int step_to_element(struct object *object, int32_t index, struct error *err)
{
    if (!object->type.addr)
        return follow(object, (int64_t)index * WORD, object->type, err);
    if (indexes_target(&object->type, index) && follow(object, 0, type_of(&object->type), err) < 0)
        return err->code;
    unwrap_smart_pointer(object);
    Dwarf_Die element = type_of(&object->type);
    type_define(&element);
    int64_t offset = (int64_t)((uint64_t)index * type_size(&element));
    if (type_is_pointer(&object->type) && (!index || type_size(&element)))
        return follow(object, offset, element, err);
    if (type_tag(&object->type) != DW_TAG_array_type || has_several_dimensions(&object->type) ||
        offset < 0 || offset > INT32_MAX)
        return error_set(err, -EINVAL, "what comes before [%d] is no pointer and no plain array",
                         index);
    object->type = element;
    object->bit_offset += 8 * (uint64_t)offset;
    return 0;
}

static int find_object(struct callable *callable, const struct spec_path *path, char format,
                       struct object *object, struct error *err)
{
    int result =
        parameters_find(callable, path, (char)(path->step_count ? 0 : format), object, err);
    for (const struct spec_step *step = path->steps;
         !result && step < path->steps + path->step_count; step++)
        if (step->kind == SPEC_FIELD)
            result = step_to_field(object, step->field, err);
        else if (step->kind == SPEC_INDEX)
            result = step_to_element(object, step->number, err);
        else
            result = follow(object, step->number, (Dwarf_Die){0}, err);
    return result;
}

/* ---- Strings ---- */

enum string_kind { STRING_NONE, STRING_C, STRING_VIEW, STRING_LIBSTDCXX, STRING_LIBCXX };

static int take_counted(const struct object *object, uint64_t pointer_offset,
                        uint64_t length_offset, uint64_t length_size, struct argument *argument,
                        struct error *err)
{
    argument->form = ARGUMENT_COUNTED_STRING;
    return take_bits(object, 8 * pointer_offset, WORD_BITS, &argument->value, err)
               ?: take_bits(object, 8 * length_offset, 8 * (unsigned)length_size, &argument->length,
                            err);
}

static int take_std_string(const struct object *object, enum string_kind kind,
                           struct argument *argument, struct error *err)
{
    if (kind == STRING_LIBSTDCXX)
        return take_counted(object, 0, WORD, WORD, argument, err);
    argument->form = kind == STRING_LIBCXX ? ARGUMENT_LIBCXX_STRING : ARGUMENT_C_STRING;
    if (kind == STRING_C) /* libstdc++'s old ABI */
        return take_bits(object, 0, WORD_BITS, &argument->value, err);
    argument->value = address_of(object);
    return object->place.is_in_memory ? 0 : error_set(err, -ENOTSUP, "it is not passed whole");
}

static bool names_length(const char *name)
{
    static const char *const names[] = {"len",    "length", "size",   "len_",       "length_",
                                        "size_",  "_M_len", "__size", "__size_",    "m_length",
                                        "m_size", "m_len",  "_len",   "str_length", "iov_len"};
    for (size_t i = 0; name && i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

/* A struct with one pointer to bytes and one length, as string_view, Rust's &str and String, Go's
 * string and []byte, and most servers' own strings are. */
static bool find_counted(Dwarf_Die *type, struct scalar *pointer, struct scalar *length)
{
    struct shape shape;
    type_shape(type, &shape);
    unsigned pointers = 0, lengths = 0;
    for (struct scalar *at = shape.scalars; at < shape.scalars + shape.count; at++) {
        Dwarf_Die target = type_of(&at->type);
        if (type_is_pointer(&at->type) && (type_is_byte(&target) || !target.addr)) {
            *pointer = *at;
            pointers++;
        } else if (!at->is_float && !type_is_pointer(&at->type) && names_length(at->name)) {
            *length = *at;
            lengths++;
        }
    }
    return type_is_struct(type) && pointers == 1 && lengths == 1 && !shape.has_more &&
           !shape.has_variants && !shape.has_array;
}

/* Whether it is shown as a string when no format is given. */
static bool is_text(Dwarf_Die *type)
{
    Dwarf_Die target = type_of(type);
    struct scalar pointer, length;
    const char *name = type_name(type);
    if (!type_is_struct(type))
        return (type_is_pointer(type) || type_tag(type) == DW_TAG_array_type) &&
               type_is_byte(&target) && !strcmp(type_name(&target), "char");
    return type_std_string(type) ||
           ((strcasestr(name, "str") || !strcmp(name, "Slice")) && !strchr(name, '[') &&
            !syntax_starts_with(name, "Vec<") && find_counted(type, &pointer, &length));
}

static int take_typed_string(struct object *object, struct argument *argument, struct error *err)
{
    unwrap_smart_pointer(object);
    Dwarf_Die target = type_of(&object->type);
    if (type_is_pointer(&object->type) && type_is_struct(&target) &&
        follow(object, 0, target, err) < 0)
        return err->code;
    const char *scope = type_std_string(&object->type);
    struct scalar pointer, length;
    if (scope)
        return take_std_string(object,
                               *scope != '_'           ? STRING_C
                               : !strcmp(scope, "__1") ? STRING_LIBCXX
                                                       : STRING_LIBSTDCXX,
                               argument, err);
    if (find_counted(&object->type, &pointer, &length)) {
        argument->is_length_signed = type_encoding(&length.type) == DW_ATE_signed;
        return take_counted(object, pointer.offset, length.offset, length.size, argument, err);
    }
    argument->form = ARGUMENT_C_STRING;
    if (type_tag(&object->type) == DW_TAG_array_type && type_is_byte(&target) &&
        object->place.is_in_memory) {
        argument->value = address_of(object);
        bool is_flexible = object->is_last_field && type_size(&object->type) == 1;
        argument->array_bytes = is_flexible ? 0 : (uint32_t)type_size(&object->type);
        return 0;
    }
    bool is_address =
        type_is_pointer(&object->type)
            ? !target.addr || type_is_byte(&target)
            : type_encoding(&object->type) == DW_ATE_unsigned && type_size(&object->type) == WORD;
    if (!is_address)
        return error_set(err, -EINVAL, "%.100s is no string, and points to none",
                         name_for_people(&object->type));
    return take_bits(object, 0, WORD_BITS, &argument->value, err);
}

static enum string_kind kind_in_signature(const char *parameter, size_t length)
{
    char type[256]; /* its start tells a string */
    snprintf(type, sizeof type, "%.*s", (int)length, parameter);
    if (syntax_starts_with(type, "std::__cxx11::basic_string<char,"))
        return STRING_LIBSTDCXX;
    if (syntax_starts_with(type, "std::__1::basic_string<char,"))
        return STRING_LIBCXX;
    if (strstr(type, "basic_string_view<char,") && syntax_starts_with(type, "std::"))
        return STRING_VIEW;
    return strstr(type, "char") && strchr(type, '*') && !strchr(type, '<') ? STRING_C : STRING_NONE;
}

/* A C++ symbol has the types of the parameters. It does not say whether `this`, or the address of
 * the result, comes before them. So each parameter that could be in that register has a say. */
static int find_kind_by_symbol(const struct callable *callable, unsigned position,
                               enum string_kind *kind, struct error *err)
{
    const char *at = syntax_find_parameters(callable->name);
    bool is_member = strstr(at, ") const"), may_be_member = syntax_next_scope(callable->name);
    *kind = STRING_NONE;
    for (unsigned word = 1; *at == '(' || *at == ','; word++) {
        const char *start = at + 1 + (at[1] == ' ');
        for (at = start; *at && *at != ',' && *at != ')';)
            at = syntax_next(at);
        enum string_kind found = kind_in_signature(start, (size_t)(at - start));
        bool is_candidate = (position == word && !is_member) ||
                            (position == word + 1 && (may_be_member || !*kind)) ||
                            (position == word + 2 && may_be_member && !*kind);
        if (is_candidate && found && *kind && found != *kind && may_be_member && position == word)
            return error_set(err, -ENOENT,
                             "without debug information it is not known which kind of string this "
                             "is; write arg%u/S for a std::string, or arg%u->0/s for its bytes",
                             position, position);
        *kind = is_candidate && found ? found : *kind;
        word += found == STRING_VIEW && at[-1] != '&' && at[-1] != '*';
        word -= syntax_starts_with(start, "double") || syntax_starts_with(start, "float")
                    ? at[-1] != '&' && at[-1] != '*'
                    : 0;
    }
    return 0;
}

/* The two words of a string that has no type: in memory, or in two registers. */
static int take_pair(struct callable *callable, const struct spec_path *path, struct object *first,
                     bool is_length_first, struct argument *argument, struct error *err)
{
    if (first->place.is_in_memory)
        return take_counted(first, is_length_first ? WORD : 0, is_length_first ? 0 : WORD, WORD,
                            argument, err);
    struct spec_path next = *path;
    struct object second;
    next.position++;
    argument->form = ARGUMENT_COUNTED_STRING;
    return find_object(callable, &next, 0, &second, err)
               ?: take_bits(is_length_first ? &second : first, 0, WORD_BITS, &argument->value, err)
                      ?: take_bits(is_length_first ? first : &second, 0, WORD_BITS,
                                   &argument->length, err);
}

static int take_untyped_string(struct callable *callable, const struct argument_spec *spec,
                               struct object *object, struct argument *argument, struct error *err)
{
    const struct spec_path *path = &spec->path;
    bool is_of_libcxx = strstr(callable->name, "std::__1::");
    enum string_kind kind = STRING_NONE;
    if (spec->format == 'S')
        kind = is_of_libcxx ? STRING_LIBCXX : STRING_LIBSTDCXX;
    else if (callable->language != LANGUAGE_C)
        return take_pair(callable, path, object, false, argument, err);
    else if (path->root == SPEC_RESULT && !path->step_count && strstr(callable->symbol, "B5cxx11"))
        return error_set(err, -ENOENT,
                         "without debug information the type of its result is not known; write "
                         "retval/S if it is a std::string");
    else if (path->root == SPEC_POSITION && !path->step_count && !callable->die.addr &&
             find_kind_by_symbol(callable, path->position, &kind, err) < 0)
        return err->code;
    if (kind == STRING_VIEW)
        return take_pair(callable, path, object, !is_of_libcxx, argument, err);
    if (kind == STRING_LIBSTDCXX || kind == STRING_LIBCXX)
        return follow(object, 0, object->type, err) ?: take_std_string(object, kind, argument, err);
    argument->form = ARGUMENT_C_STRING;
    return take_bits(object, 0, WORD_BITS, &argument->value, err);
}

/* ---- Numbers ---- */

static enum hwp_value_kind usual_kind(unsigned encoding)
{
    switch (encoding) {
    case DW_ATE_address:
        return HWP_VALUE_HEX;
    case DW_ATE_boolean:
        return HWP_VALUE_BOOLEAN;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return HWP_VALUE_UNSIGNED;
    default:
        return HWP_VALUE_SIGNED;
    }
}

static int take_number(struct object *object, char format, unsigned size, struct argument *argument,
                       struct error *err)
{
    Dwarf_Die *type = &object->type;
    unsigned encoding = type_encoding(type);
    if (type->addr && (!encoding || encoding == DW_ATE_complex_float)) {
        char fields[300] = "";
        if (type_is_struct(type) && type_define(type))
            type_list_fields(type, fields, sizeof fields);
        return error_set(err, -EINVAL, "%.100s is no number; add /s if it holds text%s%s",
                         name_for_people(type), *fields ? ", or name one of its fields: " : "",
                         fields);
    }
    bool is_float = format ? format == 'f' : encoding == DW_ATE_float;
    if (type->addr && is_float != (encoding == DW_ATE_float) && format != 'x')
        return error_set(err, -EINVAL,
                         "it is %s float, so /%c would misread it; leave the format out",
                         is_float ? "no" : "a", format);
    unsigned bits = object->bits ?: type->addr ? 8 * (unsigned)type_size(type) : WORD_BITS;
    if (size && size < bits && !(is_float && type->addr))
        bits = size;
    argument->form = ARGUMENT_NUMBER;
    argument->kind = (uint8_t)(is_float ? (bits == 32 ? HWP_VALUE_FLOAT : HWP_VALUE_DOUBLE)
                               : format ? (enum hwp_value_kind)format
                                        : usual_kind(encoding));
    if (is_float && bits != 32 && bits != 64)
        return error_set(err, -ENOTSUP, "only floats of 32 or 64 bits can be kept");
    return take_bits(object, 0, bits, &argument->value, err);
}

static int take_given_length(struct callable *callable, const struct argument_spec *spec,
                             struct object *object, struct argument *argument, struct error *err)
{
    struct object length;
    struct argument number = {0};
    if (find_object(callable, &spec->length, 0, &length, err) < 0 ||
        take_number(&length, 0, 0, &number, err) < 0)
        return err->code;
    if (length.is_result != object->is_result)
        return error_set(err, -EINVAL,
                         "a string and its length must both be arguments, or results");
    argument->form = ARGUMENT_COUNTED_STRING;
    argument->length = number.value;
    argument->is_length_signed = number.kind == HWP_VALUE_SIGNED;
    if (type_tag(&object->type) != DW_TAG_array_type || !object->place.is_in_memory)
        return take_bits(object, 0, WORD_BITS, &argument->value, err);
    argument->value = address_of(object);
    return 0;
}

/* A reference stands for what it refers to, unless /x asks for the address. */
static bool is_transparent(Dwarf_Die *type, char format)
{
    Dwarf_Die target = type_of(type);
    return is_reference(type) && format != 'x' && target.addr &&
           (type_encoding(&target) || is_text(&target));
}

int resolve_argument(struct callable *callable, const struct argument_spec *spec,
                     struct argument *argument, struct error *err)
{
    struct object object;
    char format =
        (char)(spec->path.root == SPEC_FLOAT_POSITION && !spec->format ? 'f' : spec->format);
    if (find_object(callable, &spec->path, format, &object, err) < 0 ||
        (is_transparent(&object.type, format) &&
         follow(&object, 0, type_of(&object.type), err) < 0))
        return err->code;
    *argument = (struct argument){.is_result = object.is_result};
    if (format ? format != 's' && format != 'S' : !is_text(&object.type))
        return take_number(&object, format, spec->size, argument, err);
    argument->most_bytes = spec->size ?: HWP_STRING_BYTES;
    if (spec->has_length)
        return take_given_length(callable, spec, &object, argument, err);
    return object.type.addr ? take_typed_string(&object, argument, err)
                            : take_untyped_string(callable, spec, &object, argument, err);
}
