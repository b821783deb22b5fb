/* What the name of a function or a variable says of a thread that sleeps in it. Locks differ in
 * every library, but are named in the same few words. */
#pragma once

enum pt_name_role {
    PT_NAME_SILENT,
    PT_NAME_HELPER, /* it sleeps on behalf of its caller, in any way */
    PT_NAME_SLEEPS, /* likewise, but not as a lock's own word makes a thread sleep */
    PT_NAME_SEMAPHORE,
    PT_NAME_CONDITION,
    PT_NAME_BARRIER,
    PT_NAME_WAITS_AT_LOCK, /* for the lock, or for a condition that belongs to it */
    PT_NAME_LOCK,
};

/* Both take a demangled name. */
enum pt_name_role pt_function_role(const char *name);
enum pt_name_role pt_variable_role(const char *name);
