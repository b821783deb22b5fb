/* The entered methods in an iJIT log, which the target goes on changing. The input is a byte for
 * whether they are counted from now, and then for each reading a header and two pieces: the start
 * of the nodes and of the ring. */
#include <sys/mman.h>
#include <unistd.h>

#include "agents/jit/calls.h"
#include "tests/fuzz/runtime.h"

#define TID 7
#define MOST_READINGS 8
#define MOST_NODES 4096 /* all the rest would be zeros, and take a second to read */

static void write_piece(int fd, struct pt_bytes *input, size_t offset)
{
    size_t size;
    g_autofree void *bytes = input_piece(input, &size);

    g_assert(pwrite(fd, bytes, size, (off_t)(PT_IJIT_CALLS_START + offset)) == (ssize_t)size);
}

static uint64_t read_calls(struct pt_bytes input)
{
    struct pt_agent_process process = {0};
    struct pt_jit_sink sink = {runtime_host(), &process, "log"};
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    struct pt_agent_thread thread = {TID, &process};
    int fd = memfd_create("log", MFD_CLOEXEC);
    struct pt_ijit_header header = {0};
    struct pt_jit_calls *calls = pt_jit_calls_create(sink, fd, &header, input_byte(&input) % 2);
    uint64_t placed = 0;

    g_assert(!ftruncate(fd, PT_IJIT_CALLS_START + sizeof(struct pt_ijit_calls)));
    g_hash_table_insert(threads, GUINT_TO_POINTER(TID), &thread);
    g_hash_table_insert(pt_jit_calls_names(calls), GUINT_TO_POINTER(1), g_strdup("named"));
    for (uint64_t time = 0; time < MOST_READINGS && input.size >= sizeof(header); time++) {
        pt_bytes_copy(&input, &header, sizeof(header));
        header.node_count %= MOST_NODES;
        g_assert(pwrite(fd, &header, sizeof(header), 0) == sizeof(header));
        write_piece(fd, &input, offsetof(struct pt_ijit_calls, nodes));
        write_piece(fd, &input, offsetof(struct pt_ijit_calls, ring));
        pt_jit_calls_read(calls, &header, time);
        pt_jit_calls_emit(calls, 1, threads);

        uint32_t node = pt_jit_calls_node_at(calls, TID, time + 1);
        pt_jit_calls_push(calls, node);
        placed += node != 0;
    }
    pt_jit_calls_destroy(calls);
    close(fd);
    return placed;
}

static void make_seeds(GPtrArray *seeds)
{
    static const struct pt_ijit_node nodes[] = {{0}, {1, 5, 0, TID}, {2, 3, 1, TID}};
    static const struct pt_ijit_step steps[] = {{1, TID, 1}, {2, TID, 2}, {3, TID, 0}};
    GByteArray *seed = seed_add(seeds);

    SEED_PUT(seed, uint8_t, 0);
    for (uint64_t count = 2; count <= G_N_ELEMENTS(steps); count++) {
        SEED_PUT(seed, struct pt_ijit_header, {.node_count = 2, .step_count = count});
        seed_put_piece(seed, nodes, sizeof(nodes));
        seed_put_piece(seed, steps, sizeof(steps));
    }
}

FUZZ_TARGET("ijit-calls", read_calls, make_seeds)
