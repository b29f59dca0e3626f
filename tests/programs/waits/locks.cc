// Waits for the locks of the C++ library.
#include <atomic>
#include <future>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>

namespace store
{
std::mutex index_lock;
std::shared_mutex cache_lock;
std::atomic<bool> is_held;
} // namespace store

static void hold()
{
    store::is_held = true;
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

#ifdef __cpp_lib_semaphore
static std::binary_semaphore slots{0};

extern "C" __attribute__((noinline)) void wait_semaphore()
{
    slots.acquire();
}
#endif

extern "C" __attribute__((noinline)) void wait_future(std::future<void> &future)
{
    future.get();
}

template <typename Holder, typename Waiter> static void beside(Holder holder, Waiter waiter)
{
    std::thread thread(holder);
    while (!store::is_held.exchange(false))
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    waiter();
    thread.join();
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
#ifdef __cpp_lib_semaphore
    beside(
        [] {
            hold();
            slots.release();
        },
        wait_semaphore);
#endif
    std::promise<void> promise;
    std::future<void> future = promise.get_future();
    beside(
        [&] {
            hold();
            promise.set_value();
        },
        [&] { wait_future(future); });
}
