/* pclntab: the table by which a Go program finds its own functions, lines and frames. Stripping
 * leaves it, since the collector needs it.
 *
 * This folder reads Go programs, from Go 1.13 on. moduledata.c finds the table by the runtime's own
 * description of the module, and so needs neither symbols nor sections. pclntab.c decodes it.
 *
 * Nothing in the file is trusted: a damaged table reads as empty or ends early. Addresses are the
 * file's own. Names last as long as the file is open. Once open, any thread may read a table. */
#pragma once
#include "common/elf/module.h"
#include "common/go/values.h"

/* Each is named after the first release that wrote it. */
enum go_format { GO_FORMAT_1_2, GO_FORMAT_1_16, GO_FORMAT_1_18, GO_FORMAT_1_20 };

struct go_table {
    char version[64]; /* such as "go1.22.3", in printable ASCII; empty if the file does not say */
    unsigned minor;   /* 22 there, or 0 if unknown */
    enum go_format format;
    uint64_t moduledata;  /* the address of runtime.firstmoduledata, or of a plugin's own */
    uint64_t text, etext; /* Go's code; Go's own linker puts the C code of cgo there too */
    uint64_t types;       /* where the type descriptors start */
    size_t function_count;

    /* The rest is private to this folder. */
    struct elf_file file;
    struct bytes names, units, files, values, records;
    struct bytes index; /* of the functions, by address */
    uint64_t funcdata_base;
    uint8_t pc_quantum, wrapper_id;
    void *relocated; /* before Go 1.18 the table holds addresses, so a PIE's is a copy */
};

enum go_function_flags {
    GO_FUNCTION_TOP_FRAME = 1, /* a traceback ends there */
    GO_FUNCTION_WRITES_SP = 2, /* it switches stacks, so its frame size says nothing */
    GO_FUNCTION_ASSEMBLY = 4,
    GO_FUNCTION_WRAPPER = 8, /* the compiler made it, and Go's tracebacks leave it out */
    GO_FUNCTION_NOT_GO = 16, /* C code or a linker's marker: it has a name and nothing else */
};

struct go_function {
    const char *name;     /* as pprof shows it; several functions may share one */
    uint64_t file_vaddr;  /* its entry */
    uint64_t size;        /* up to the next function, so with the padding; see go_code_size */
    uint32_t deferreturn; /* the offset at which it resumes after a recovered panic, or 0 */
    uint32_t start_line;  /* of its declaration; 0 before Go 1.20 */
    unsigned flags;
    struct bytes record; /* private */
};

/* Whether Go's linker made the file, or a part of it. It is quick. */
bool go_is_in_file(const struct elf_file *file);

/* Returns 0, -ENOENT for a module with no Go in it, -ENOEXEC when no table that we know is found,
 * or -ENOMEM. The version is filled in even then. `module->file` must stay open as long as the
 * table, but `module` may move, and its symbols may be closed. The error does not name the file. */
int go_table_open(struct go_table *table, const struct module *module, struct error *err);

/* Harmless on a zeroed one, and on one that failed to open. */
void go_table_close(struct go_table *table);

/* Functions are in the order of their addresses. False for a damaged one, or past the end. */
bool go_function_by_index(const struct go_table *table, size_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t file_vaddr,
                    struct go_function *function);

/* The first of that name that is no wrapper. It reads the whole table. */
bool go_function_named(const struct go_table *table, const char *name,
                       struct go_function *function);

/* Without the padding. 0 for GO_FUNCTION_NOT_GO. */
uint64_t go_code_size(const struct go_table *table, const struct go_function *function);

/* How far the stack pointer is below its value at the entry, before the instruction at `file_vaddr`
 * runs; or -1. On x86-64 the return address is at the stack pointer plus this. */
int32_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t file_vaddr);

/* With the receiver, as tracebacks list them from Go 1.17 on. -1 if they list none, or not all:
 * they stop after ten scalars. */
int go_parameter_count(const struct go_table *table, const struct go_function *function);

struct go_frame {
    const char *name, *file; /* "" when unknown */
    uint32_t line, start_line;
    bool is_wrapper;
};

/* The source frames at an instruction, innermost first; the last is `function` itself, also where
 * `capacity` cuts them short. For a return address, pass that less 1. Returns how many. */
size_t go_frames_at(const struct go_table *table, const struct go_function *function,
                    uint64_t file_vaddr, struct go_frame *frames, size_t capacity);

/* The calls that were inlined into a function, at any depth, numbered from 0. */
size_t go_inlined_count(const struct go_table *table, const struct go_function *function);
const char *go_inlined_name(const struct go_table *table, const struct go_function *function,
                            size_t index);

struct go_values go_frame_sizes(const struct go_table *table, const struct go_function *function);
