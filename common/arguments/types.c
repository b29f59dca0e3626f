#include "common/arguments/types.h"

#include "common/util/util.h"

#include <string.h>
#include <sys/param.h>

enum { DEPTH_MAX = 16, VISITS_MAX = 20000, POINTER_BYTES = 8, STD_STRING_BYTES = 32 };

uint64_t type_number(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? 0 : number;
}

bool type_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    bool flag;
    return !dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) && flag;
}

Dwarf_Die type_of(Dwarf_Die *die)
{
    Dwarf_Attribute found;
    Dwarf_Die type, in_type_unit;
    if (!die->addr || !dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &found), &type) ||
        dwarf_peel_type(&type, &type) != 0)
        return (Dwarf_Die){0};
    return dwarf_formref_die(dwarf_attr(&type, DW_AT_signature, &found), &in_type_unit)
               ? in_type_unit
               : type;
}

int type_tag(Dwarf_Die *type)
{
    return type->addr ? dwarf_tag(type) : 0;
}

const char *type_name(Dwarf_Die *type)
{
    return (type->addr ? dwarf_diename(type) : NULL) ?: "";
}

bool type_is_pointer(Dwarf_Die *type)
{
    int tag = type_tag(type);
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type || tag == DW_TAG_subroutine_type /* Go's func */ ||
           tag == DW_TAG_unspecified_type /* nullptr_t */;
}

bool type_is_struct(Dwarf_Die *type)
{
    int tag = type_tag(type);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

uint64_t type_size(Dwarf_Die *type)
{
    Dwarf_Word size;
    if (type_is_pointer(type))
        return POINTER_BYTES;
    return type->addr && !dwarf_aggregate_size(type, &size) ? size : 0;
}

unsigned type_encoding(Dwarf_Die *type)
{
    if (type_is_pointer(type))
        return DW_ATE_address;
    Dwarf_Die base = type_tag(type) == DW_TAG_enumeration_type ? type_of(type) : *type;
    if (type_tag(&base) == DW_TAG_base_type)
        return (unsigned)type_number(&base, DW_AT_encoding);
    return type_tag(type) == DW_TAG_enumeration_type ? DW_ATE_signed : 0;
}

bool type_is_byte(Dwarf_Die *type)
{
    return type_tag(type) == DW_TAG_base_type && type_size(type) == 1 &&
           type_encoding(type) != DW_ATE_boolean;
}

/* The names of the namespaces and classes around a type, from the inside out. */
static void scope_of(Dwarf_Die *type, char *text, size_t size)
{
    AUTO_FREE Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes_die(type, &scopes);
    *text = '\0';
    for (int i = 1; i < count - 1; i++)
        snprintf(text + strlen(text), size - strlen(text), "%s ", type_name(&scopes[i]));
}

const char *type_std_string(Dwarf_Die *type)
{
    static const char *const scopes[][2] = {
        {"__cxx11 std ", "__cxx11"}, {"__1 std ", "__1"}, {"std ", "std"}};
    if (strncmp(type_name(type), "basic_string<char,", strlen("basic_string<char,")) != 0)
        return NULL;
    char scope[64];
    scope_of(type, scope, sizeof scope);
    for (size_t i = 0; i < COUNT_OF(scopes); i++)
        if (!strcmp(scope, scopes[i][0]))
            return scopes[i][1];
    return NULL;
}

struct search {
    const char *name;
    char scope[512];
};

static bool find_definition(Dwarf_Die *parent, const struct search *search, unsigned depth,
                            Dwarf_Die *found)
{
    FOR_EACH_CHILD (child, parent) {
        bool is_scope = dwarf_tag(&child) == DW_TAG_namespace || type_is_struct(&child);
        const char *name = is_scope ? type_name(&child) : "";
        char scope[sizeof search->scope];
        if (type_is_struct(&child) && !strcmp(name, search->name) &&
            !dwarf_hasattr(&child, DW_AT_declaration)) {
            scope_of(&child, scope, sizeof scope);
            *found = child;
            if (!strcmp(scope, search->scope))
                return true;
        }
        if (*name && depth < DEPTH_MAX && strstr(search->scope, name) &&
            find_definition(&child, search, depth + 1, found))
            return true;
    }
    return false;
}

static bool find_in_file(Dwarf *dwarf, const struct search *search, Dwarf_Die *found)
{
    Dwarf_Die unit, split;
    for (Dwarf_CU *cu = NULL; dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, &split);)
        if (unit.addr && find_definition(split.addr && !dwarf_haschildren(&unit) ? &split : &unit,
                                         search, 0, found))
            return true;
    return false;
}

bool type_define(Dwarf_Die *type)
{
    if (!type_is_struct(type) || !dwarf_hasattr(type, DW_AT_declaration))
        return type->addr;
    struct search search = {.name = type_name(type)};
    scope_of(type, search.scope, sizeof search.scope);
    Dwarf *dwarf = dwarf_cu_getdwarf(type->cu);
    Dwarf_Die found;
    if (!find_in_file(dwarf, &search, &found) &&
        !find_in_file(dwarf_getalt(dwarf), &search, &found))
        return false;
    *type = found;
    return true;
}

/* A static member is only declared, and a virtual base has an expression for its offset. */
static bool read_field(Dwarf_Die *die, struct field *field)
{
    int tag = dwarf_tag(die);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(die, DW_AT_declaration) || type_number(die, DW_AT_virtuality))
        return false;
    Dwarf_Attribute location;
    Dwarf_Word offset = 0;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_attr(die, DW_AT_data_member_location, &location) &&
        dwarf_formudata(&location, &offset) != 0) {
        if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1 ||
            operations->atom != DW_OP_plus_uconst)
            return false;
        offset = operations->number;
    }
    *field = (struct field){type_of(die), 8 * offset + type_number(die, DW_AT_data_bit_offset),
                            .bits = (unsigned)type_number(die, DW_AT_bit_size)};
    if (dwarf_hasattr(die, DW_AT_bit_offset)) /* before DWARF 5: from the most significant bit */
        field->bit_offset += 8 * (type_number(die, DW_AT_byte_size) ?: type_size(&field->type)) -
                             type_number(die, DW_AT_bit_offset) - field->bits;
    return true;
}

static bool is_last_field(Dwarf_Die die)
{
    struct field later;
    while (!dwarf_siblingof(&die, &die))
        if (read_field(&die, &later))
            return false;
    return true;
}

static bool find_field(Dwarf_Die type, const char *name, struct field *field, unsigned *visits)
{
    if (!type_is_struct(&type) || ++*visits > VISITS_MAX / 100 || !type_define(&type))
        return false;
    FOR_EACH_CHILD (child, &type)
        if (!strcmp(type_name(&child), name) && read_field(&child, field)) {
            field->is_last = is_last_field(child);
            return true;
        }
    struct field outer;
    FOR_EACH_CHILD (child, &type)
        if (!*type_name(&child) && read_field(&child, &outer) &&
            find_field(outer.type, name, field, visits)) {
            field->bit_offset += outer.bit_offset;
            return true;
        }
    return false;
}

bool type_find_field(Dwarf_Die *type, const char *name, struct field *field)
{
    return find_field(*type, name, field, &(unsigned){0});
}

void type_list_fields(Dwarf_Die *type, char *text, size_t size)
{
    struct field field;
    *text = '\0';
    FOR_EACH_CHILD (child, type) {
        const char *name = type_name(&child);
        size_t length = strlen(text);
        if (!*name || !read_field(&child, &field))
            continue;
        bool fits = length + strlen(name) + sizeof ", , ..." < size;
        snprintf(text + length, size - length, "%s%s", length ? ", " : "", fits ? name : "...");
        if (!fits)
            return;
    }
}

/* ---- Shapes ---- */

/* Whether its only parameter besides `this` is a reference to the class. */
static bool copies(Dwarf_Die *constructor, Dwarf_Die *type)
{
    unsigned count = 0;
    bool takes_class = false;
    FOR_EACH_CHILD (parameter, constructor) {
        if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
            type_flag(&parameter, DW_AT_artificial))
            continue;
        Dwarf_Die reference = type_of(&parameter), target = type_of(&reference);
        takes_class = type_is_pointer(&reference) && type_tag(&reference) != DW_TAG_pointer_type &&
                      !strcmp(type_name(&target), type_name(type));
        count++;
    }
    return count == 1 && takes_class;
}

/* By its own functions; a member or a base may make it so too. clang says it, and gcc does not. */
static bool is_nontrivial(Dwarf_Die *type)
{
    if (dwarf_hasattr(type, DW_AT_calling_convention))
        return type_number(type, DW_AT_calling_convention) == DW_CC_pass_by_reference;
    const char *class_name = type_name(type);
    size_t length = strcspn(class_name, "<");
    bool has_deleted = false, has_defaulted = false;
    FOR_EACH_CHILD (child, type) {
        if (type_number(&child, DW_AT_virtuality))
            return true;
        const char *name = type_name(&child);
        if (dwarf_tag(&child) != DW_TAG_subprogram || type_flag(&child, DW_AT_artificial))
            continue;
        bool is_copy =
            strlen(name) == length && !strncmp(name, class_name, length) && copies(&child, type);
        bool is_deleted = type_flag(&child, DW_AT_deleted);
        bool is_defaulted = type_number(&child, DW_AT_defaulted) == DW_DEFAULTED_in_class;
        if ((is_copy || *name == '~') && !is_deleted && !is_defaulted)
            return true;
        has_deleted |= is_copy && is_deleted;
        has_defaulted |= is_copy && is_defaulted;
    }
    return has_deleted && !has_defaulted;
}

struct flattening {
    struct shape *shape;
    unsigned visits;
};

static void add_scalar(struct shape *shape, struct scalar scalar)
{
    shape->alignment = MAX(shape->alignment, scalar.size);
    shape->is_unaligned |= scalar.size && scalar.offset % scalar.size;
    shape->has_more |= shape->count == SHAPE_SCALARS;
    if (scalar.size && shape->count < SHAPE_SCALARS)
        shape->scalars[shape->count++] = scalar;
}

static void flatten(struct flattening *work, Dwarf_Die type, uint64_t offset, const char *name,
                    unsigned depth);

static void flatten_struct(struct flattening *work, Dwarf_Die *type, uint64_t offset,
                           unsigned depth)
{
    struct shape *shape = work->shape;
    struct field field;
    shape->is_nontrivial |= is_nontrivial(type);
    FOR_EACH_CHILD (child, type) {
        shape->has_variants |= dwarf_tag(&child) == DW_TAG_variant_part;
        if (!read_field(&child, &field))
            continue;
        shape->alignment = MAX(shape->alignment, type_number(&child, DW_AT_alignment));
        uint64_t unit = field.bits ? type_size(&field.type) ?: 1 : 1;
        flatten(work, field.type, offset + field.bit_offset / 8 / unit * unit, type_name(&child),
                depth + 1);
    }
}

static void flatten(struct flattening *work, Dwarf_Die type, uint64_t offset, const char *name,
                    unsigned depth)
{
    struct shape *shape = work->shape;
    if (type_std_string(&type)) {
        shape->is_nontrivial = true;
        return;
    }
    if (depth > DEPTH_MAX || ++work->visits > VISITS_MAX || !type_define(&type) ||
        type_flag(&type, DW_AT_GNU_vector)) {
        shape->is_unknown = true;
        return;
    }
    uint64_t size = type_size(&type);
    unsigned encoding = type_encoding(&type);
    shape->alignment = MAX(shape->alignment, type_number(&type, DW_AT_alignment));
    if (type_is_struct(&type)) {
        flatten_struct(work, &type, offset, depth);
    } else if (type_tag(&type) == DW_TAG_array_type) {
        Dwarf_Die element = type_of(&type);
        uint64_t step = MAX(type_size(&element), 1);
        shape->has_array |= size > step;
        for (uint64_t at = 0; at < size && at / step <= SHAPE_SCALARS; at += step)
            flatten(work, element, offset + at, name, depth + 1);
    } else if (encoding == DW_ATE_complex_float) {
        for (unsigned half = 0; half < 2; half++)
            add_scalar(shape,
                       (struct scalar){offset + half * size / 2, size / 2, true, type, name});
    } else if (encoding) {
        add_scalar(shape, (struct scalar){offset, size, encoding == DW_ATE_float, type, name});
    } else {
        shape->is_unknown = true;
    }
}

void type_shape(Dwarf_Die *type, struct shape *shape)
{
    Dwarf_Die defined = *type;
    *shape = (struct shape){.alignment = 1};
    if (!type->addr)
        return;
    if (!type_std_string(type))
        type_define(&defined);
    flatten(&(struct flattening){.shape = shape}, defined, 0, NULL, 0);
    shape->size = type_size(&defined) ?: shape->is_nontrivial ? STD_STRING_BYTES : 0;
    shape->is_aggregate = type_is_struct(type) || type_tag(type) == DW_TAG_array_type;
}
