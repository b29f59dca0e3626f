/* plan: from selectors and an ELF file to the functions to patch, each with its verdict.
 *
 * The monitor runs it for each module of a host, and `hwprof list` for a file, so the two agree. It
 * reads only files, and asks the host for nothing but the result of an IFUNC resolver.
 *
 *     candidates.h     the symbols that a selector or a hook matches
 *     ifunc.h          the code that each IFUNC among them stands for
 *     choose.h         one function per address, less exclusions
 *     parts.h          the parts that gcc has split off those functions
 *     bodies.h         the bodies of async functions, coroutines and OpenMP regions
 *     allocators.h     whether the heap hooks will see every allocation
 *     hazard.h, runtime.h, self_check.h: code that must not be patched, or only counted
 *     inline_calls.h   system call instructions that may install a seccomp filter
 *     common/patch     a route and a verdict for each, on the image from layout.h
 *     go_code.h        the same for Go functions, which have their own names and patches
 *     build_set.h      the patch set, once the addresses are known
 *
 * A selected function that cannot be patched stays in the plan, refused and with a reason. A
 * planner serves one thread at a time, which needs up to 1 MiB of stack for the demangler. */
#pragma once
#include "common/go/patch.h"
#include "common/patch/async_role.h"
#include "common/util/error.h"

struct planner;
struct selectors_source;

/* A function that the library patches for its own use, whatever the selectors say. */
struct plan_hook {
    const char *symbol; /* exact, in every version */
    const char *module; /* a glob on the file name, or NULL for any module */
    bool is_of_heap;    /* it counts allocations or frees */
    bool is_patched;    /* otherwise the library only wants its address */
    bool sees_return;   /* it runs after the function too */
};

/* In place of a hook's symbol: each system call instruction outside libc and the loader that may be
 * prctl or seccomp. Its plan_function has patch.is_system_call. Go's have a hook of their own,
 * since they run on small stacks. */
#define PLAN_SYSTEM_CALL "an inline system call"
#define PLAN_GO_SYSTEM_CALL "a system call of Go"

struct plan_request {
    const char *path;      /* what the user knows it as; debug files are sought beside it */
    const char *open_path; /* where to read it, if elsewhere, such as /proc/self/exe */
    const char *alias;     /* another name for @MODULE, such as the link it was run by; or NULL */
    bool is_program;
    bool shadow_stack;
    const struct plan_hook *hooks;
    size_t hook_count;
    int proc_pid;      /* in /proc, of the process that runs it: 0 for none, -1 if not known */
    uint32_t go_hooks; /* a mask of enum go_point_kind, beyond GO_HOOKS_REQUIRED */
    /* Gives the file_vaddr that an IFUNC's resolver picks, or 0 when it cannot be run or picks
     * code of another module. May be NULL. */
    uint64_t (*resolve_ifunc)(void *context, uint64_t resolver_file_vaddr);
    void *context;
};

struct plan_function {
    const char *name, *symbol;
    bool selected; /* false when only a hook wants it */
    bool named;    /* a selector names it exactly, and not by a glob or an expression */
    int hook;      /* the first of the request's hooks that names it, or -1 */
    /* gcc split it, and other code calls its part: calls that end before the part are not seen. */
    bool split;
    uint64_t counted_as; /* for a part: the address of the function that it counts as, or 0 */
    bool is_go; /* then `go` is its patch, and `patch` has only its span, verdict and reason */
    struct async_role async; /* a function that is only watched is not `selected` */
    struct wrapped_call wrapped;
    struct patch patch;
    struct go_patch go;
};

struct plan {
    const char *build_id;            /* in hexadecimal; empty when there is none */
    struct code_image image;         /* empty when no function is */
    struct plan_function *functions; /* by address; refused ones too */
    size_t function_count;
    /* Code whose runtime walks its own frames, such as V8's builtins and Go: a call from it must
     * keep its return address. Known also when nothing is selected here. */
    const struct code_span *foreign;
    size_t foreign_count;
    const char *unseen_heap; /* why the heap's hooks may miss allocations here: static, or NULL */
    struct go_layout go_layout; /* with the file's own addresses; zeros unless Go code is patched */
};

/* Restores the order of `functions`. */
void plan_sort(struct plan *plan);

static inline struct plan_function *plan_function_at(const struct plan *plan, uint64_t file_vaddr)
{
    for (size_t low = 0, high = plan->function_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t start = plan->functions[middle].patch.function.file_vaddr;
        if (start == file_vaddr)
            return &plan->functions[middle];
        if (start < file_vaddr)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* `selectors` is HWPROF_FUNCS as the user typed it. A bad selector is reported through `warn` and
 * left out, and the others stay. Returns NULL only when out of memory. */
struct planner *planner_open(const char *selectors, void (*warn)(void *context, const char *text),
                             void *context);
struct planner *planner_open_from(const struct selectors_source *source, const char *debug_folders);
void planner_close(struct planner *planner);

/* Forgets the modules that it has planned, and what the selectors matched in them. */
void planner_forget(struct planner *planner);

/* On success the caller owns *plan. */
int planner_plan(struct planner *planner, const struct plan_request *request, struct plan **plan,
                 struct error *err);
void plan_free(struct plan *plan);

/* The selectors that add functions, in the user's order and words. */
size_t planner_selector_count(const struct planner *planner);
const char *planner_selector_text(const struct planner *planner, size_t index);
bool planner_selector_matched(const struct planner *planner, size_t index);
/* Whether an exclusion has taken any of its matches away. */
bool planner_selector_excluded(const struct planner *planner, size_t index);

/* Why a selector has matched nothing in the modules planned so far, and what to try: a near miss,
 * a stripped file. For the first ten selectors that it is asked about, it reads those files again.
 * The text lasts until the next call. */
const char *planner_explain_miss(struct planner *planner, size_t index);
