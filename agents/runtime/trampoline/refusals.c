#include "agents/runtime/trampoline/refusals.h"

#include <link.h>
#include <string.h>

#include "agents/runtime/trampoline/arch.h"

#define GO_BUILD_ID_NOTE 4

static bool has_go_note(const char *notes, size_t size, size_t alignment)
{
    size_t mask = alignment == 8 ? 7 : 3;

    for (size_t at = 0; at + sizeof(Elf64_Nhdr) + 4 <= size;) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)(notes + at);

        if (note->n_type == GO_BUILD_ID_NOTE && !memcmp(note + 1, "Go", 3))
            return true;
        at = (at + sizeof(*note) + note->n_namesz + mask) & ~mask;
        at = (at + note->n_descsz + mask) & ~mask;
    }
    return false;
}

static int is_go(struct dl_phdr_info *object, size_t size, void *unused)
{
    for (const Elf64_Phdr *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type == PT_NOTE &&
            has_go_note((const char *)object->dlpi_addr + segment->p_vaddr, segment->p_memsz,
                        segment->p_align))
            return true;
    }
    return false;
}

/* A weak reference, since a dlsym() that fails leaves an error behind for the program to find. */
extern const char caml_frametable[] __attribute__((weak, visibility("default")));

enum pt_signal_problem pt_trampoline_refusal(void)
{
    if (pt_cpu_has_shadow_stack())
        return PT_SIGNAL_SHADOW_STACK;
    if (dl_iterate_phdr(is_go, NULL))
        return PT_SIGNAL_GO;
    return caml_frametable ? PT_SIGNAL_OCAML : PT_SIGNAL_PROBLEMS;
}
