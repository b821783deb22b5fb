/* PostgreSQL's wait events. Each of its processes keeps the present one in a word of memory, which
 * is 0 while it waits for nothing. */
#pragma once

#include "src/base/agent.h"

#define PT_POSTGRES "PostgreSQL"

/* The top byte of that word. */
enum pt_postgres_class {
    PT_POSTGRES_LWLOCK = 1,
    PT_POSTGRES_LOCK = 3,
    PT_POSTGRES_BUFFER_PIN = 4,
};

static inline uint32_t pt_postgres_class_of(uint32_t word)
{
    return word >> 24;
}

struct pt_postgres_server {
    struct pt_agent_module module;
    uint64_t word_pointer; /* the address of the variable that points to the word */
    uint64_t proc_pointer; /* likewise for the process's entry in shared memory */
};

struct pt_postgres_event {
    enum pt_agent_thread_state state;
    pt_agent_frame_id label;
    pt_agent_datum_id lock; /* 0 unless it is a wait for one */
};

/* Remembers what it has looked up. */
struct pt_postgres_events;

struct pt_postgres_events *pt_postgres_events_create(struct pt_agent_host *host);
void pt_postgres_events_destroy(struct pt_postgres_events *events);

/* False unless @module is a server of version 14 or later. */
bool pt_postgres_find_server(struct pt_postgres_events *events,
                             const struct pt_agent_module *module,
                             struct pt_postgres_server *server);

/* Names are read from the server, since the numbers differ between versions. */
struct pt_postgres_event pt_postgres_event_of(struct pt_postgres_events *events,
                                              const struct pt_agent_process *process,
                                              const struct pt_postgres_server *server,
                                              uint32_t word);
