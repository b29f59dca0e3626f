/* program: what a sampled process runs. */
#pragma once
#include <sys/types.h>

struct program {
    char *file;
    char *path; /* by which it was started: `file`, or a symbolic link to that */
    char *command;
};

/* The file that the process runs now, or NULL. The caller frees it. */
char *program_file(pid_t pid);

/* `file` is NULL for the present one. `name` is the kernel's for the process. */
struct program program_describe(pid_t pid, const char *file, const char *name);

struct program program_copy(const struct program *program);
void program_free(struct program *program);
