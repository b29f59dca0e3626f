#include "analyzer/cmd/doctor/system_info.h"

#include "common/util/util.h"

#include <errno.h>
#include <glob.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define PMUS "/sys/bus/event_source/devices"

enum { LINE_BYTES = 8192 }; /* holds a CPU's flags */

/* The rest of a file's first line that starts with `label`, or "". */
static void read_field(char *text, size_t room, const char *path, const char *label)
{
    *text = '\0';
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    for (char line[LINE_BYTES]; file && fgets(line, sizeof line, file);) {
        if (strncmp(line, label, strlen(label)) == 0) {
            const char *value = line + strlen(label);
            value += strspn(value, " \t:");
            snprintf(text, room, "%.*s", (int)strcspn(value, "\n"), value);
            return;
        }
    }
}

static int read_number(const char *path)
{
    char text[SYSTEM_INFO_TEXT_BYTES];
    read_field(text, sizeof text, path, "");
    return *text ? (int)strtol(text, NULL, 10) : SYSTEM_INFO_UNKNOWN;
}

/* The first path that matches, or "". */
static bool find_path(char path[SYSTEM_INFO_TEXT_BYTES], const char *pattern)
{
    glob_t found = {0};
    bool any = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
    snprintf(path, SYSTEM_INFO_TEXT_BYTES, "%s", any ? found.gl_pathv[0] : "");
    globfree(&found);
    return any;
}

static int try_perf(bool kernel_mode)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .exclude_kernel = !kernel_mode,
                                   .exclude_hv = true};
    AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : 0;
}

static bool has_capability(unsigned capability)
{
    char mask[SYSTEM_INFO_TEXT_BYTES];
    read_field(mask, sizeof mask, "/proc/self/status", "CapEff");
    return strtoull(mask, NULL, 16) >> capability & 1;
}

void system_info_read(struct system_info *system_info)
{
    *system_info = (struct system_info){
        .in_container = access("/.dockerenv", F_OK) == 0 ||
                        access("/run/.containerenv", F_OK) == 0 || getenv("container") ||
                        getenv("KUBERNETES_SERVICE_HOST"),
        .sampling = method_probe(),
        .has_filter = prctl(PR_GET_SECCOMP) > 0,
        .may_trace_all = has_capability(CAP_SYS_PTRACE),
        .user_errno = try_perf(false),
        .kernel_errno = try_perf(true),
        .paranoid = read_number("/proc/sys/kernel/perf_event_paranoid"),
        .nmi_watchdog = read_number("/proc/sys/kernel/nmi_watchdog"),
        .perf_user_access = read_number("/proc/sys/kernel/perf_user_access"),
        .ptrace_scope = read_number("/proc/sys/kernel/yama/ptrace_scope"),
    };
    struct utsname names;
    if (uname(&names) == 0)
        snprintf(system_info->system, sizeof system_info->system, "%.16s %.64s %.64s",
                 names.sysname, names.release, names.machine);
    read_field(system_info->cpu, sizeof system_info->cpu, "/proc/cpuinfo", "model name");
    read_field(system_info->vendor, sizeof system_info->vendor, "/sys/class/dmi/id/sys_vendor", "");
    char flags[LINE_BYTES];
    read_field(flags, sizeof flags, "/proc/cpuinfo", "flags");
    system_info->is_virtual = strstr(flags, " hypervisor");

    char pmu[SYSTEM_INFO_TEXT_BYTES];
    system_info->has_pmu = find_path(pmu, PMUS "/{cpu,cpu_core,armv[89]*,apple_*_pmu}/type");
    find_path(system_info->rdpmc_path, PMUS "/{cpu,cpu_core}/rdpmc");
    system_info->rdpmc = read_number(system_info->rdpmc_path);
}
