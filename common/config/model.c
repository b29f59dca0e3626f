#include "common/config/model.h"

#include "common/util/near_miss.h"

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <string.h>

/* libpfm4 is loaded at its first use. Relocating its tables takes 2 ms, which every start of a host
 * would otherwise wait for. */
static void *library;
#define PFM(function) ((__typeof__(function) *)dlsym(library, #function))

const char *model_why_absent(void)
{
    library = library ?: dlopen("libpfm.so.4", RTLD_NOW);
    return library ? NULL : dlerror();
}

static bool is_ready(void)
{
    return !model_why_absent() && PFM(pfm_initialize)() == PFM_SUCCESS;
}

static void list_unit_masks(const char *name, struct event_spec *spec)
{
    char event[EVENT_NAME_MAX];
    const char *scope = strstr(name, "::"), *start = scope ? scope + 2 : name;
    snprintf(event, sizeof event, "%.*s", (int)(start + strcspn(start, ":.") - name), name);
    pfm_event_info_t info = {.size = sizeof info};
    int index = PFM(pfm_find_event)(event);
    if (index < 0 || PFM(pfm_get_event_info)(index, PFM_OS_NONE, &info) != PFM_SUCCESS)
        return;
    for (int i = 0; i < info.nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof attribute};
        if (PFM(pfm_get_event_attr_info)(index, i, PFM_OS_NONE, &attribute) != PFM_SUCCESS ||
            attribute.type != PFM_ATTR_UMASK)
            continue;
        size_t used = strlen(spec->remedy), room = sizeof spec->remedy - used;
        if ((size_t)snprintf(spec->remedy + used, room, "%s:%s",
                             used ? ", " : "its unit masks include ", attribute.name) >= room) {
            spec->remedy[used] = '\0';
            return;
        }
    }
}

bool model_find(const char *name, struct event_spec *spec)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof encoding};
    if (!is_ready())
        return false;
    int result =
        PFM(pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_INVAL)
        return false;
    if (result != PFM_SUCCESS) {
        snprintf(spec->reason, sizeof spec->reason, "libpfm4 refuses it: %s",
                 PFM(pfm_strerror)(result));
        list_unit_masks(name, spec);
        return true;
    }
    spec->type = attr.type;
    spec->config = attr.config;
    spec->config1 = attr.config1;
    spec->config2 = attr.config2;
    spec->user_only = attr.exclude_kernel;
    spec->kernel_only = attr.exclude_user || attr.type == PERF_TYPE_TRACEPOINT;
    return true;
}

/* Calls `visit` with the name of each event of this CPU, or of every CPU. */
static void each_event(bool of_this_cpu, void (*visit)(void *context, const char *event),
                       void *context)
{
    if (!is_ready())
        return;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (PFM(pfm_get_pmu_info)(id, &pmu) != PFM_SUCCESS || (of_this_cpu && !pmu.is_present) ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index >= 0; index = PFM(pfm_get_event_next)(index)) {
            pfm_event_info_t info = {.size = sizeof info};
            if (PFM(pfm_get_event_info)(index, PFM_OS_NONE, &info) == PFM_SUCCESS)
                visit(context, info.name);
        }
    }
}

/* On an Intel CPU that it does not know, libpfm4 still offers the architectural events. */
bool model_knows_cpu(void)
{
    if (!is_ready())
        return false;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (id != PFM_PMU_INTEL_X86_ARCH && PFM(pfm_get_pmu_info)(id, &pmu) == PFM_SUCCESS &&
            pmu.is_present && pmu.type == PFM_PMU_TYPE_CORE)
            return true;
    }
    return false;
}

struct search {
    const char *name;
    size_t length; /* without the unit masks */
    unsigned least;
    const char *nearest;
};

static void keep_nearest(void *context, const char *event)
{
    struct search *search = context;
    unsigned distance = near_miss_distance(search->name, search->length, event, strlen(event));
    if (distance < search->least) {
        search->least = distance;
        search->nearest = event;
    }
}

static void keep_equal(void *context, const char *event)
{
    struct search *search = context;
    if (strlen(event) == search->length && !strncasecmp(event, search->name, search->length))
        search->nearest = event;
}

bool model_is_event_name(const char *name)
{
    struct search search = {.name = name, .length = strcspn(name, ":.")};
    each_event(false, keep_equal, &search);
    return search.nearest;
}

bool model_near_miss(const char *name, char near[EVENT_NAME_MAX])
{
    struct search search = {.name = name, .length = strcspn(name, ":."), .least = NEAR_MISS_FAR};
    each_event(true, keep_nearest, &search);
    if (search.nearest)
        snprintf(near, EVENT_NAME_MAX, "%s%s", search.nearest, name + search.length);
    return search.nearest;
}
