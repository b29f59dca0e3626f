// C++20 coroutines of many shapes. The argument picks a scene.
#include "hwprof.h"

#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <malloc.h>
#include <mutex>
#include <string>
#include <thread>
#include <unistd.h>
#include <utility>

// NOLINTBEGIN(misc-non-private-member-variables-in-classes): plain structs keep a test short

#define KEPT __attribute__((noinline))

KEPT void allocate(int count)
{
    for (int i = 0; i < count; i++) {
        void *volatile block = malloc(1);
        free(block);
    }
}

// A queue that allocates nothing, so that counts of allocations are exact.
struct queue {
    static constexpr unsigned SIZE = 4096;
    std::coroutine_handle<> items[SIZE];
    unsigned first = 0, end = 0;
    std::mutex lock;

    void push(std::coroutine_handle<> handle)
    {
        std::lock_guard<std::mutex> guard(lock);
        items[end++ % SIZE] = handle;
    }
    std::coroutine_handle<> pop()
    {
        std::lock_guard<std::mutex> guard(lock);
        return first == end ? nullptr : items[first++ % SIZE];
    }
    KEPT void run(unsigned pause_us = 0)
    {
        while (auto handle = pop()) {
            if (pause_us)
                usleep(pause_us);
            handle.resume();
        }
    }
};
static queue ready;

struct yield : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle)
    {
        ready.push(handle);
    }
};

// Starts suspended, and passes control on by symmetric transfer.
struct task {
    struct promise_type {
        struct transfer : std::suspend_always {
            std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> own) noexcept
            {
                return own.promise().next;
            }
        };
        std::coroutine_handle<> next = std::noop_coroutine();
        task get_return_object()
        {
            return {handle_type::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        transfer final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
            throw;
        }
    };
    using handle_type = std::coroutine_handle<promise_type>;
    handle_type handle;

    bool await_ready()
    {
        return false;
    }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller)
    {
        handle.promise().next = caller;
        return handle;
    }
    void await_resume()
    {
        handle.destroy();
    }
};

// Starts at once, and frees itself.
struct detached {
    struct promise_type {
        detached get_return_object()
        {
            return {};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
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
};

KEPT task lazy(std::string copied)
{
    allocate(1);
    co_await yield{};
    allocate(2 + (int)copied.size());
}

KEPT detached eager(bool suspends)
{
    allocate(1);
    if (suspends)
        co_await yield{};
    allocate(2);
}

// Its frame is a mapping of its own, which is gone when its last resumption returns.
KEPT detached huge()
{
    volatile char bytes[1 << 20];
    bytes[0] = 1;
    co_await yield{};
    bytes[1] = bytes[0];
}

KEPT task throws()
{
    co_await yield{};
    throw 1;
}

struct store {
    template <class T> KEPT task method(T) const
    {
        co_await yield{};
    }
};

KEPT void finish(task started, unsigned pause_us = 0)
{
    try {
        started.handle.resume();
        ready.run(pause_us);
    } catch (int) {
    }
    started.handle.destroy();
}

static void shapes()
{
    for (int i = 0; i < 10; i++) {
        finish(lazy(""));
        finish(store().method(i));
        finish(throws());
        eager(i % 2);
        huge();
        ready.run();
    }
}

struct local {
    KEPT local()
    {
        asm volatile("" : : "r"(this));
    }
    KEPT local(local &&) noexcept
    {
        asm volatile("" : : "r"(this));
    }
    KEPT ~local()
    {
        asm volatile("" : : "r"(this));
    }
};

// clang spills the addresses of its locals before it reads the state, as if it did not optimise.
KEPT detached crowded(bool suspends)
{
    if (suspends) {
        local a, b, c, d, e, f, g, h, i, j;
        co_await yield{};
        allocate(1);
        co_await yield{};
        allocate(1);
        co_await yield{};
        allocate(1);
        co_await yield{};
    }
}

// Its ramp calls a move constructor, and its body has only one place to go on from.
KEPT task straight(local)
{
    co_return;
}

struct prepared_task : task {
    struct promise_type : task::promise_type {
        prepared_task get_return_object()
        {
            allocate(1);
            return {task::promise_type::get_return_object()};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
    };
};

// Its ramp makes a call that is no part of the body.
KEPT prepared_task prepared()
{
    co_await yield{};
}

// Starts at once, in a frame that no allocator is seen to make.
struct in_place {
    struct promise_type : detached::promise_type {
        static void *operator new(size_t)
        {
            alignas(16) static char frame[1024];
            return frame;
        }
        static void operator delete(void *)
        {
        }
        in_place get_return_object()
        {
            return {};
        }
    };
};

static std::coroutine_handle<> parked;

struct park : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle)
    {
        parked = handle;
    }
};

KEPT in_place placed(bool suspends)
{
    if (suspends)
        co_await park{};
}

KEPT in_place placed_straight()
{
    parked = nullptr;
    co_return;
}

// The path on which it suspends lies after its ramp's first return.
KEPT detached seldom(bool suspends)
{
    if (__builtin_expect(suspends, false))
        co_await park{};
}

static void resume_parked()
{
    if (auto handle = std::exchange(parked, nullptr))
        handle.resume();
}

// An optimiser inlines its ramp everywhere.
static inline task without_ramp()
{
    co_await yield{};
}

static void beginnings()
{
    for (int i = 0; i < 10; i++) {
        crowded(i % 2);
        ready.run();
        finish(straight({}));
        straight({}).handle.destroy();
        finish(without_ramp());
        finish(prepared());
        placed(i % 2);
        resume_parked();
        placed_straight();
        seldom(i % 2);
        resume_parked();
    }
}

KEPT task child()
{
    allocate(3);
    co_await yield{};
    allocate(4);
}

KEPT task parent()
{
    allocate(1);
    for (int i = 0; i < 100; i++) {
        co_await child();
        allocate(10);
    }
}

// 7 never start, 20 are destroyed unfinished, 5 finish, and 3 are suspended at the exit.
static void unfinished()
{
    for (int i = 0; i < 35; i++) {
        task one = lazy("");
        if (i >= 7)
            one.handle.resume();
        auto resumed = ready.pop();
        if (i >= 27 && i < 32)
            resumed.resume();
        if (i < 32)
            one.handle.destroy();
    }
    usleep(30000);
}

static int finished;

KEPT detached hops()
{
    for (int i = 0; i < 20; i++) {
        allocate(1);
        co_await yield{};
    }
    __atomic_fetch_add(&finished, 1, __ATOMIC_RELAXED);
}

// A coroutine is often resumed and freed on one thread before it has returned on another.
static void threads()
{
    auto work = [] {
        for (int i = 0; i < 2000; i++) {
            hops();
            ready.run();
        }
    };
    std::thread second(work), third(work);
    work();
    second.join();
    third.join();
    printf("%d\n", finished);
}

KEPT detached with_region()
{
    HWPROF_SCOPE("waiting");
    co_await yield{};
}

static void regions()
{
    for (int i = 0; i < 8; i++)
        with_region();
    ready.run(2000);
}

KEPT task idle()
{
    for (int i = 1; i < 1000; i++)
        co_await std::suspend_always{};
}

// Prints its CPU time in nanoseconds.
KEPT void idles()
{
    clock_t start = clock();
    for (int i = 0; i < 100; i++) {
        auto handle = idle().handle;
        while (!handle.done())
            handle.resume();
        handle.destroy();
    }
    printf("%ld\n", (clock() - start) * (1000000000 / CLOCKS_PER_SEC));
}

int main(int, char **arguments)
{
    mallopt(M_MMAP_THRESHOLD, 1 << 19); // each frame of huge() is unmapped when it is freed
    std::string scene = arguments[1];
    if (scene == "shapes")
        shapes();
    else if (scene == "beginnings")
        beginnings();
    else if (scene == "transfer")
        finish(parent(), 100);
    else if (scene == "unfinished")
        unfinished();
    else if (scene == "threads")
        threads();
    else if (scene == "idles")
        idles();
    else
        regions();
}
// NOLINTEND(misc-non-private-member-variables-in-classes)
