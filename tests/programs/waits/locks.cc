// Waits for the locks of the C++ library.
#include <future>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>

namespace store
{
std::mutex index_lock;
std::shared_mutex cache_lock;
std::binary_semaphore slots{0}, held{0};
} // namespace store

static void hold()
{
    store::held.release();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

extern "C" __attribute__((noinline)) void wait_mutex()
{
    std::lock_guard lock(store::index_lock);
}

extern "C" __attribute__((noinline)) void wait_shared_mutex()
{
    std::shared_lock lock(store::cache_lock);
}

extern "C" __attribute__((noinline)) void wait_semaphore()
{
    store::slots.acquire();
}

extern "C" __attribute__((noinline)) void wait_future(std::future<void> &future)
{
    future.get();
}

template <typename Holder, typename Waiter> static void beside(Holder holder, Waiter waiter)
{
    std::jthread thread(holder);
    while (!store::held.try_acquire())
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    waiter();
}

int main()
{
    beside(
        [] {
            std::lock_guard lock(store::index_lock);
            hold();
        },
        wait_mutex);
    beside(
        [] {
            std::lock_guard lock(store::cache_lock);
            hold();
        },
        wait_shared_mutex);
    beside(
        [] {
            hold();
            store::slots.release();
        },
        wait_semaphore);
    std::promise<void> promise;
    std::future<void> future = promise.get_future();
    beside(
        [&] {
            hold();
            promise.set_value();
        },
        [&] { wait_future(future); });
}
