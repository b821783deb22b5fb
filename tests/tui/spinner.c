/* Works in before_signal until SIGUSR1, then in after_signal, faulting pages, until SIGUSR2 ends it
 * with status 3. Its name and its output would wreck a screen that took them as they are. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PAGE 4096
#define LONGEST_LIFE 120 /* seconds, should its test be killed */

static volatile sig_atomic_t last_signal;
static volatile unsigned long work;

static void note(int number)
{
    last_signal = number;
}

/* Both nap now and then, to leave the processor to other tests. */
__attribute__((noinline)) static void before_signal(void)
{
    while (!last_signal)
        if (++work % 500000 == 0)
            usleep(3000);
}

__attribute__((noinline)) static void after_signal(volatile char *page)
{
    while (last_signal == SIGUSR1) {
        if (++work % 500000)
            continue;
        *page = 1;
        madvise((void *)page, PAGE, MADV_DONTNEED);
        usleep(3000);
    }
}

int main(void)
{
    alarm(LONGEST_LIFE);
    signal(SIGUSR1, note);
    signal(SIGUSR2, note);
    prctl(PR_SET_NAME, "a) R (b\n\033[2J\xe6\x97");
    printf("\033[31mred\033[0m\033[2J\033]0;title\a\n10%%\r100%%\npid %d\n", getpid());
    fflush(stdout);
    before_signal();
    after_signal(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return 3;
}
