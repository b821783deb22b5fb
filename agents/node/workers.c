/* Node exports nothing of its class Worker but the table of virtual functions. The name is the
 * string that follows the limit of the thread's stack. */
#include "agents/node/workers.h"

#define WORKER_TABLE "_ZTVN4node6worker6WorkerE"
#define TABLE_HEADER (2 * PT_WORD)
#define LARGEST_FRAME 8192
#define LARGEST_STACK (UINT64_C(1) << 30)
#define WORKER_WORDS 64
#define LONGEST_NAME 1024
#define MOST_TRIES 8

static bool name_from(struct pt_v8 *v8, struct pt_agent_thread *thread, uint64_t worker,
                      uint64_t sp)
{
    uint64_t words[WORKER_WORDS];

    if (!pt_memory_read(&v8->heap.memory, worker, words, sizeof(words)))
        return false;
    for (size_t i = 0; i + 2 < WORKER_WORDS; i++) {
        char name[LONGEST_NAME + 1];
        uint64_t length = words[i + 2];

        if (sp - words[i] > LARGEST_STACK || !length || length > LONGEST_NAME ||
            !pt_memory_read(&v8->heap.memory, words[i + 1], name, length + 1) ||
            strnlen(name, length + 1) != length || !g_utf8_validate(name, -1, NULL))
            continue;
        v8->host->name_thread(v8->host, thread, name);
        return true;
    }
    return false;
}

void pt_node_name_worker(struct pt_v8 *v8, struct pt_agent_thread *thread, uint64_t start,
                         uint64_t end)
{
    struct pt_agent_host *host = v8->host;
    uint32_t tries = GPOINTER_TO_UINT(thread->data);

    if (tries >= MOST_TRIES)
        return;
    thread->data = GUINT_TO_POINTER(tries + 1);

    uint64_t table = host->find_symbol(host, &v8->module, WORKER_TABLE, NULL);
    for (uint64_t at = start; table && at < MIN(end, start + LARGEST_FRAME) + LARGEST_FRAME / 16;
         at += PT_WORD) {
        uint64_t word;

        /* Its caller's frame is searched too. That ends near the top of the stack. */
        if (!pt_memory_read(&v8->heap.memory, at, &word, sizeof(word)))
            return;
        if (word % PT_WORD == 0 && word > UINT16_MAX &&
            pt_memory_pointer(&v8->heap.memory, word) == table + TABLE_HEADER) {
            name_from(v8, thread, word, start);
            thread->data = GUINT_TO_POINTER(MOST_TRIES);
            return;
        }
    }
}
