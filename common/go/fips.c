#include "common/go/fips.h"

#include "common/util/util.h"

#include <stdio.h>

static bool has_text(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

/* The default is a string for the runtime. The build information is no guide, since only the go
 * command writes it. */
bool go_fips_is_default(const struct elf_file *file)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const Elf64_Phdr *segment = &file->segments[i];
        struct bytes data = bytes_slice(file->whole, segment->p_offset, segment->p_filesz);
        if (segment->p_type == PT_LOAD &&
            (has_text(data, "fips140=on") || has_text(data, "fips140=debug")))
            return true;
    }
    return false;
}

/* Vendors' builds of Go also obey GOFIPS, GOLANG_FIPS and the kernel's switch. */
bool go_fips_is_asked_for(int pid)
{
    AUTO_FCLOSE FILE *kernel = fopen("/proc/sys/crypto/fips_enabled", "re");
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    AUTO_FCLOSE FILE *environment = fopen(path, "re");
    if (!environment || (kernel && fgetc(kernel) == '1'))
        return true;
    AUTO_FREE char *variable = NULL;
    for (size_t size = 0; getdelim(&variable, &size, '\0', environment) > 0;)
        if (!strncmp(variable, "GO", 2) &&
            (strstr(variable, "FIPS") || strstr(variable, "fips140=")))
            return true;
    return !feof(environment);
}
