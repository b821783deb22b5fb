/*
 * Reads what the service in one JRuby process sends. A record is a run of entries, each a letter
 * and then little-endian numbers. A text is its length in 4 bytes, and then UTF-8.
 *
 *   M  id:4 line:4 name file               a method
 *   C  id:4 caller:4 method:4              a calling context; the caller 0 is none
 *   V  tid:4 context:4 calls:8 time:8      what a thread has added to a context
 *
 * Methods and contexts are each numbered from 1, in the order in which they come.
 */
#pragma once

#include <glib.h>

#include "src/base/agent.h"

struct pt_jruby_count {
    uint32_t tid;
    pt_agent_context_id context;
    uint64_t calls;
    uint64_t self_time;
};

/* Of @host, it uses only intern_frame() and extend_context(). */
struct pt_jruby_counts *pt_jruby_counts_create(struct pt_agent_host *host);
void pt_jruby_counts_destroy(struct pt_jruby_counts *counts); /* NULL is fine */

/* Appends a struct pt_jruby_count to @found for each V. False once a record has been damaged or
 * missed: later ones build on it, so they are not read. */
bool pt_jruby_counts_read(struct pt_jruby_counts *counts, const void *record, size_t size,
                          GArray *found);
