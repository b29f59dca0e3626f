#include "preload/go/signals.h"

#include "preload/code/module_map.h"
#include "preload/go/go.h"
#include "preload/go/points.h"
#include "preload/os/list.h"
#include "preload/os/signal_fence.h"
#include "preload/os/syscall.h"

arch_stub arch_go_point_end;

bool (*go_signal_filter)(int signal, siginfo_t *info, ucontext_t *context);

/* Go code is patched only in the program itself. */
static const struct module *go_module(void)
{
    static const struct module *found;
    const struct module *module = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!module) {
        module = module_find(go_state.layout.async_preempt);
        __atomic_store_n(&found, module, __ATOMIC_RELAXED);
    }
    return module;
}

/* NULL unless a thread at `address` has the registers that it would have at the original. */
static const struct patch_origin *find_origin(uintptr_t address)
{
    const struct module *module = go_module();
    const struct patch_origin *origin =
        module ? address_map_find(&module->code.addresses, address) : NULL;
    return origin && origin->state <= PATCH_STATE_SAME && !module_is_trusted(origin->original)
               ? origin
               : NULL;
}

/* 0 on a thread that is not Go's. */
static uintptr_t running_g(void)
{
    uintptr_t g;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(g) : "r"((intptr_t)go_state.layout.g_tls_offset));
    return g;
}

/* The registers by which Go finds its way up a stack. */
struct place {
    uintptr_t pc, sp, frame;
};

static struct place place_of(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return (struct place){(uintptr_t)registers[REG_RIP], (uintptr_t)registers[REG_RSP],
                          (uintptr_t)registers[REG_RBP]};
}

static void move_to(ucontext_t *context, struct place place)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RIP] = (greg_t)place.pc;
    registers[REG_RSP] = (greg_t)place.sp;
    registers[REG_RBP] = (greg_t)place.frame;
}

/* Does what is left of arch_go_point, in the interrupted context. */
static void finish_point(struct worker *worker, ucontext_t *context)
{
    static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDI, REG_RSI,
                                REG_R8,  REG_R9,  REG_R10, REG_R11};
    const struct go_registers *saved = &worker->registers;
    greg_t *registers = context->uc_mcontext.gregs;
    for (size_t i = 0; i < sizeof order / sizeof *order; i++)
        registers[order[i]] = (greg_t)saved->arguments[i];
    registers[REG_RDX] = (greg_t)saved->closure;
    registers[REG_R14] = (greg_t)saved->g;
    move_to(context, (struct place){saved->resume, worker->sp, saved->frame});
    worker->is_replaying = false;
    worker->sp = 0;
}

/* Where the point ends, if the thread is in the probe. Otherwise the `pc` is 0. */
static struct place end_of_point(const struct worker *worker, const ucontext_t *context)
{
    struct place place = place_of(context);
    bool is_on_own_stack = worker && worker_stack_has(worker, place.sp);
    if (place.pc >= (uintptr_t)arch_go_point && place.pc < (uintptr_t)arch_go_point_end &&
        worker) /* without one it may be on a spare stack */
        return (struct place){(uintptr_t)context->uc_mcontext.gregs[REG_R12],
                              is_on_own_stack ? worker->sp : place.sp, place.frame};
    return is_on_own_stack
               ? (struct place){worker->registers.resume, worker->sp, worker->registers.frame}
               : (struct place){0};
}

static bool is_raised_by_instruction(int signal, const siginfo_t *info)
{
    return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                                 signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS);
}

static void handle_in_trampoline(int signal, siginfo_t *info, ucontext_t *context,
                                 go_signal_handler *handler, uintptr_t original)
{
    struct place real = place_of(context), shown = {original, real.sp, real.frame};
    uintptr_t g = running_g();
    struct goroutine *goroutine = signal == SIGURG && g ? goroutine_find(g) : NULL;
    if (is_raised_by_instruction(signal, info) && (uintptr_t)info->si_addr == real.pc)
        info->si_addr = (void *)original;
    /* Without a record, the address of a moved instruction must lead back by itself. */
    if (signal != SIGURG || goroutine ||
        address_map_find_relocated(&go_module()->code.addresses, original) == real.pc)
        move_to(context, shown);
    handler(signal, info, context);
    uintptr_t pc = place_of(context).pc;
    if (pc == original)
        move_to(context, real);
    else if (goroutine && pc == go_state.layout.async_preempt)
        goroutine->preempted_at = real.pc;
}

void go_handle_signal(int signal, siginfo_t *info, ucontext_t *context, go_signal_handler *handler)
{
    if (context && go_signal_filter && !go_signal_filter(signal, info, context))
        return;
    uintptr_t g = context ? running_g() : 0;
    if (!g) {
        handler(signal, info, context);
        return;
    }
    struct worker *worker = worker_find(*(const uintptr_t *)(g + GO_G_M));
    if (signal == SIGURG && worker && worker->is_replaying &&
        worker_stack_has(worker, place_of(context).sp))
        finish_point(worker, context);

    struct place real = place_of(context), end = end_of_point(worker, context);
    const struct patch_origin *origin = find_origin(end.pc ?: real.pc);
    /* A measured function of Go's handler must not send the signal again, or that never ends. */
    bool owes_preemption = worker && (worker->owes_preemption || (end.pc && signal == SIGURG));
    if (worker)
        worker->owes_preemption = false;
    if (!origin || (end.pc && (signal == SIGURG || is_raised_by_instruction(signal, info)))) {
        handler(signal, info, context);
    } else if (end.pc) {
        move_to(context, (struct place){origin->original, end.sp, end.frame});
        handler(signal, info, context);
        move_to(context, real);
    } else {
        handle_in_trampoline(signal, info, context, handler, origin->original);
    }
    if (owes_preemption)
        worker->owes_preemption = true;
}

void go_replay_preemption(struct worker *worker)
{
    long pid = sys(getpid, 0), tid = sys(gettid, 0);
    worker->owes_preemption = false;
    worker->is_replaying = true;
    signal_fence();
    sys(tgkill, pid, tid, SIGURG);
    signal_fence();
    worker->is_replaying = false;
}

/* asyncPreempt keeps a frame pointer, and may have called this function through a wrapper that
 * does. Returns where its return address lies, or NULL. */
static uintptr_t *find_preempted_pc(const struct worker *worker)
{
    const struct go_layout *layout = &go_state.layout;
    uintptr_t caller = *(const uintptr_t *)worker->sp;
    uintptr_t *frame = (uintptr_t *)worker->registers.frame;
    for (int wrappers = 0; wrappers <= 1; wrappers++) {
        if (caller > layout->async_preempt && caller < layout->async_preempt_end)
            return frame + 1;
        caller = frame[1];
        frame = (uintptr_t *)frame[0];
    }
    return NULL;
}

void go_resume_preempted(struct worker *worker)
{
    struct goroutine *goroutine = goroutine_find(worker->registers.g);
    uintptr_t noted = goroutine ? goroutine->preempted_at : 0, *pc = find_preempted_pc(worker);
    if (goroutine)
        goroutine->preempted_at = 0;
    if (!pc || !go_module())
        return;
    /* The trampolines may have been replaced meanwhile, and Go may restart a function. */
    const struct patch_origin *origin = noted ? find_origin(noted) : NULL;
    if (origin && origin->original == *pc)
        *pc = noted;
    else
        *pc = address_map_find_relocated(&go_module()->code.addresses, *pc) ?: *pc;
}
