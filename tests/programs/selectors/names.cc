// Functions with every kind of C++ name.
#include <cstdio>
#include <string>

#define WHOLE __attribute__((noinline, used))

volatile long sink;

extern "C" WHOLE void flush(void)
{
    sink = sink + 1;
}

namespace store
{
struct Reader {
    virtual void read() = 0;
};

struct Writer {
    virtual void commit(int depth) = 0;
};

struct Store : Reader, Writer {
    void read() override;
    void commit(int depth) override;
    void flush();
    void put(int key, char value);
    void put(double value);
    void put(const std::string &key, size_t size);
    long get_one();
    long get_one() const;
    long get_cached();
    long operator*(int factor);
    long operator()(int first, int second);
};

WHOLE void Store::read()
{
    sink = sink + 2;
}

WHOLE void Store::commit(int depth)
{
    printf("%p %d\n", (void *)this, depth);
    sink = sink + 3;
}

WHOLE void Store::flush()
{
    sink = sink + 4;
}

WHOLE void Store::put(int key, char value)
{
    sink = sink + key + value;
}

WHOLE void Store::put(double value)
{
    sink = sink + (long)value;
}

WHOLE void Store::put(const std::string &key, size_t size)
{
    sink = sink + (long)(key.size() + size);
}

WHOLE long Store::get_one()
{
    return sink + 5;
}

WHOLE long Store::get_one() const
{
    return sink + 6;
}

WHOLE long Store::get_cached()
{
    return sink + 7;
}

WHOLE long Store::operator*(int factor)
{
    return sink * factor;
}

WHOLE long Store::operator()(int first, int second)
{
    return sink + first - second;
}

template <class T> WHOLE T twice(T value)
{
    sink = sink + 8;
    return value + value;
}

namespace
{
WHOLE void hidden()
{
    sink = sink + 9;
}

inline __attribute__((always_inline)) void checksum_block(int value)
{
    sink = sink * value;
}
} // namespace

WHOLE void scrub(int value)
{
    checksum_block(value);
}
} // namespace store

int main()
{
    store::hidden();
    store::checksum_block(3);
    return store::twice(0) + (int)store::twice(0.0);
}
