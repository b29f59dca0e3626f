#include "preload/probe/argument_values.h"

#include "preload/os/list.h"
#include "preload/os/memory.h"
#include "preload/os/syscall.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/uio.h>

enum {
    PAGE = 4096, /* the smallest */
    OPEN_CALLS_MAX = 1 << 15,
    SURPLUS_MAX = 32,
};

struct call_values *call_values_get(struct spare_values *spare, struct values_pool *pool)
{
    struct call_values *values =
        spare->first ?: __atomic_exchange_n(&pool->first, NULL, __ATOMIC_ACQUIRE);
    spare->surplus -= spare->surplus != 0;
    if (values)
        spare->first = values->next;
    else if (__atomic_load_n(&pool->made_count, __ATOMIC_RELAXED) < OPEN_CALLS_MAX &&
             (values = memory_keep(sizeof *values)))
        __atomic_fetch_add(&pool->made_count, 1, __ATOMIC_RELAXED);
    return values;
}

void call_values_put(struct spare_values *spare, struct values_pool *pool,
                     struct call_values *values)
{
    if (spare->surplus == SURPLUS_MAX) {
        LIST_PUSH(&pool->first, values, values);
        return;
    }
    values->next = spare->first;
    spare->first = values;
    spare->surplus++;
}

/* ---- Memory. Each function returns 0, -EFAULT or -EPERM. ---- */

/* The file also gives pages that the program may not read, so those are ruled out first. */
static long read_by_file(void *to, uintptr_t from, size_t size)
{
    if (sys_try_read(from & -(uintptr_t)sizeof(uint64_t)) == -EFAULT)
        return -EFAULT;
    long fd = sys(openat, AT_FDCWD, (long)"/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -EPERM;
    long result = sys(pread64, fd, (long)to, (long)size, (long)from);
    sys(close, fd);
    return result == (long)size ? 0 : result == -EIO ? -EFAULT : -EPERM;
}

static long read_in_page(const struct value_source *source, void *to, uintptr_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    long result = from < PAGE
                      ? -EFAULT
                      : sys(process_vm_readv, source->tid, (long)&local, 1, (long)&remote, 1);
    if (result == (long)size || result == -EFAULT)
        return MIN(result, 0);
    return read_by_file(to, from, size);
}

static size_t left_in_page(uintptr_t address)
{
    return PAGE - address % PAGE;
}

/* At most a page. */
static long read_bytes(const struct value_source *source, void *to, uintptr_t from, size_t size)
{
    size_t first = MIN(size, left_in_page(from));
    long error = size ? read_in_page(source, to, from, first) : 0;
    return error || first == size
               ? error
               : read_in_page(source, (char *)to + first, from + first, size - first);
}

/* After a failure, *word is the pointer that could not be followed. */
static long evaluate(const struct operand *operand, const struct value_source *source,
                     uint64_t *word)
{
    *word = operand->start == OPERAND_REGISTER         ? source->integers[operand->number]
            : operand->start == OPERAND_STACK          ? source->stack
            : operand->start == OPERAND_RESULT_ADDRESS ? source->result_address
                                                       : arch_float_argument(operand->number);
    for (uint32_t i = 0; i < operand->load_count; i++) {
        uint64_t loaded = 0;
        size_t size = i + 1 < operand->load_count
                          ? sizeof loaded
                          : howmany((size_t)operand->shift + operand->bits, 8);
        long error = *word
                         ? read_bytes(source, &loaded, *word + (uint64_t)operand->offsets[i], size)
                         : -EFAULT;
        if (error)
            return error;
        *word = loaded;
    }
    *word = *word >> operand->shift & UINT64_MAX >> (64 - operand->bits);
    *word += *word ? (uint64_t)operand->addend : 0; /* a field of NULL is NULL */
    return 0;
}

static uint64_t extend_sign(uint64_t word, unsigned bits)
{
    return (uint64_t)((int64_t)(word << (64 - bits)) >> (64 - bits));
}

/* ---- Strings. Their address is in value->word. ---- */

static void set_length(struct taken_value *value, uint64_t length, size_t most)
{
    value->kind = length > most ? HWP_VALUE_CUT_STRING : HWP_VALUE_STRING;
    value->length = (uint16_t)MIN(length, most);
    value->word = 0xcbf29ce484222325; /* FNV-1a */
    for (unsigned i = 0; i < value->length; i++)
        value->word = (value->word ^ (uint8_t)value->bytes[i]) * 0x100000001b3;
}

/* One byte more than is kept tells whether the string is cut. So does the end of its memory. */
static long take_c_string(const struct argument *argument, const struct value_source *source,
                          struct taken_value *value)
{
    size_t most = MIN(argument->most_bytes + 1, argument->array_bytes ?: UINT32_MAX), length = 0;
    for (size_t copied = 0; length == copied && copied < most;) {
        size_t size = MIN(most - copied, left_in_page(value->word + copied));
        long error = read_in_page(source, value->bytes + copied, value->word + copied, size);
        if (error && !copied)
            return error;
        if (error) {
            set_length(value, copied + 1, copied);
            return 0;
        }
        for (copied += size; length < copied && value->bytes[length];)
            length++;
    }
    set_length(value, length, argument->most_bytes);
    return 0;
}

static long take_counted_string(const struct argument *argument, const struct value_source *source,
                                uint64_t length, struct taken_value *value)
{
    long error = read_bytes(source, value->bytes, value->word, MIN(length, argument->most_bytes));
    if (!error)
        set_length(value, length, argument->most_bytes);
    return error;
}

/* The lowest bit tells a long string from one that lies in the object, after its doubled length. */
static long take_libcxx_string(const struct argument *argument, const struct value_source *source,
                               struct taken_value *value)
{
    struct {
        uint64_t capacity, length, bytes;
    } object;
    long error = read_bytes(source, &object, value->word, sizeof object);
    if (error)
        return error;
    bool is_long = object.capacity & 1;
    value->word = is_long ? object.bytes : value->word + 1;
    return take_counted_string(argument, source,
                               is_long ? object.length : (uint8_t)object.capacity / 2U, value);
}

static long take(const struct argument *argument, const struct value_source *source,
                 struct taken_value *value)
{
    uint64_t length = 0;
    long error = argument->form == ARGUMENT_COUNTED_STRING
                     ? evaluate(&argument->length, source, &length)
                     : 0;
    value->word = length;
    if (error || (error = evaluate(&argument->value, source, &value->word)))
        return error;
    switch (argument->form) {
    case ARGUMENT_C_STRING:
        return take_c_string(argument, source, value);
    case ARGUMENT_COUNTED_STRING:
        /* As read() gives on failure. */
        if (argument->is_length_signed && (int64_t)extend_sign(length, argument->length.bits) < 0)
            length = 0;
        return take_counted_string(argument, source, length, value);
    case ARGUMENT_LIBCXX_STRING:
        return take_libcxx_string(argument, source, value);
    default:
        value->kind = (char)argument->kind;
        return 0;
    }
}

void argument_values_take(const struct arguments *arguments, bool of_results,
                          const struct value_source *source, struct call_values *values)
{
    if (!of_results)
        values->result_address = source->integers[0];
    for (uint32_t i = 0; i < arguments->count; i++) {
        const struct argument *argument = &arguments->items[i];
        struct taken_value *value = &values->items[i];
        if (of_results && !argument->is_result)
            continue;
        value->word = value->length = 0;
        value->kind = HWP_VALUE_UNKNOWN;
        long error = argument->is_result == of_results ? take(argument, source, value) : 0;
        if (error)
            value->kind = error == -EFAULT ? HWP_VALUE_BAD_POINTER : HWP_VALUE_FORBIDDEN;
        if (value->kind == HWP_VALUE_FORBIDDEN)
            value->word = 0;
    }
}

char *argument_values_write(char *to, const struct argument *argument,
                            const struct taken_value *value)
{
    *to++ = value->kind;
    for (unsigned i = 0; i < value->length; i++) {
        uint8_t byte = (uint8_t)value->bytes[i];
        if (byte <= 1)
            *to++ = 1;
        *to++ = (char)(byte <= 1 ? byte + 1 : byte);
    }
    uint64_t word = value->kind == HWP_VALUE_SIGNED ? extend_sign(value->word, argument->value.bits)
                                                    : value->word;
    bool is_string = value->kind == HWP_VALUE_STRING || value->kind == HWP_VALUE_CUT_STRING;
    for (int shift = 60; !is_string && shift >= 0; shift -= 4)
        if (word >> shift)
            *to++ = "0123456789abcdef"[word >> shift & 15];
    *to++ = '\0';
    return to;
}
