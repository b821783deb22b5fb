#include "counters/counting/cpu_rings.h"

#include <sys/ioctl.h>

#include "counters/perf/event_attr.h"
#include "src/os/cpus.h"

/* The markers of an attach and the births of threads then fit a user's 516 KiB for each CPU. */
#define RING_SIZE ((size_t)128 * 1024)
#define LONGEST_RECORD 128

struct pt_cpu_rings *pt_cpu_rings_create(void)
{
    struct pt_cpu_rings *made = g_new(struct pt_cpu_rings, 1);
    struct perf_event_attr owner = pt_dummy_event_attr();

    owner.watermark = 1;
    owner.wakeup_watermark = 1;
    made->cpus = pt_cpus_online();
    made->rings = g_ptr_array_new_with_free_func((GDestroyNotify)pt_ring_destroy);
    for (guint i = 0; i < made->cpus->len; i++) {
        int cpu = (int)g_array_index(made->cpus, uint32_t, i);
        struct pt_ring *ring = pt_ring_create_for(&owner, 0, cpu, RING_SIZE);

        if (!ring) {
            int cause = errno;

            pt_cpu_rings_destroy(made);
            errno = cause;
            return NULL;
        }
        g_ptr_array_add(made->rings, ring);
    }
    return made;
}

void pt_cpu_rings_destroy(struct pt_cpu_rings *rings)
{
    if (!rings)
        return;
    g_ptr_array_unref(rings->rings);
    g_array_unref(rings->cpus);
    g_free(rings);
}

int pt_cpu_rings_open(const struct pt_cpu_rings *rings, const struct perf_event_attr *attr,
                      uint32_t tid, GArray *fds)
{
    for (guint i = 0; i < rings->cpus->len; i++) {
        const struct pt_ring *ring = rings->rings->pdata[i];
        int cpu = (int)g_array_index(rings->cpus, uint32_t, i);
        int fd = pt_perf_event_open(attr, (int)tid, cpu, -1);

        if (fd < 0)
            return errno;
        g_array_append_val(fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
            return errno;
    }
    return 0;
}

bool pt_ring_drain(struct pt_ring *ring, pt_record_handler *handle, void *context)
{
    pt_ring_read(ring, handle, context);
    return pt_ring_release(ring) > LONGEST_RECORD;
}

bool pt_cpu_rings_drain(const struct pt_cpu_rings *rings, pt_record_handler *handle, void *context)
{
    bool is_whole = true;

    for (guint i = 0; i < rings->rings->len; i++)
        is_whole &= pt_ring_drain(rings->rings->pdata[i], handle, context);
    return is_whole;
}
