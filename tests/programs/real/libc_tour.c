/* Uses much of libc, and prints what comes of it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf escape;

static int by_text(const void *a, const void *b)
{
    return strcoll(*(char *const *)a, *(char *const *)b);
}

static void *sort_and_match(void *matches)
{
    enum { COUNT = 5000 };
    char *lines[COUNT];
    regex_t pattern;
    regcomp(&pattern, "^[0-9]*7\\.[05]", REG_EXTENDED);
    for (int i = 0; i < COUNT; i++)
        if (asprintf(&lines[i], "%.2f", i * 7919 % 1000 / 4.0) < 0)
            abort();
    qsort(lines, COUNT, sizeof *lines, by_text);
    for (int i = 0; i < COUNT; i++) {
        if (regexec(&pattern, lines[i], 0, NULL, 0) == 0)
            *(double *)matches += i * strtod(lines[i], NULL);
        free(lines[i]);
    }
    regfree(&pattern);
    pthread_exit(NULL);
}

static void *wait_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void use_threads(void)
{
    pthread_t threads[3];
    double matches[2] = {0};
    pthread_create(&threads[0], NULL, sort_and_match, &matches[0]);
    pthread_create(&threads[1], NULL, sort_and_match, &matches[1]);
    pthread_create(&threads[2], NULL, wait_for_ever, NULL);
    pthread_cancel(threads[2]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("%f %f\n", matches[0], matches[1]);
}

static void use_modules(void)
{
    char latin[] = "caf\xe9", utf8[16] = "", *in = latin, *out = utf8;
    size_t in_left = strlen(latin), out_left = sizeof utf8;
    iconv(iconv_open("UTF-8", "ISO-8859-15"), &in, &in_left, &out, &out_left);
    void *libm = dlopen("libm.so.6", RTLD_NOW);
    double (*cube_root)(double) = (double (*)(double))dlsym(libm, "cbrt");
    printf("%s %s %g\n", utf8, getpwuid(0)->pw_name, cube_root(27));
    dlclose(libm);
}

static void use_files(void)
{
    char date[64];
    glob_t found;
    FILE *file = tmpfile();
    strftime(date, sizeof date, "%A %d %B %Y", gmtime(&(time_t){1000000000}));
    fprintf(file, "%s\n", date);
    rewind(file);
    printf("%d %s", glob("/dev/nul?", 0, NULL, &found), fgets(date, sizeof date, file));
    globfree(&found);
    fclose(file);
}

static void leave_handler(int signal)
{
    siglongjmp(escape, signal);
}

static void use_processes(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave_handler}, NULL);
    if (!sigsetjmp(escape, 1))
        raise(SIGUSR1);
    fflush(stdout);
    int status = system("echo from a shell; exit 3"); // NOLINT(cert-env33-c): it is under test
    printf("%d\n", WEXITSTATUS(status));
    fflush(stdout);
    if (fork() == 0)
        exit(puts("from a child") > 0 ? 4 : 1);
    wait(&status);
    printf("%d\n", WEXITSTATUS(status));
}

int main(void)
{
    puts(setlocale(LC_ALL, "C.UTF-8"));
    use_threads();
    use_modules();
    use_files();
    use_processes();
}
