/* Work whose counts are known. Each write to `watched` is one hit of a breakpoint.
 *
 *   workload address          prints where that is
 *   workload threads          "worker-N", N = 1..3, writes 100 * N times and touches 1000 * N pages
 *   workload family           old and new threads and children write, once they are told to go
 *   workload swarm            starts threads and children until it is told to go; each writes once
 *   workload lingers          a new thread writes 7 times for each line of input, and stays
 *   workload lingers-later    likewise, once it is told to go
 *   workload grows FILE       touches 1000 more pages at each run
 *   workload moves            touches 1000 pages on CPU 0, and 3000 on CPU 1
 *   workload burns user|kernel   uses 100 ms of CPU time there, once it is told to go
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/burn.h"

#define MOST_IN_SWARM 1000
#define SMALL_STACK ((size_t)256 * 1024)

static volatile uint64_t watched;
static int gate[2]; /* opens when its write end is closed */
static pthread_barrier_t barrier;
static atomic_bool is_told_to_go;

static void write_watched(long times)
{
    while (times--)
        watched = times;
}

static void touch_pages(long count)
{
    size_t page = getpagesize();
    char *pages =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(pages, count * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++) {
        pages[i * page] = 1;
        if (i % 1000 == 500)
            usleep(1); /* the kernel may swap two threads' events at a switch */
    }
    munmap(pages, count * page);
}

static pthread_t start_thread(void *(*run)(void *), long argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    if (pthread_create(&thread, &attributes, run, (void *)argument))
        abort();
    return thread;
}

static void name_thread(const char *stem, long number)
{
    char name[32];

    snprintf(name, sizeof name, "%s-%ld", stem, number);
    prctl(PR_SET_NAME, name);
}

static void *worker(void *number)
{
    name_thread("worker", (long)number);
    write_watched(100 * (long)number);
    touch_pages(1000 * (long)number);
    return NULL;
}

static void run_threads(void)
{
    pthread_t threads[3];

    for (long i = 0; i < 3; i++)
        threads[i] = start_thread(worker, i + 1);
    for (long i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    write_watched(5);
}

static void *write_at_gate(void *times)
{
    char byte;

    if (read(gate[0], &byte, 1) == 0)
        write_watched((long)times);
    return NULL;
}

static void start_child(long times)
{
    if (fork())
        return;
    close(gate[1]);
    write_at_gate((void *)times);
    _exit(0);
}

static void await_children(void)
{
    while (wait(NULL) > 0)
        continue;
}

static void *named_writer(void *times)
{
    name_thread("writer", (long)times);
    if ((long)times == 20)
        pthread_barrier_wait(&barrier);
    return write_at_gate(times);
}

static void run_family(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    write_watched(3); /* before the attach */
    start_child(300);

    pthread_t old = start_thread(named_writer, 20);
    pthread_barrier_wait(&barrier);
    await_go();
    start_child(50);
    close(gate[1]);
    write_watched(1);
    pthread_join(start_thread(named_writer, 4), NULL);
    pthread_join(old, NULL);
    await_children();
}

static void *start_children(void *unused)
{
    long count = 0;

    for (; !is_told_to_go && count < MOST_IN_SWARM / 4; count++) {
        start_child(1);
        usleep(500);
    }
    return (void *)count;
}

static void *start_threads(void *threads)
{
    long count = 0;

    for (; !is_told_to_go && count < MOST_IN_SWARM; count++) {
        ((pthread_t *)threads)[count] = start_thread(write_at_gate, 1);
        usleep(100);
    }
    return (void *)count;
}

static void run_swarm(void)
{
    static pthread_t threads[MOST_IN_SWARM];
    void *child_count, *thread_count;
    pthread_t forker = start_thread(start_children, 0);
    pthread_t spawner = start_thread(start_threads, (long)threads);

    await_go();
    is_told_to_go = 1;
    pthread_join(forker, &child_count);
    pthread_join(spawner, &thread_count);
    close(gate[1]);
    for (long i = 0; i < (long)thread_count; i++)
        pthread_join(threads[i], NULL);
    await_children();
    printf("writers %ld\n", (long)child_count + (long)thread_count);
}

static void *linger(void *unused)
{
    char line[16];

    name_thread("lingerer", 1);
    for (int lines = 0;
         printf("wrote %d\n", lines), fflush(stdout), fgets(line, sizeof line, stdin); lines++)
        write_watched(7);
    return NULL;
}

static void grow(const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT, 0644);

    if (write(fd, "x", 1) == 1)
        touch_pages(1000 * lseek(fd, 0, SEEK_CUR));
}

static void touch_pages_on(int cpu, long count)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only))
        abort();
    touch_pages(count);
}

static void burn(const char *where)
{
    static char buffer[1 << 20];
    int zeroes = open("/dev/zero", O_RDONLY);

    await_go();
    if (strcmp(where, "user") == 0)
        BURN(100);
    else
        for (double end = thread_milliseconds() + 100; thread_milliseconds() < end;)
            if (read(zeroes, buffer, sizeof buffer) < 0)
                abort();
    puts("burnt");
    await_go();
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";

    if (pipe(gate))
        return EXIT_FAILURE;
    if (strcmp(scene, "address") == 0) {
        printf("%p", (void *)&watched);
    } else if (strcmp(scene, "threads") == 0) {
        run_threads();
    } else if (strcmp(scene, "family") == 0) {
        run_family();
    } else if (strcmp(scene, "swarm") == 0) {
        run_swarm();
    } else if (strcmp(scene, "lingers") == 0) {
        pthread_join(start_thread(linger, 0), NULL);
    } else if (strcmp(scene, "lingers-later") == 0) {
        await_go();
        pthread_join(start_thread(linger, 0), NULL);
    } else if (strcmp(scene, "moves") == 0) {
        touch_pages_on(0, 1000);
        touch_pages_on(1, 3000);
    } else if (strcmp(scene, "grows") == 0 && argc > 2) {
        grow(argv[2]);
    } else if (strcmp(scene, "burns") == 0 && argc > 2) {
        burn(argv[2]);
    } else {
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
