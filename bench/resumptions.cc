// resumptions COUNT LIFE...: as polls.rs, for a C++ coroutine. Its frames come from the heap.
#include <chrono>
#include <coroutine>
#include <cstdio>
#include <cstdlib>

struct task {
    struct promise_type {
        task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<> handle;
};

__attribute__((noinline)) task tiny_future(long polls)
{
    while (--polls)
        co_await std::suspend_always{};
}

__attribute__((noinline)) void tiny_call(volatile long *value)
{
    *value = *value + 1;
}

int main(int count, char **arguments)
{
    constexpr long BATCH = 1000;
    volatile long value = 0;
    for (long left = strtol(arguments[1], nullptr, 10); left >= BATCH; left -= BATCH)
        for (int which = 2; which < count; which++) {
            long life = strtol(arguments[which], nullptr, 10);
            auto start = std::chrono::steady_clock::now();
            for (long i = 0; !life && i < BATCH; i++)
                tiny_call(&value);
            for (long i = 0; life && i < BATCH / life; i++) {
                std::coroutine_handle<> handle = tiny_future(life).handle;
                while (!handle.done())
                    handle.resume();
                handle.destroy();
            }
            std::chrono::duration<double, std::nano> time =
                std::chrono::steady_clock::now() - start;
            printf("%ld %f\n", life, time.count() / BATCH);
        }
}
