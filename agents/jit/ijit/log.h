/*
 * The collector's log: a sparse file in memory (memfd), which ends with the process and with
 * whoever reads it. One page of it is mapped executable, so that the kernel tells profilers of it.
 *
 * A profiler shows that it is there by read locks, which end with it however it ends.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define PT_IJIT_LOG_NAME "prof-top-jit"
#define PT_IJIT_MAGIC UINT64_C(0x3174696a706f7470)

/* Set for a launched program. It hands its log to the abstract socket of that name, since it may
 * be gone before prof-top could look for it. The name ends in the suffix under --count-calls. */
#define PT_IJIT_INBOX_VARIABLE "PROF_TOP_JIT_INBOX"
#define PT_IJIT_CALLS_SUFFIX "-calls"

#define PT_IJIT_RECORDS_START 4096
#define PT_IJIT_CALLS_START (UINT64_C(256) << 20)
#define PT_IJIT_MAX_NODES (1 << 20)
#define PT_IJIT_RING_SIZE (1 << 21)

enum pt_ijit_lock {
    PT_IJIT_WATCHING, /* a byte each */
    PT_IJIT_COUNTING,
};

struct pt_ijit_header {
    uint64_t magic;
    uint64_t created;
    uint64_t end;        /* of the whole records, as a file offset */
    uint64_t node_count; /* the highest in use */
    uint64_t step_count; /* ever put into the ring */
    uint32_t pid;        /* as the process sees it. A forked child starts a log of its own */
    uint8_t records_full;
    uint8_t nodes_full;
};

enum pt_ijit_kind {
    PT_IJIT_LOAD,
    PT_IJIT_UNLOAD,
    PT_IJIT_UPDATE,
    PT_IJIT_NAME, /* of a method that is entered */
};

enum pt_ijit_string {
    PT_IJIT_METHOD,
    PT_IJIT_CLASS,
    PT_IJIT_SOURCE,
    PT_IJIT_MODULE,
    PT_IJIT_STRINGS
};

/* Then come the LineNumberInfo, the strings with their NULs, and the code. Nothing is aligned. */
struct pt_ijit_record {
    uint32_t size; /* of all that */
    uint32_t kind;
    uint64_t time;
    uint64_t key; /* the method's id, and above it the client that gave it out */
    uint64_t parent_key;
    uint64_t address;
    uint32_t code_size;
    uint32_t line_count;
    uint32_t byte_count; /* code_size, or 0 */
    uint32_t unused;
};

/* One stack of entered methods in one thread. Node 0 is the empty stack. */
struct pt_ijit_node {
    uint64_t key;
    uint64_t calls;
    uint32_t parent; /* a lower number */
    uint32_t tid;
};

/* From this time on, the thread is at that node. */
struct pt_ijit_step {
    uint64_t time;
    uint32_t tid;
    uint32_t node;
};

struct pt_ijit_calls {
    struct pt_ijit_node nodes[PT_IJIT_MAX_NODES];
    struct pt_ijit_step ring[PT_IJIT_RING_SIZE];
};

static inline void pt_ijit_lock(int fd, bool counting)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = PT_IJIT_WATCHING, .l_len = 1 + counting};

    fcntl(fd, F_OFD_SETLK, &lock);
}

static inline struct sockaddr_un pt_ijit_inbox_address(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    memcpy(address.sun_path + 1, name, strnlen(name, sizeof(address.sun_path) - 1));
    return address;
}

/* A message that carries one descriptor. It points into itself, so it cannot be copied. */
struct pt_ijit_parcel {
    struct msghdr message;
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    char byte;
};

static inline struct cmsghdr *pt_ijit_parcel_init(struct pt_ijit_parcel *parcel)
{
    *parcel = (struct pt_ijit_parcel){.message = {.msg_iov = &parcel->body,
                                                  .msg_iovlen = 1,
                                                  .msg_control = parcel->control,
                                                  .msg_controllen = CMSG_LEN(sizeof(int))},
                                      .body = {&parcel->byte, 1}};
    return (struct cmsghdr *)parcel->control;
}
