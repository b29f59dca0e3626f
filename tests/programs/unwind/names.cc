// Each of two functions runs inlined and out of line. gcc gives the local ones no linkage name.
#include "tests/programs/sampling/pace.h"

static volatile unsigned long sink;

__attribute__((always_inline)) static inline void spin(long step)
{
    for (long end = pace_cpu_ns() + 40000000; pace_cpu_ns() < end;)
        for (int i = 0; i < 20000; i++)
            sink = sink + step;
}

namespace store
{
__attribute__((always_inline)) static inline void local(int step)
{
    spin(step);
}

__attribute__((always_inline)) static inline void only_inlined(int step)
{
    spin(step);
}

template <typename T> struct Box {
    __attribute__((always_inline)) static void put(T step)
    {
        spin(step);
    }
};
} // namespace store

int main()
{
    void (*volatile local)(int) = store::local;
    void (*volatile put)(long) = store::Box<long>::put;
    local(1);
    put(2);
    store::local(3);
    store::Box<long>::put(4);
    store::only_inlined(5);
}
