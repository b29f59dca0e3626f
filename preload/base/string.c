/* string: the few functions of <string.h> that the probe uses, or that the compiler calls for it.
 * libc's use vector registers and may be measured. These are hidden, so they serve only us. */
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
size_t strlen(const char *text);
int strcmp(const char *a, const char *b);

typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;

/* Stops the compiler from turning a loop into a call of the function that it is in. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))

void *memcpy(void *to, const void *from, size_t size)
{
    size_t at = 0;
    for (; at + sizeof(any_word) <= size; at += sizeof(any_word)) {
        OPAQUE(at);
        *(any_word *)((char *)to + at) = *(const any_word *)((const char *)from + at);
    }
    for (; at < size; at++) {
        OPAQUE(at);
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    size_t at = 0;
    for (; at + sizeof(any_word) <= size; at += sizeof(any_word)) {
        OPAQUE(at);
        *(any_word *)((char *)to + at) = (uint8_t)byte * 0x0101010101010101ULL;
    }
    for (; at < size; at++) {
        OPAQUE(at);
        ((char *)to)[at] = (char)byte;
    }
    return to;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    for (; text[length]; length++)
        OPAQUE(length);
    return length;
}

int strcmp(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return (unsigned char)*a - (unsigned char)*b;
}
