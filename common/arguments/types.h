/* types: what DWARF says of the types of parameters. The DWARF is untrusted, so every walk over it
 * is bounded. A Dwarf_Die with no `addr` stands for void, or for a type that is not known. */
#pragma once
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child, *more = dwarf_child((parent), &(child)) ? NULL : &(child); more;         \
         more = dwarf_siblingof(&(child), &(child)) ? NULL : more)

enum { SHAPE_SCALARS = 24 };

/* A type as a calling convention sees it. */
struct shape {
    uint64_t size, alignment;
    struct scalar {
        uint64_t offset, size;
        bool is_float;
        Dwarf_Die type;
        const char *name; /* of its field; may be NULL */
    } scalars[SHAPE_SCALARS];
    size_t count;
    bool has_more;      /* scalars than are listed */
    bool is_aggregate;  /* a struct, a class, a union or an array */
    bool has_array;     /* of more than one element */
    bool has_variants;  /* a Rust enum with data, whose scalars are not listed */
    bool is_unaligned;  /* a scalar is, as in a packed struct */
    bool is_nontrivial; /* C++ passes it by reference, since it cannot be copied as bytes */
    bool is_unknown;    /* a part of it is a vector, or has no definition */
};

/* These also look in what DW_AT_abstract_origin and DW_AT_specification lead to. */
uint64_t type_number(Dwarf_Die *die, unsigned attribute);
bool type_flag(Dwarf_Die *die, unsigned attribute);

/* The type of a parameter, a field or a function, or that to which a pointer points. It has no
 * typedef or qualifier around it. */
Dwarf_Die type_of(Dwarf_Die *die);

int type_tag(Dwarf_Die *type); /* 0 for void */
const char *type_name(Dwarf_Die *type);
uint64_t type_size(Dwarf_Die *type);
bool type_is_pointer(Dwarf_Die *type); /* or a reference */
bool type_is_struct(Dwarf_Die *type);  /* or a class, or a union */
bool type_is_byte(Dwarf_Die *type);

/* A DW_ATE_ of a base type or an enum, DW_ATE_address for a pointer, and else 0. */
unsigned type_encoding(Dwarf_Die *type);

/* Replaces a struct that is only declared by its definition in another unit. Returns whether it is
 * defined. */
bool type_define(Dwarf_Die *type);

/* For a std::string, the name of the namespace around it: "__cxx11", "__1" or "std". Else NULL. */
const char *type_std_string(Dwarf_Die *type);

struct field {
    Dwarf_Die type;
    uint64_t bit_offset;
    unsigned bits; /* 0 unless it is a bit field */
    bool is_last;  /* of its struct; only type_find_field says so */
};

/* Also looks in base classes and in members without a name. */
bool type_find_field(Dwarf_Die *type, const char *name, struct field *field);

/* Writes the names of a struct's first fields, with commas between. */
void type_list_fields(Dwarf_Die *type, char *text, size_t size);

void type_shape(Dwarf_Die *type, struct shape *shape);
