/* go_name: the names of Go functions, as pprof shows them, and how selectors match them.
 *
 *     github.com/lib/cache.(*Store[go.shape.int]).Get.func1
 *                   |- a tail, which starts after a slash -|
 *
 * Type arguments count only where the selector gives them, and the star of "(*" is no wildcard. */
#pragma once
#include "common/select/match.h"

/* Whether a symbol or a selector has what only Go puts in a name. Most Go names have nothing of the
 * kind: "main.run" could be C's. */
bool go_name_is_certain(const char *text);

/* For one that is certain: whether it has a * or ? that is no part of a Go name. */
bool go_name_has_wildcard(const char *text);

/* Ignores the selector's module. */
enum match go_name_match(const struct selector *selector, const char *name);

/* The last tail without its type arguments, cut to fit: "cache.(*Store).Get.func1". An exact
 * selector has the same key as each name that it matches. Returns its length. */
enum { GO_KEY_BYTES = 256 };
size_t go_name_key(const char *name, char key[GO_KEY_BYTES]);

/* The Go name that a selector spells. */
const char *go_name_of_selector(const struct selector *selector);
