/* spelling: from C++ types as people write them to the demangler's way of writing them. */
#pragma once

/* "(const std::string &, size_t)" becomes "(std::string const&,unsigned long)". The result is
 * squeezed and the caller frees it; NULL when out of memory. */
char *spelling_of_typed(const char *typed);

/* Shortens the demangler's squeezed spelling of std::string and its like, in place. */
void spelling_shorten(char *squeezed);
