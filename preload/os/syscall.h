/* syscall: system calls that are safe at any instruction of the host. They leave errno alone, call
 * no function that may be measured, and return a negative errno on failure. A call for which a
 * seccomp filter of the host would kill or signal is not made, and returns -EPERM. */
#pragma once
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* sys(getrusage, RUSAGE_THREAD, (long)&usage) */
#define sys(name, ...) sys_call(SYS_##name, (const long[6]){__VA_ARGS__})

long sys_call(long number, const long args[6]);

/* Reads the start of a file as text. Returns false, and empty text, when there is none. */
bool sys_read_text(const char *path, char *text, size_t size);

/* The decimal number at *text, after any spaces; or 0. Moves *text past it. */
uint64_t sys_parse_number(const char **text);

/* As fstat. Returns false on failure. */
bool sys_status(int fd, struct stat *status);

enum { SYS_DESCRIPTOR_PATH_BYTES = 48 };

/* The path of a descriptor in the calling thread's "fd" or "fdinfo" folder in /proc. */
void sys_descriptor_path(char path[SYS_DESCRIPTOR_PATH_BYTES], const char *folder, uint32_t fd);

/* As readlink, with a NUL, and as realpath, which here needs /proc. Both return false on failure.
 */
bool sys_read_link(const char *path, char target[PATH_MAX]);
bool sys_real_path(const char *path, char resolved[PATH_MAX]);

/* 0 if the eight bytes at `address` can be read, -EFAULT if not, and -EPERM if a seccomp filter
 * denies the test. */
long sys_try_read(uintptr_t address);

/* Likewise for writing the aligned four bytes there, which keep their value. */
long sys_try_write(uintptr_t address);

/* After unshare(CLONE_NEWPID), a child of the library's would be the first process of the program's
 * new namespace, which would end with it. */
bool sys_children_have_another_namespace(void);

void sys_nap(long ns);
