/* page_json: writes JSON into the page, where no text may end the script element that holds it.
 * Long lists are written an element at a time, so that Jansson never holds more than one. */
#pragma once
#include "analyzer/profile/profile.h"

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Takes over `value`. */
void page_write_value(FILE *out, json_t *value);

/* Writes a further member of an object: a list of `count` elements. */
void page_write_list(FILE *out, const char *key, size_t count,
                     json_t *(*element)(void *context, size_t index), void *context);

/* A printable string of any bytes. */
json_t *page_text(const char *bytes);

json_t *page_number(uint64_t value);

const char *page_unit(enum profile_unit unit);

/* A printable name, and its brief form if it is long. */
json_t *page_label(const char *name);
