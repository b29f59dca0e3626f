#include "analyzer/doctor/machine.h"

#include "common/base/util.h"

#include <errno.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#define PMUS "/sys/bus/event_source/devices"

/* The rest of a file's first line that starts with `label`, or NULL. The caller frees it. */
static char *read_field(const char *path, const char *label)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    while (file && getline(&line, &room, file) > 0) {
        if (strncmp(line, label, strlen(label)) == 0) {
            const char *value = line + strlen(label);
            value += strspn(value, " \t:");
            return strndup(value, strcspn(value, "\n"));
        }
    }
    return NULL;
}

static void read_text(char text[MACHINE_TEXT_BYTES], const char *path, const char *label)
{
    AUTO_FREE char *value = read_field(path, label);
    snprintf(text, MACHINE_TEXT_BYTES, "%s", value ? value : "");
}

static int read_number(const char *path)
{
    AUTO_FREE char *value = read_field(path, "");
    return value ? (int)strtol(value, NULL, 10) : MACHINE_UNKNOWN;
}

/* The first path that matches, or "". */
static bool find_path(char path[MACHINE_TEXT_BYTES], const char *pattern)
{
    glob_t found = {0};
    bool any = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
    snprintf(path, MACHINE_TEXT_BYTES, "%s", any ? found.gl_pathv[0] : "");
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

void machine_examine(struct machine *machine)
{
    *machine = (struct machine){
        .in_container = access("/.dockerenv", F_OK) == 0 ||
                        access("/run/.containerenv", F_OK) == 0 || getenv("container") ||
                        getenv("KUBERNETES_SERVICE_HOST"),
        .has_filter = prctl(PR_GET_SECCOMP) > 0,
        .user_errno = try_perf(false),
        .kernel_errno = try_perf(true),
        .paranoid = read_number("/proc/sys/kernel/perf_event_paranoid"),
        .nmi_watchdog = read_number("/proc/sys/kernel/nmi_watchdog"),
        .perf_user_access = read_number("/proc/sys/kernel/perf_user_access"),
    };
    struct utsname names;
    if (uname(&names) == 0)
        snprintf(machine->system, sizeof machine->system, "%.16s %.64s %.64s", names.sysname,
                 names.release, names.machine);
    read_text(machine->cpu, "/proc/cpuinfo", "model name");
    read_text(machine->vendor, "/sys/class/dmi/id/sys_vendor", "");
    AUTO_FREE char *flags = read_field("/proc/cpuinfo", "flags");
    machine->is_virtual = flags && strstr(flags, " hypervisor");

    char pmu[MACHINE_TEXT_BYTES];
    machine->has_pmu = find_path(pmu, PMUS "/{cpu,cpu_core,armv[89]*,apple_*_pmu}/type");
    find_path(machine->rdpmc_path, PMUS "/{cpu,cpu_core}/rdpmc");
    machine->rdpmc = read_number(machine->rdpmc_path);
}
