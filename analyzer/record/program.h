/* program: the file that a command's first word stands for. See also launch_check_program. */
#pragma once

/* Its path, sought on PATH as execvp does, or NULL. The caller frees it. */
char *program_find(const char *word);
