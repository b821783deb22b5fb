/* Keeps one of io_uring's threads busy with reading random bytes: a worker, or with an argument the
 * thread that polls for requests. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define REFUSED 77

static char buffer[1 << 20];

int main(int argc, char **argv)
{
    struct io_uring_params ring = {.flags = argc > 1 ? IORING_SETUP_SQPOLL : 0};
    int fd = (int)syscall(SYS_io_uring_setup, 1, &ring);

    if (fd < 0)
        return REFUSED;

    char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, sizeof(*request), PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
    *request = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                     .flags = argc > 1 ? 0 : IOSQE_ASYNC,
                                     .fd = open("/dev/urandom", O_RDONLY),
                                     .addr = (uintptr_t)buffer,
                                     .len = sizeof(buffer)};
    while (clock() < CLOCKS_PER_SEC / 5) {
        ++*(_Atomic unsigned *)(queues + ring.sq_off.tail);
        if (syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP,
                    NULL, 0) < 0)
            return 1;
        ++*(_Atomic unsigned *)(queues + ring.cq_off.head);
    }
    return 0;
}
