/* measurable: whether the planner would patch a function's entry and exit, were it selected. */
#pragma once
#include "analyzer/unwind/code_file.h"

/* Notes a function to be judged. `symbol` must last until then. */
void measurable_ask(struct code_file *file, uint64_t function_vaddr, const char *symbol);

/* Plans the noted functions together, since each plan reads all of the file's code. */
void measurable_judge(struct code_file *file);

bool measurable_answer(const struct code_file *file, uint64_t function_vaddr);

void measurable_free(struct code_file *file);
