#include "common/arguments/parameters.h"

#include "common/elf/bytes.h"
#include "common/select/syntax.h"
#include "common/util/util.h"

#include <errno.h>
#include <string.h>

enum { DEPTH_MAX = 32, PARAMETERS_MAX = 128, WORD = 8 };

/* ---- The function ---- */

static bool starts_at(Dwarf_Die *function, uint64_t file_vaddr)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;)
        if (start == file_vaddr)
            return true;
    return false;
}

static bool find_function(Dwarf_Die *parent, uint64_t file_vaddr, unsigned depth, Dwarf_Die *found)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram && starts_at(&child, file_vaddr)) {
            *found = child;
            return true;
        }
        bool may_have_functions = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                  tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                  tag == DW_TAG_enumeration_type || type_is_struct(&child);
        if (may_have_functions && depth < DEPTH_MAX &&
            find_function(&child, file_vaddr, depth + 1, found))
            return true;
    }
    return false;
}

/* With -g1 or -gline-tables-only, functions have no parameters because there are no types. */
static bool has_types(Dwarf_Die *parent, unsigned depth)
{
    FOR_EACH_CHILD (child, parent)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter || dwarf_hasattr(&child, DW_AT_type) ||
            (depth < DEPTH_MAX && has_types(&child, depth + 1)))
            return true;
    return false;
}

/* Rust's older mangling ends with a hash. */
static bool is_of_rust(const char *symbol)
{
    const char *hash = strstr(symbol, "17h");
    return syntax_starts_with(symbol, "_R") ||
           (hash && strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E');
}

struct callable callable_find(Dwarf *dwarf, const char *symbol, const char *name,
                              uint64_t file_vaddr, bool is_go)
{
    enum language language = is_go ? LANGUAGE_GO : is_of_rust(symbol) ? LANGUAGE_RUST : LANGUAGE_C;
    struct callable callable = {symbol, name, file_vaddr, .language = language,
                                .go_parameter_count = -1};
    Dwarf_Die unit, split;
    uint8_t kind;
    for (Dwarf_CU *cu = NULL;
         dwarf && !dwarf_get_units(dwarf, cu, &cu, NULL, &kind, &unit, &split);) {
        Dwarf_Die *root = kind == DW_UT_skeleton && split.addr ? &split : &unit, function;
        if (!unit.addr || dwarf_haspc(&unit, file_vaddr) != 1)
            continue;
        callable.is_assembly = dwarf_srclang(root) == DW_LANG_Mips_Assembler;
        if (callable.is_assembly || !find_function(root, file_vaddr, 0, &function) ||
            !has_types(root, 0))
            continue;
        Dwarf_Attribute found;
        const char *producer = dwarf_formstring(dwarf_attr(root, DW_AT_producer, &found));
        callable.die = function;
        callable.is_of_llvm = !is_go && !syntax_starts_with(producer ?: "", "GNU ");
        callable.may_lack_results = is_go && strstr(producer ?: "", " go1.17");
        break;
    }
    return callable;
}

static bool is_clone(const struct callable *callable)
{
    static const char *const marks[] = {".isra",    ".constprop", ".part",
                                        ".argprom", ".argelim",   ".specialized"};
    if (callable->language == LANGUAGE_GO) /* a generic one gets a dictionary too */
        return strchr(callable->symbol, '[') || strstr(callable->symbol, ".abi0");
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(callable->symbol, marks[i]))
            return true;
    return false;
}

static int refuse_clone(const struct callable *callable, const char *what, struct error *err)
{
    if (callable->language == LANGUAGE_GO)
        return error_set(err, -ENOTSUP,
                         "it is generic or in assembly, and nothing says where %s is; ask for an "
                         "argument of its caller",
                         what);
    return error_set(
        err, -ENOTSUP,
        "the compiler has changed this function's parameters or result (%s%.100s), and "
        "nothing says where %s is now; ask for an argument of its caller",
        is_clone(callable) ? "it is the clone " : "it is local to its file",
        is_clone(callable) ? callable->symbol : "", what);
}

/* ---- Without types ---- */

static const struct shape INTEGER = {WORD, WORD, {{.size = WORD}}, .count = 1};
static const struct shape FLOAT = {WORD, WORD, {{.size = WORD, .is_float = true}}, .count = 1};

static bool uses_names(const struct spec_path *path)
{
    for (size_t i = 0; i < path->step_count; i++)
        if (path->steps[i].kind == SPEC_FIELD)
            return true;
    return path->root == SPEC_NAME;
}

/* As if all parameters were integers, or all were floats. */
static int find_by_register(const struct callable *callable, const struct spec_path *path,
                            char format, struct object *object, struct error *err)
{
    if (callable->is_assembly && uses_names(path))
        return error_set(
            err, -ENOENT,
            "it is written in assembly, so its parameters have no names or types; give "
            "a position such as arg1, and a field's offset as in arg1->16");
    if (path->root == SPEC_NAME)
        return error_set(
            err, -ENOENT,
            "there is no debug information for it, so '%s' is unknown; give a position "
            "such as arg1, or build with -g, or install the debug package",
            path->name);
    if (is_clone(callable))
        return refuse_clone(callable, path->name, err);
    bool is_float = path->root == SPEC_FLOAT_POSITION || (format == 'f' && !path->step_count);
    if (is_float && path->root == SPEC_POSITION && path->position > 1)
        return error_set(err, -ENOENT,
                         "there is no debug information to tell which parameters are floats; write "
                         "fparg1 for the first float, fparg2 for the second");
    object->is_result = path->root == SPEC_RESULT;
    const struct abi_registers *registers =
        callable->language == LANGUAGE_GO ? &abi_go_registers : &abi_c_registers;
    unsigned most = is_float ? registers->float_count : registers->integer_count;
    if (object->is_result && callable->language != LANGUAGE_GO)
        most = 2;
    enum language language = callable->language == LANGUAGE_GO ? LANGUAGE_GO : LANGUAGE_C;
    if (path->position > most && (is_float || object->is_result || language == LANGUAGE_GO))
        return error_set(err, -ENOENT, "only %u registers hold such values", most);
    struct abi_state state = {0};
    for (unsigned i = 0; i < path->position; i++)
        abi_place_parameter(&state, language, is_float ? &FLOAT : &INTEGER, &object->place);
    return 0;
}

/* ---- With DWARF ---- */

struct parameters {
    struct parameter {
        Dwarf_Die declared;
        Dwarf_Die concrete; /* has its location; none if the compiler has dropped it */
        bool is_result;     /* in Go */
    } items[PARAMETERS_MAX];
    size_t count;
    bool is_variadic;
};

/* What an out-of-line copy of an inline function, or a clone, was made from. */
static Dwarf_Die origin_of(Dwarf_Die die)
{
    Dwarf_Attribute found;
    Dwarf_Die origin;
    for (unsigned i = 0; i < DEPTH_MAX; i++) {
        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &found), &origin))
            break;
        die = origin;
    }
    return die;
}

static void list_children(Dwarf_Die *function, struct parameters *list, bool is_in_pack)
{
    FOR_EACH_CHILD (child, function) {
        int tag = dwarf_tag(&child);
        list->is_variadic |= tag == DW_TAG_unspecified_parameters;
        if (tag == DW_TAG_GNU_formal_parameter_pack && !is_in_pack)
            list_children(&child, list, true);
        if (tag == DW_TAG_formal_parameter && list->count < PARAMETERS_MAX)
            list->items[list->count++] = (struct parameter){
                origin_of(child), child, type_flag(&child, DW_AT_variable_parameter)};
    }
}

/* Newer versions of Go list some named results twice. */
static bool repeats_result(struct parameters *list, struct parameter *parameter)
{
    const char *name = type_name(&parameter->declared);
    for (size_t i = 0; parameter->is_result && i < list->count; i++)
        if (!strcmp(type_name(&list->items[i].declared), name))
            return strcmp(name, "_") != 0;
    return false;
}

/* In the source's order, which a copy need not keep. gcc declares two parameters for every
 * constructor and destructor that only some of their variants have. */
static void list_parameters(struct callable *callable, struct parameters *list)
{
    struct parameters concrete = {0}, declared = {0};
    Dwarf_Die origin = callable->language == LANGUAGE_GO ? callable->die : origin_of(callable->die);
    list_children(&callable->die, &concrete, false);
    list_children(&origin, &declared, false);
    *list = (struct parameters){.is_variadic = declared.is_variadic};
    for (struct parameter *at = declared.items; at < END_OF(declared.items, declared.count); at++) {
        at->concrete = (Dwarf_Die){0};
        for (size_t i = 0; i < concrete.count; i++)
            if (concrete.items[i].declared.addr == at->declared.addr)
                at->concrete = concrete.items[i].concrete;
        const char *name = type_name(&at->declared);
        if (repeats_result(list, at))
            continue;
        if (at->concrete.addr ||
            (strcmp(name, "__in_chrg") != 0 && strcmp(name, "__vtt_parm") != 0))
            list->items[list->count++] = *at;
    }
}

/* Of a parameter, at the function's first instruction. */
enum location { LOCATION_NONE, LOCATION_LATER, LOCATION_IN_FRAME, LOCATION_OTHER, LOCATION_FOUND };

static bool read_register(const Dwarf_Op *operation, enum language language, struct piece *piece)
{
    bool is_short = operation->atom >= DW_OP_reg0 && operation->atom <= DW_OP_reg31;
    return (is_short || operation->atom == DW_OP_regx) &&
           abi_find_register(language,
                             is_short ? operation->atom - (uint64_t)DW_OP_reg0 : operation->number,
                             piece);
}

/* Registers, with gaps for what the compiler has dropped; or memory that one points to. */
static bool read_location(const Dwarf_Op *operations, size_t count, enum language language,
                          struct place *place)
{
    struct piece piece = {.size = WORD};
    *place = (struct place){0};
    if (count == 1 && operations->atom >= DW_OP_breg0 && operations->atom <= DW_OP_breg31) {
        place->is_in_memory = abi_find_register(language, operations->atom - DW_OP_breg0, &piece) &&
                              piece.start == OPERAND_REGISTER;
        place->address = (struct operand){OPERAND_REGISTER, (uint8_t)piece.number, .bits = 64,
                                          .addend = (int32_t)operations->number};
        return place->is_in_memory;
    }
    for (const Dwarf_Op *at = operations, *end = at + count; at < end; at++) {
        bool is_register = read_register(at, language, &piece);
        at += is_register;
        if ((at < end ? at->atom != DW_OP_piece : count > 1) || place->piece_count == SHAPE_SCALARS)
            return false;
        piece.size = at < end ? at->number : WORD;
        if (is_register)
            place->pieces[place->piece_count++] = piece;
        piece.offset += piece.size;
    }
    return place->piece_count;
}

/* The place holds only in Go, where a frame's base is the first argument on the stack. */
static enum location in_frame(uint64_t offset, struct place *place)
{
    *place =
        (struct place){true, .address = {OPERAND_STACK, .bits = 64, .addend = (int32_t)offset}};
    return LOCATION_IN_FRAME;
}

static enum location locate(const struct callable *callable, struct parameter *parameter,
                            struct place *place)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!parameter->concrete.addr || !dwarf_attr(&parameter->concrete, DW_AT_location, &attribute))
        return LOCATION_NONE;
    /* Go writes a lone location in a form that libdw does not take for one. */
    Dwarf_Block block;
    if (callable->language == LANGUAGE_GO && !dwarf_formblock(&attribute, &block)) {
        struct bytes bytes = {block.data, block.length};
        if (bytes_take(&bytes, 1) == DW_OP_fbreg)
            return in_frame(bytes_take_leb128(&bytes, true), place);
    }
    int found = dwarf_getlocation_addr(&attribute, callable->file_vaddr, &operations, &count, 1);
    if (found != 1 || !count)
        return found ? LOCATION_OTHER : LOCATION_LATER;
    if (operations->atom == DW_OP_fbreg)
        return in_frame(operations->number, place);
    return read_location(operations, count, callable->language, place) ? LOCATION_FOUND
                                                                       : LOCATION_OTHER;
}

/* LLVM drops and splits the parameters of a local function, unless it does not optimise: each then
 * has a place in the frame. Otherwise the convention holds if it explains every location. */
static bool keeps_convention(struct callable *callable, struct parameters *list)
{
    uint64_t convention = type_number(&callable->die, DW_AT_calling_convention);
    if (is_clone(callable) || (convention && convention != DW_CC_normal))
        return false;
    if (!callable->is_of_llvm ||
        (callable->language == LANGUAGE_C && type_flag(&callable->die, DW_AT_external)))
        return true;
    struct place place;
    for (size_t i = 0; i < list->count; i++) {
        enum location location = locate(callable, &list->items[i], &place);
        if (location == LOCATION_NONE)
            return false;
    }
    return true;
}

/* `wanted` may lie past the parameters of a variadic function. */
static bool place_by_convention(struct callable *callable, struct parameters *list, size_t wanted,
                                char format, struct place *place)
{
    struct abi_state state = {0};
    struct shape shape;
    Dwarf_Die result = callable->language == LANGUAGE_GO ? (Dwarf_Die){0} : type_of(&callable->die);
    type_shape(&result, &shape);
    abi_place_result(&state, callable->language, &shape, place);
    for (size_t i = 0; i <= wanted; i++) {
        Dwarf_Die type = i < list->count ? type_of(&list->items[i].declared) : (Dwarf_Die){0};
        type_shape(&type, &shape);
        if (i < list->count && list->items[i].is_result && (!i || !list->items[i - 1].is_result))
            abi_begin_go_results(&state);
        const struct shape *unnamed = i == wanted && format == 'f' ? &FLOAT : &INTEGER;
        abi_place_parameter(&state, callable->language, i < list->count ? &shape : unnamed, place);
    }
    return !state.is_lost;
}

static int refuse_missing(struct parameters *list, const struct spec_path *path, struct error *err)
{
    char names[400] = "";
    for (size_t i = 0; i < list->count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 *type_name(&list->items[i].declared) ? type_name(&list->items[i].declared)
                                                      : "one without a name");
    return error_set(err, -ENOENT, "it has no %s '%s'; %s%s",
                     path->root == SPEC_RESULT ? "result" : "parameter", path->name,
                     list->count ? "it has " : "it takes none", names);
}

/* An index in the list, which may lie past its end. */
static size_t choose(struct parameters *list, const struct spec_path *path)
{
    unsigned position = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct parameter *parameter = &list->items[i];
        if (path->root == SPEC_NAME ? !strcmp(type_name(&parameter->declared), path->name)
                                    : parameter->is_result == (path->root == SPEC_RESULT) &&
                                          ++position == path->position)
            return i;
    }
    return path->root == SPEC_POSITION && list->is_variadic ? path->position - 1 : SIZE_MAX;
}

static int find_result(struct callable *callable, struct parameters *list,
                       const struct spec_path *path, struct object *object, struct error *err)
{
    struct shape shape;
    object->type = type_of(&callable->die);
    object->is_result = true;
    type_shape(&object->type, &shape);
    if (!object->type.addr)
        return error_set(err, -ENOENT, "it returns nothing");
    if (path->position > 1)
        return error_set(err, -ENOENT, "it has one result; write retval, or retval.FIELD");
    if (!keeps_convention(callable, list))
        return refuse_clone(callable, "the result", err);
    if (!abi_place_result(&(struct abi_state){0}, callable->language, &shape, &object->place))
        return error_set(err, -ENOTSUP,
                         "hwprof cannot tell where a result of its type is returned%s",
                         abi_passes_result_first ? "" : " on AArch64");
    return 0;
}

static bool is_same_register(const struct piece *a, const struct piece *b)
{
    return a->start == b->start && a->number == b->number;
}

static bool is_same_start(const struct place *a, const struct place *b)
{
    return a->is_in_memory == b->is_in_memory &&
           (a->is_in_memory || (a->piece_count && is_same_register(a->pieces, b->pieces)));
}

static bool may_lack_parameters(const struct callable *callable, const struct parameters *list)
{
    enum { GO_MINOR_THAT_LISTS_ALL = 22 };
    int count = 0;
    for (size_t i = 0; i < list->count; i++)
        count += !list->items[i].is_result;
    if (callable->go_parameter_count >= 0)
        return count != callable->go_parameter_count;
    return count && callable->go_minor < GO_MINOR_THAT_LISTS_ALL;
}

/* Older versions of Go leave out a parameter or a receiver that is named _, or has no name. That
 * shows in the pclntab, or in the later ones, which are not where the convention would put them. */
static bool has_unlisted(struct callable *callable, struct parameters *list)
{
    if (may_lack_parameters(callable, list))
        return true;
    for (size_t i = 0; i < list->count && !list->items[i].is_result; i++) {
        struct place placed, located;
        enum location location = locate(callable, &list->items[i], &located);
        if (!place_by_convention(callable, list, i, 0, &placed))
            break;
        if (location == LOCATION_FOUND && !located.pieces[0].offset &&
            !is_same_start(&placed, &located))
            return true;
        if (location == LOCATION_IN_FRAME && placed.is_in_memory &&
            placed.address.addend != located.address.addend)
            return true;
    }
    return false;
}

static int place_among_unlisted(struct callable *callable, struct parameters *list, size_t index,
                                const struct spec_path *path, struct place *place,
                                struct error *err)
{
    struct parameter *parameter = &list->items[index];
    if (path->root == SPEC_POSITION)
        return error_set(err, -ENOENT,
                         "the debug information may leave out a parameter that has no name, so "
                         "positions are not known; give a name in place of %s",
                         path->name);
    bool is_placed = place_by_convention(callable, list, index, 0, place);
    bool is_on_stack = is_placed && place->is_in_memory;
    if (parameter->is_result && is_placed && !is_on_stack)
        return 0;
    /* What is passed in registers may have a place in the frame too, which is not yet written. */
    enum location location = locate(callable, parameter, place);
    if (location == LOCATION_IN_FRAME ? is_on_stack && place->address.addend >= 0
                                      : location == LOCATION_FOUND && !parameter->is_result)
        return 0;
    return error_set(err, -ENOTSUP,
                     "the debug information may leave out a parameter that has no name, and does "
                     "not say where '%s' is",
                     path->name);
}

/* Whether the function has replaced the parameter by another before its first instruction. */
static bool is_copy_of_another(struct callable *callable, struct parameters *list, size_t index,
                               const struct place *located)
{
    struct place other;
    for (size_t i = 0; i < list->count && !located->is_in_memory; i++)
        if (i != index && locate(callable, &list->items[i], &other) == LOCATION_FOUND &&
            is_same_start(located, &other))
            return true;
    return false;
}

static void drop_unlocated_pieces(struct place *place, const struct place *located)
{
    size_t kept = 0;
    for (size_t i = 0; i < place->piece_count; i++) {
        bool is_located = false;
        for (size_t j = 0; j < located->piece_count; j++)
            is_located |= is_same_register(&place->pieces[i], &located->pieces[j]);
        if (is_located)
            place->pieces[kept++] = place->pieces[i];
    }
    place->piece_count = kept;
}

int parameters_find(struct callable *callable, const struct spec_path *path, char format,
                    struct object *object, struct error *err)
{
    *object = (struct object){0};
    if (!callable->die.addr || path->root == SPEC_FLOAT_POSITION ||
        (path->root == SPEC_RESULT && callable->may_lack_results))
        return find_by_register(callable, path, format, object, err);
    struct parameters list;
    list_parameters(callable, &list);
    if (path->root == SPEC_RESULT && callable->language != LANGUAGE_GO)
        return find_result(callable, &list, path, object, err);
    size_t index = choose(&list, path);
    if (index == SIZE_MAX)
        return refuse_missing(&list, path, err);

    struct parameter unnamed = {0}, *parameter = index < list.count ? &list.items[index] : &unnamed;
    object->type = type_of(&parameter->declared);
    object->is_result = parameter->is_result;
    if (parameter->is_result && callable->may_lack_results)
        return error_set(err, -ENOTSUP,
                         "Go 1.17 does not list every result; write retval for the first register "
                         "of the results, retval2 for the second");
    if (callable->language == LANGUAGE_GO && !is_clone(callable) && index < list.count &&
        has_unlisted(callable, &list))
        return place_among_unlisted(callable, &list, index, path, &object->place, err);
    struct place located = {0};
    enum location location =
        parameter->is_result ? LOCATION_OTHER : locate(callable, parameter, &located);
    bool is_kept = keeps_convention(callable, &list);
    bool is_placed = is_kept && place_by_convention(callable, &list, index, format, &object->place);
    bool may_differ = callable->is_of_llvm && !is_same_start(&object->place, &located);
    /* LLVM's callers pass garbage for a parameter, or a part of one, that is never read. */
    bool is_unread = location == LOCATION_NONE ||
                     (location == LOCATION_LATER && !object->place.is_in_memory &&
                      !type_is_struct(&object->type)) ||
                     (location == LOCATION_FOUND && is_placed && may_differ &&
                      is_copy_of_another(callable, &list, index, &located));
    if (callable->is_of_llvm && parameter != &unnamed && is_unread)
        return error_set(err, -ENOTSUP, "the compiler has optimised '%s' away", path->name);
    if (location == LOCATION_FOUND && (!is_placed || may_differ))
        object->place = located;
    else if (location == LOCATION_FOUND && callable->is_of_llvm)
        drop_unlocated_pieces(&object->place, &located);
    else if (!is_kept)
        return refuse_clone(callable, path->name, err);
    else if (!is_placed)
        return error_set(err, -ENOTSUP,
                         "hwprof cannot tell where '%s' is passed: the convention for its type, or "
                         "for one before it, is not known",
                         path->name);
    return 0;
}
