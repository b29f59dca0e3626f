/* page_table: a stack table as the page's script reads it: TableData in page/types.d.ts. */
#pragma once
#include "analyzer/output/export/stack_table.h"

#include <stdio.h>

void page_table_write(FILE *out, const struct stack_table *table);
