// deep CAUSE[,CAUSE] [CALLS [PAUSE_US]]: calls request() again and again, with a pause between
// calls. Each CAUSE makes one call in 40 slow, six calls down: lock, fsync, sleep, faults, loop,
// virtual (a sleep behind a virtual call), tiny (very many short calls), or none. With mild, a loop
// is longer in one call of 400, which adds no more to all the time than noise can. With
// together, the causes meet in one call. With once, one call sleeps for very long.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#define FUNCTION extern "C" __attribute__((noipa))

enum { USUAL_ROUNDS = 4000, LONG_ROUNDS = 1500000, WAIT_US = 3000, PAGES = 1024, ONE_IN = 40 };

static const char *causes;
static bool are_together;
static long number;
static int journal;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t must_hold, is_held;
static volatile unsigned long sink;

// Each cause has a turn of its own.
static bool is_due(const char *cause, long turn)
{
    return number % ONE_IN == (are_together ? 1 : turn) && strstr(causes, cause);
}

static inline __attribute__((always_inline)) void spin(int rounds)
{
    unsigned long value = sink;
    for (int i = 0; i < rounds; i++) {
        value = value * 3 + 1;
        __asm__ volatile("" : "+r"(value));
    }
    sink = value;
}

FUNCTION void lock_table()
{
    pthread_mutex_lock(&table_lock);
    pthread_mutex_unlock(&table_lock);
    spin(1);
}

FUNCTION void write_journal()
{
    if (is_due("fsync", 7) && fsync(journal) != 0)
        abort();
}

FUNCTION void back_off()
{
    if (is_due("sleep", 11))
        usleep(WAIT_US);
    if (number == 100 && strstr(causes, "once"))
        usleep(300 * WAIT_US);
}

static char *fresh_pages;

FUNCTION void fill_buffer()
{
    for (size_t i = 0; fresh_pages && i < PAGES; i++)
        fresh_pages[i * (size_t)getpagesize()] = 1;
}

FUNCTION void scan_rows()
{
    spin(is_due("loop", 19) ? LONG_ROUNDS : USUAL_ROUNDS);
    if (number / ONE_IN % 10 == 0 && is_due("mild", 31))
        spin(100 * USUAL_ROUNDS);
}

FUNCTION void compare_key()
{
    spin(4);
}

FUNCTION void sort_keys()
{
    for (int i = is_due("tiny", 29) ? 150000 : 1; i--;)
        compare_key();
}

struct Engine {
    virtual ~Engine() = default;
    virtual void flush() = 0;
};

struct MemoryEngine : Engine {
    __attribute__((noipa)) void flush() override
    {
        spin(100);
    }
};

struct RemoteEngine : Engine {
    __attribute__((noipa)) void flush() override
    {
        usleep(WAIT_US);
        spin(100);
    }
};

static Engine *volatile engine;

FUNCTION void flush_engine()
{
    engine->flush();
    spin(1);
}

FUNCTION void touch_page()
{
    lock_table();
    write_journal();
    back_off();
    fill_buffer();
    scan_rows();
    sort_keys();
    flush_engine();
    spin(1);
}

// A tail call, so that no stack shows it.
FUNCTION void update_index()
{
    touch_page();
}

FUNCTION void checksum()
{
    spin(USUAL_ROUNDS);
}

FUNCTION void apply_change()
{
    update_index();
    checksum();
    spin(1);
}

FUNCTION void execute()
{
    spin(USUAL_ROUNDS);
    apply_change();
    spin(1);
}

FUNCTION void dispatch()
{
    execute();
    spin(1);
}

FUNCTION void parse()
{
    spin(USUAL_ROUNDS);
}

FUNCTION void request()
{
    parse();
    dispatch();
    spin(1);
}

static void *hold_lock(void *unused)
{
    while (sem_wait(&must_hold) == 0) {
        pthread_mutex_lock(&table_lock);
        sem_post(&is_held);
        usleep(WAIT_US);
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

// What the causes need is set up outside request().
static void serve_one()
{
    static MemoryEngine memory;
    static RemoteEngine remote;
    static const char block[1 << 16] = {1};
    size_t size = PAGES * (size_t)getpagesize();
    engine = is_due("virtual", 23) ? static_cast<Engine *>(&remote) : &memory;
    if (is_due("lock", 3) && (sem_post(&must_hold) != 0 || sem_wait(&is_held) != 0))
        abort();
    if (is_due("fsync", 7) && pwrite(journal, block, sizeof block, 0) < 0)
        abort();
    if (is_due("faults", 15)) {
        void *pages =
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED)
            abort();
        madvise(pages, size, MADV_NOHUGEPAGE);
        fresh_pages = static_cast<char *>(pages);
    }
    request();
    if (fresh_pages)
        munmap(fresh_pages, size);
    fresh_pages = nullptr;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    causes = argv[1];
    are_together = strstr(causes, "together");
    long calls = argc > 2 ? strtol(argv[2], nullptr, 10) : 100000;
    long pause_us = argc > 3 ? strtol(argv[3], nullptr, 10) : 1000;
    journal = open("journal", O_WRONLY | O_CREAT, 0600);
    sem_init(&must_hold, 0, 0);
    sem_init(&is_held, 0, 0);
    pthread_t holder;
    if (journal < 0 || pthread_create(&holder, nullptr, hold_lock, nullptr) != 0)
        return 1;
    puts("ready");
    fflush(stdout);
    for (; number < calls; number++) {
        serve_one();
        if (pause_us)
            usleep((useconds_t)pause_us);
    }
    return 0;
}
