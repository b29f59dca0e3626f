/* patch: decides how a function's first instructions can give way to a jump, and builds the bytes.
 * It works on plain buffers and touches no process. common/patch/arch/<cpu>/ implements it.
 *
 *     function:  jump to `head`            trampoline:  head   the library's way into the probe
 *                rest of the function <-.               moved  the displaced instructions
 *                                       `---------------------  jump back */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_span {
    uint64_t file_vaddr, size;
};

struct code_segment {
    uint64_t file_vaddr, size;
    const uint8_t *bytes;
    bool executable;
};

/* One module as its file has it. Nothing in it is trusted. */
struct code_image {
    const struct code_segment *segments; /* the loaded sections, or segments where there are none */
    size_t segment_count;
    const struct code_span *functions; /* from symbols and unwind tables; sorted, no start twice */
    size_t function_count;
    const uint64_t *entries; /* other ways into code: relocations, labels, landing pads; sorted */
    size_t entry_count;
    bool fixed_address; /* not position-independent, so data may hold plain code addresses */
    bool shadow_stack;  /* the process runs with one */
};

enum patch_verdict {
    PATCH_MEASURE,    /* its entry and its exit can be probed */
    PATCH_ENTRY_ONLY, /* it must see its own return address and registers */
    PATCH_REFUSED,
};

enum { PATCH_WRITE_MAX = 32, PATCH_MOVED_MAX = 1024 };

struct patch {
    struct code_span function; /* given by the caller; a size of 0 is unknown */
    enum patch_verdict verdict;
    const char *reason;   /* static text for the user; NULL with PATCH_MEASURE */
    uint32_t moved_size;  /* the most that patch_emit makes */
    bool one_instruction; /* no thread can be halfway through what is overwritten */
    uint64_t method[4];   /* the implementation's */
};

struct patch_write {
    uint64_t address;
    uint32_t size;
    uint8_t before[PATCH_WRITE_MAX], after[PATCH_WRITE_MAX];
};

struct patch_code {
    uint32_t moved_size, write_count;
    uint8_t moved[PATCH_MOVED_MAX];
    struct patch_write writes[2]; /* in order: the last one makes the patch live */
};

/* Fills in `patches`, which are sorted by address with none twice. Their writes do not overlap.
 * Returns 0 or -ENOMEM. */
int patch_plan(const struct code_image *image, struct patch *patches, size_t count);

/* Builds a planned patch, for a module at `load_bias` and a trampoline whose parts lie at `head`
 * and `moved`. `moved` is entered by an indirect call or jump. Returns -ERANGE when they are too
 * far from the function or from what it refers to. */
int patch_emit(const struct code_image *image, const struct patch *patch, uint64_t load_bias,
               uint64_t head, uint64_t moved, struct patch_code *code);
