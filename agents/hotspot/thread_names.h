/* The full names of a JVM's threads. They are read on the polling thread and sent as messages, so
 * that they keep their place in time among the kernel's own renames. */
#pragma once

#include "agents/hotspot/objects.h"
#include "agents/hotspot/threads.h"
#include "agents/lib/lock_poller.h"

struct pt_jvm_thread_names;

struct pt_jvm_thread_names *pt_jvm_thread_names_create(void);
void pt_jvm_thread_names_destroy(struct pt_jvm_thread_names *names);

/* Posts those that are due. @threads has a struct pt_jvm_thread for each, oldest first. */
void pt_jvm_post_thread_names(struct pt_jvm_thread_names *names, struct pt_lock_poll *poll,
                              const struct pt_jvm_objects *objects, const GArray *threads);

/* Within message(). False for one that is not of these. With @has_launcher, the process is the
 * command `java`, whose first thread only waits for the main one. */
bool pt_jvm_take_thread_name(struct pt_agent_host *host, struct pt_agent_process *process,
                             const struct pt_agent_message *message, bool has_launcher);
