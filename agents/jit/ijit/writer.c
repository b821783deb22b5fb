/* Writes through a mapping, never through the descriptor, so it cannot harm a file that has taken
 * over its number. */
#include "agents/jit/ijit/writer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "src/base/clock.h"

#define FIRST_MAPPING (64 << 10)
#define MAX_STRING 4095
#define MAX_LINES (1 << 20)
#define MAX_COPIED_CODE (1 << 20)
/* The log is the program's memory, so from here on it keeps names only. */
#define END_OF_COPIES (64 << 20)

static bool is_trusted(int connection)
{
    struct ucred peer;

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) ==
               0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

/* The locks belong to a descriptor of their own, and so travel with it. */
static void send_log(int connection, int fd, bool counting)
{
    char path[32];
    struct pt_ijit_parcel parcel;
    struct cmsghdr *control = pt_ijit_parcel_init(&parcel);

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    int reader = open(path, O_RDONLY | O_CLOEXEC);
    if (reader < 0)
        return;
    pt_ijit_lock(reader, counting);
    control->cmsg_len = CMSG_LEN(sizeof(reader));
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), &reader, sizeof(reader));
    sendmsg(connection, &parcel.message, MSG_NOSIGNAL);
    close(reader);
}

static void hand_over(int fd)
{
    const char *name = secure_getenv(PT_IJIT_INBOX_VARIABLE);
    int connection = name ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;

    if (connection < 0)
        return;

    struct sockaddr_un address = pt_ijit_inbox_address(name);
    if (connect(connection, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        is_trusted(connection))
        send_log(connection, fd, strstr(name, PT_IJIT_CALLS_SUFFIX) != NULL);
    close(connection);
}

/* Going past the limit would raise SIGXFSZ. */
static uint64_t allowed_size(void)
{
    uint64_t wanted = PT_IJIT_CALLS_START + sizeof(struct pt_ijit_calls);
    struct rlimit limit;

    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < wanted ? limit.rlim_cur
                                                                           : wanted;
}

static struct pt_ijit_header *prepare_file(struct pt_ijit_writer *writer)
{
    struct stat status;

    writer->file_size = allowed_size();
    if (writer->file_size < PT_IJIT_RECORDS_START || fchmod(writer->fd, 0600) ||
        ftruncate(writer->fd, (off_t)writer->file_size) ||
        fcntl(writer->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
        fstat(writer->fd, &status))
        return MAP_FAILED;
    writer->device = status.st_dev;
    writer->inode = status.st_ino;
    writer->mapped = FIRST_MAPPING;
    writer->end = PT_IJIT_RECORDS_START;
    return mmap(NULL, writer->mapped, PROT_READ | PROT_WRITE, MAP_SHARED, writer->fd, 0);
}

static void create_log(struct pt_ijit_writer *writer)
{
    writer->fd = memfd_create(PT_IJIT_LOG_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct pt_ijit_header *header = writer->fd < 0 ? MAP_FAILED : prepare_file(writer);
    if (header == MAP_FAILED) {
        close(writer->fd);
        writer->failed = true;
        return;
    }
    *header = (struct pt_ijit_header){PT_IJIT_MAGIC, pt_now(), writer->end, .pid = getpid()};
    writer->header = header;
    hand_over(writer->fd);
    (void)!mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, writer->fd, 0);
}

bool pt_ijit_writer_open(struct pt_ijit_writer *writer)
{
    int cancel_state;

    if (!writer->header && !writer->failed) {
        /* A thread that was cancelled in here would keep its caller's lock for ever. */
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        create_log(writer);
        pthread_setcancelstate(cancel_state, NULL);
    }
    return !writer->failed;
}

void pt_ijit_writer_disown(struct pt_ijit_writer *writer)
{
    if (writer->header)
        munmap(writer->header, writer->mapped);
    *writer = (struct pt_ijit_writer){0};
}

static bool still_has_descriptor(const struct pt_ijit_writer *writer)
{
    struct stat status;

    return writer->header && fstat(writer->fd, &status) == 0 && status.st_dev == writer->device &&
           status.st_ino == writer->inode;
}

bool pt_ijit_writer_is_locked(const struct pt_ijit_writer *writer, enum pt_ijit_lock lock)
{
    struct flock trial = {.l_type = F_WRLCK, .l_start = lock, .l_len = 1};

    return still_has_descriptor(writer) && fcntl(writer->fd, F_OFD_GETLK, &trial) == 0 &&
           trial.l_type != F_UNLCK;
}

struct pt_ijit_calls *pt_ijit_writer_map_calls(const struct pt_ijit_writer *writer)
{
    if (writer->file_size < PT_IJIT_CALLS_START + sizeof(struct pt_ijit_calls) ||
        !still_has_descriptor(writer))
        return NULL;

    void *calls = mmap(NULL, sizeof(struct pt_ijit_calls), PROT_READ | PROT_WRITE, MAP_SHARED,
                       writer->fd, PT_IJIT_CALLS_START);
    return calls == MAP_FAILED ? NULL : calls;
}

static bool make_room(struct pt_ijit_writer *writer, uint64_t size)
{
    uint64_t end = writer->end + size;
    uint64_t mapped = writer->mapped;

    if (end > writer->file_size || end > PT_IJIT_CALLS_START)
        return false;
    if (end <= mapped)
        return true;
    while (mapped < end)
        mapped *= 2;

    void *moved = mremap(writer->header, writer->mapped, mapped, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED)
        return false;
    writer->header = moved;
    writer->mapped = mapped;
    return true;
}

/* The kernel copies, since code need not be readable. */
static bool copy_code(void *to, uint64_t address, size_t size)
{
    return process_vm_readv(getpid(), &(struct iovec){to, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

bool pt_ijit_writer_add(struct pt_ijit_writer *writer, struct pt_ijit_record record,
                        const LineNumberInfo *lines, const char *const strings[PT_IJIT_STRINGS])
{
    size_t lengths[PT_IJIT_STRINGS];
    bool with_code = record.code_size && record.code_size <= MAX_COPIED_CODE &&
                     !record.parent_key && writer->end < END_OF_COPIES;

    record.time = pt_now();
    record.line_count = lines && record.line_count <= MAX_LINES ? record.line_count : 0;
    record.size = sizeof(record) + record.line_count * sizeof(*lines);
    for (int i = 0; i < PT_IJIT_STRINGS; i++) {
        lengths[i] = strings[i] ? strnlen(strings[i], MAX_STRING) : 0;
        record.size += lengths[i] + 1;
    }
    if (!make_room(writer, record.size + (with_code ? record.code_size : 0))) {
        writer->header->records_full = true;
        return false;
    }

    char *start = (char *)writer->header + writer->end;
    char *next = start + sizeof(record);
    if (record.line_count)
        next = mempcpy(next, lines, record.line_count * sizeof(*lines));
    for (int i = 0; i < PT_IJIT_STRINGS; i++) {
        next = mempcpy(next, strings[i] ?: "", lengths[i]);
        *next++ = '\0';
    }
    if (with_code && copy_code(next, record.address, record.code_size))
        record.byte_count = record.code_size;
    record.size += record.byte_count;
    memcpy(start, &record, sizeof(record));
    writer->end += record.size;
    __atomic_store_n(&writer->header->end, writer->end, __ATOMIC_RELEASE);
    return true;
}
