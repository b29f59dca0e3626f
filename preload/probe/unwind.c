#include "preload/probe/unwind.h"

#include "preload/base/aside.h"
#include "preload/base/tls.h"
#include "preload/modules/module.h"

#include <dlfcn.h>
#include <stddef.h>

static uintptr_t shared_resume;

static void load_shared_unwinder(void *unused)
{
    (void)unused;
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
    shared_resume = library ? (uintptr_t)dlsym(library, "_Unwind_Resume") : 0;
}

/* That of the unwinder at work. One that is linked in and stripped is a libgcc. */
static uintptr_t find_resume(uintptr_t unwinder_address)
{
    const struct module *module = module_find(unwinder_address);
    if (module && module->unwind_resume)
        return module->unwind_resume;
    if (!shared_resume)
        aside_run(load_shared_unwinder, NULL);
    return shared_resume;
}

_Unwind_Reason_Code unwind_measured_call(int version, _Unwind_Action actions,
                                         _Unwind_Exception_Class kind,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *context)
{
    (void)version, (void)kind, (void)context;
    uintptr_t resume =
        actions & _UA_CLEANUP_PHASE ? find_resume((uintptr_t)__builtin_return_address(0)) : 0;
    if (!resume)
        return _URC_CONTINUE_UNWIND;
    /* A signal handler that comes from here on moves the slot aside, once it sees the exception. */
    do {
        tls.unwinding.resume = resume;
        signal_fence();
        tls.unwinding.exception = exception;
        tls_publish();
    } while (tls.unwinding.resume != resume);
    return _URC_INSTALL_CONTEXT;
}

_Unwind_Reason_Code unwind_hooked_call(int version, _Unwind_Action actions,
                                       _Unwind_Exception_Class kind,
                                       struct _Unwind_Exception *exception,
                                       struct _Unwind_Context *context)
{
    (void)version, (void)kind, (void)exception, (void)context;
    if (actions & _UA_CLEANUP_PHASE)
        tls.tallying = false;
    return _URC_CONTINUE_UNWIND;
}
