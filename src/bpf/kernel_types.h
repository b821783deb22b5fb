/* The few of the kernel's types that one BPF object needs. Left to itself, libbpf copies all of
 * them, some 150,000, for each object, and searches them once for each type that it names. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Gives BTF with those types of @all, which is BTF too, that are named by a key of @ids, and with
 * all that they hold by value. Their pointers point to void, and their ids are new. @ids frees its
 * keys, and each one's value becomes the id of its first type in @all. With
 * @with_functions, a function of that name takes the value, but is not selected. NULL if @all is
 * not understood. */
GBytes *pt_btf_select(GBytes *all, GHashTable *ids, gboolean with_functions);

/* The running kernel's BTF, from @path; or NULL. */
GBytes *pt_btf_read(const char *path);
