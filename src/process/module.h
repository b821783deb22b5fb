/* The files and other code images that processes map, each opened once however often mapped. */
#pragma once

#include <libelf.h>

#include "src/base/event.h"
#include "src/base/fingerprint.h"

/* Thread-local variables have the module's addresses from here on. */
#define PT_THREAD_LOCAL_BASE (UINT64_C(1) << 62)

#define PT_NO_BUILD_ID "no build id was recorded for it" /* one reason to be unreadable */

/* Lives, unchanged, as long as its set. Every function here that takes one is thread-safe. */
struct pt_module {
    uint32_t id; /* counts from 0 within the set */
    enum pt_module_kind kind;
    const char *name;       /* "libc.so.6", "[vdso]", "[kernel]", "[anon]" */
    const char *path;       /* as the target sees it */
    const char *build_id;   /* lower-case hex, or "" */
    const char *unreadable; /* why the mapped file could not be had, or NULL */
    struct pt_fingerprint fingerprint;
};

struct pt_module_set;

/* With @live, files are reached through the processes that map them. Without it the mappings come
 * from a file, and what lies on this machine is used only where it is provably the same. */
struct pt_module_set *pt_module_set_create(bool live);
void pt_module_set_destroy(struct pt_module_set *set); /* NULL is fine */

/* The module behind a PT_EVENT_MAPPING; never NULL. Calls on one set come from one thread. */
struct pt_module *pt_module_set_open(struct pt_module_set *set, const struct pt_event *mapping);

/* The running kernel; or, when not live, the one that a PT_KERNEL_PID mapping described. */
struct pt_module *pt_module_set_kernel(struct pt_module_set *set);

/* Whether that kernel's name for @address may be wrong at @time, since the module or BPF program
 * that lay there has gone. Such an address belongs to the second, which has no names. */
bool pt_module_set_kernel_is_stale(struct pt_module_set *set, uint64_t address, uint64_t time);
struct pt_module *pt_module_set_later_kernel_code(struct pt_module_set *set);

/* The module of a recording: the file at @path if it has @build_id and no conflict with
 * @fingerprint, which may be NULL. Else an unreadable one. */
struct pt_module *pt_module_set_find(struct pt_module_set *set, enum pt_module_kind kind,
                                     const char *path, const char *build_id,
                                     const struct pt_fingerprint *fingerprint);

/* What to subtract from a runtime address in @mapping to get the module's own address: the ELF
 * virtual address, or the file offset for an unreadable file. 0 for kernel and anonymous ones. */
uint64_t pt_module_bias(const struct pt_module *module, const struct pt_mapping_event *mapping);

/* libelf handles must stay with one thread, so each user opens its own and calls elf_end() on it
 * before the set is destroyed. NULL when there is no ELF image. */
Elf *pt_module_open_elf(struct pt_module *module);

/* The same for the module's separate debug file on this machine. Never uses the network. */
Elf *pt_module_open_debug_elf(struct pt_module *module);

/* An ELF EM_ number; EM_NONE when there is no image. */
unsigned pt_module_machine(const struct pt_module *module);

/* See go_table.h. It lasts as long as the module. */
const struct pt_go_table *pt_module_go_table(struct pt_module *module);

/* When the file was last written, in seconds since 1970; 0 if that is unknown. */
int64_t pt_module_modified(const struct pt_module *module);

/* Who owns its file; PT_ANYBODY if that is unknown. */
uid_t pt_module_owner(const struct pt_module *module);

/* Copies the image's bytes at @elf_addr. False unless all @size of them are in the file. */
bool pt_module_read(struct pt_module *module, uint64_t elf_addr, void *bytes, size_t size);
void pt_module_prefetch(struct pt_module *module, uint64_t elf_addr); /* for a read to come */

/* The value of the function or variable @name, from the symbol tables. */
bool pt_module_find_symbol(struct pt_module *module, const char *name, uint64_t *elf_addr,
                           uint64_t *size);

/* The symbol of the function at @elf_addr, as the compiler wrote it; or NULL. The module owns it.
 */
const char *pt_module_symbol_at(struct pt_module *module, uint64_t elf_addr);

/* The demangled variable that covers @elf_addr, and its start; or NULL. The caller frees it. */
char *pt_module_variable_at(struct pt_module *module, uint64_t elf_addr, uint64_t *start);

/* The address of the thread-local byte that lies @offset from the thread pointer. 0 unless that is
 * the module's own, which is known only for a program: the loader places those of libraries. */
uint64_t pt_module_thread_local_address(const struct pt_module *module, uint64_t offset);
