#include "src/process/sigbus_guard.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/base/fault.h"

/* The handler walks these without a lock, so they are reused but never freed. */
struct region {
    struct region *next;
    char *_Atomic start; /* NULL when free */
    size_t size;
    atomic_bool *damaged;
    struct region *sibling; /* the next with the same flag; or, when free, the next free one */
};

static struct region *_Atomic regions;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct region *free_regions;
static GHashTable *regions_by_flag;
static struct sigaction displaced;
static size_t page_size;

static bool fill_with_zeros(uintptr_t address)
{
    for (struct region *region = regions; region; region = region->next) {
        char *start = region->start;
        size_t offset = (address - (uintptr_t)start) & ~(page_size - 1);

        if (!start || offset >= region->size)
            continue;
        *region->damaged = true;
        return mmap(start + offset, region->size - offset, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int signal_number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    /* On x86-64, a wild address that is reckoned from the stack pointer gives this signal. */
    if (info->si_code == SI_KERNEL)
        pt_faults_recover(signal_number, context);
    if (info->si_code != BUS_ADRERR || !fill_with_zeros((uintptr_t)info->si_addr)) {
        sigaction(SIGBUS, &displaced, NULL);
        raise(SIGBUS);
    }
    errno = saved_errno;
}

/* Checked every time, to get back in front of a handler that was installed since. */
static void install_handler(void)
{
    struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction current;

    if (sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction != on_bus_error) {
        page_size = getpagesize();
        sigaction(SIGBUS, &ours, &displaced);
    }
}

void pt_sigbus_guard_add(void *start, size_t size, atomic_bool *damaged)
{
    pthread_mutex_lock(&lock);
    install_handler();
    regions_by_flag = regions_by_flag ?: g_hash_table_new(NULL, NULL);

    struct region *region = free_regions;
    if (region) {
        free_regions = region->sibling;
    } else {
        region = g_new0(struct region, 1);
        region->next = regions;
        regions = region;
    }
    region->sibling = g_hash_table_lookup(regions_by_flag, damaged);
    g_hash_table_insert(regions_by_flag, damaged, region);
    region->size = size;
    region->damaged = damaged;
    region->start = start;
    pthread_mutex_unlock(&lock);
}

void pt_sigbus_guard_unmap_all(const atomic_bool *damaged)
{
    void *next = NULL;

    pthread_mutex_lock(&lock);
    if (regions_by_flag)
        g_hash_table_steal_extended(regions_by_flag, damaged, NULL, &next);
    for (struct region *region; (region = next);) {
        munmap(atomic_exchange(&region->start, NULL), region->size);
        next = region->sibling;
        region->sibling = free_regions;
        free_regions = region;
    }
    pthread_mutex_unlock(&lock);
}
