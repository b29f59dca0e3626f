// What hooks around system calls could break. Each mode prints the same with hwprof and without.
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define MEASURED extern "C" __attribute__((noinline))

static std::atomic<int> destroyed, started;
static sigjmp_buf escape;

struct guard {
    ~guard()
    {
        destroyed++;
    }
};

MEASURED void measured_loop()
{
    guard cleans_up;
    for (started++;;)
        usleep(1);
}

// Most of each thread's time on a CPU is spent in the hooks, so some are cancelled there.
static void cancel()
{
    enum { THREADS = 400 };
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        pthread_create(
            &thread, nullptr,
            [](void *) -> void * {
                measured_loop();
                return nullptr;
            },
            nullptr);
        while (started <= i)
            usleep(20);
        usleep(i % 100);
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
    printf("%d of %d destructors ran\n", destroyed.load(), THREADS);
}

static void alarm_in_10_ms(void (*handler)(int))
{
    struct sigaction action = {};
    action.sa_handler = handler;
    sigaction(SIGALRM, &action, nullptr);
    itimerval timer = {{0, 10000}, {0, 10000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

static void stop_alarm()
{
    itimerval never = {};
    setitimer(ITIMER_REAL, &never, nullptr);
}

// It then waits for something unknown, which must not count as the read that it jumped out of.
MEASURED void measured_signals()
{
    int ends[2];
    char byte;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    alarm_in_10_ms([](int) {});
    long result = read(ends[0], &byte, 1);
    printf("interrupted: %ld %d\n", result, errno == EINTR);
    stop_alarm();
    errno = EDOM;
    usleep(1000);
    printf("errno kept: %d\n", errno == EDOM);
    if (!sigsetjmp(escape, 1)) {
        alarm_in_10_ms([](int) {
            stop_alarm();
            siglongjmp(escape, 1);
        });
        printf("%ld\n", long(read(ends[0], &byte, 1)));
    }
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it blocks unseen
    if (!child) {
        usleep(300000); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    waitpid(child, nullptr, 0);
}

MEASURED void measured_sleep()
{
    usleep(20000);
    __asm__ volatile("");
}

// It is killed for all that hwprof would ask about a wait, but for the two that CPU time needs.
static void sandbox()
{
    std::vector<sock_filter> filter = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
    for (unsigned number : {SYS_openat, SYS_pread64, SYS_newfstatat, SYS_readlinkat, SYS_gettid}) {
        filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1));
        filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS));
    }
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    sock_fprog program = {static_cast<unsigned short>(filter.size()), filter.data()};
    puts("confined");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        abort();
    measured_sleep();
}

// It closes hwprof's descriptor and reuses the number.
static void descriptors()
{
    measured_sleep();
    int zeros = open("/dev/zero", O_RDONLY), limit = int(std::min(sysconf(_SC_OPEN_MAX), 8192L));
    std::vector<int> taken;
    for (int fd = zeros + 1; fd < limit; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            taken.push_back(dup2(zeros, fd));
    measured_sleep();
    char byte = 1;
    for (int fd : taken)
        if (read(fd, &byte, 1) != 1 || byte)
            abort();
    printf("%d\n", open("/dev/null", O_RDONLY) - zeros);
}

MEASURED void measured_naps()
{
    for (started++; !destroyed;)
        usleep(200);
}

// Most of its threads get no descriptor of hwprof's, and must not borrow the lowest at each wait.
static void crowd()
{
    enum { THREADS = 12 };
    rlimit limit = {32, 32};
    setrlimit(RLIMIT_NOFILE, &limit);
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++) {
        threads.emplace_back(measured_naps);
        while (started <= i)
            usleep(100);
    }
    int lowest = dup(STDOUT_FILENO), surprises = 0;
    for (int i = 0; i < 2000 && !surprises; i++) {
        close(lowest);
        usleep(20);
        surprises += dup(STDOUT_FILENO) != lowest;
    }
    destroyed++;
    for (std::thread &thread : threads)
        thread.join();
    printf("%d surprises\n", surprises);
}

// With a second argument it first reads a line, so that hwprof can attach.
int main(int argc, char **argv)
{
    std::string mode = argv[1];
    if (argc > 2 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
        return 1;
    if (mode == "cancel")
        cancel();
    else if (mode == "signals")
        measured_signals();
    else if (mode == "sandbox")
        sandbox();
    else if (mode == "crowd")
        crowd();
    else
        descriptors();
}
