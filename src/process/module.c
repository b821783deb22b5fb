#include <string.h>
#include <unistd.h>

#include "src/os/safe_open.h"
#include "src/process/elf_symbols.h"
#include "src/process/kernel_symbols.h"
#include "src/process/module_state.h"
#include "src/process/symbol_table.h"

struct pt_module_state *pt_module_create(struct pt_module description, struct pt_elf_image *image)
{
    struct pt_module_state *state = g_new0(struct pt_module_state, 1);
    const char *path = description.path;

    state->module = description;
    state->module.path = g_strdup(path);
    state->module.name = path[0] == '/' ? g_path_get_basename(path) : g_strdup(path);
    state->module.build_id = g_strdup(description.build_id);
    state->module.unreadable = g_strdup(description.unreadable);
    state->image = image;
    state->go = pt_go_table_of(image);
    pthread_mutex_init(&state->lock, NULL);
    pthread_mutex_init(&state->tables_lock, NULL);
    return state;
}

void pt_module_destroy(struct pt_module_state *state)
{
    g_clear_pointer(&state->unwind_entries, g_array_unref);
    pt_kernel_symbols_destroy(state->kernel_symbols);
    pt_symbol_table_destroy(state->variables);
    pt_symbol_table_destroy(state->outdated);
    pt_symbol_table_destroy(state->functions);
    pt_elf_image_destroy(state->debug);
    pt_elf_image_destroy(state->image);
    pthread_mutex_destroy(&state->tables_lock);
    pthread_mutex_destroy(&state->lock);
    g_free(state->roots[0]);
    g_free(state->roots[1]);
    g_free(state->shared_debug_path);
    g_free(state->anchor_name);
    g_clear_pointer(&state->kernel_code, g_array_unref);
    g_free((char *)state->module.path);
    g_free((char *)state->module.name);
    g_free((char *)state->module.build_id);
    g_free((char *)state->module.unreadable);
    g_free(state);
}

bool pt_path_is_anonymous(const char *path)
{
    return path[0] != '/' || g_str_equal(path, "//anon") || g_str_has_prefix(path, "/dev/zero") ||
           g_str_has_prefix(path, "/anon_hugepage") || g_str_has_prefix(path, "/SYSV");
}

uint64_t pt_module_bias(const struct pt_module *module, const struct pt_mapping_event *mapping)
{
    const struct pt_module_state *state = pt_module_state(module);
    const struct pt_elf_image *image = state->image;

    if (module->kind != PT_MODULE_FILE && module->kind != PT_MODULE_VDSO)
        return 0;
    if (module->kind == PT_MODULE_FILE && mapping->path && pt_path_is_anonymous(mapping->path))
        return state->code_bias;

    /* Segments can share a page of the file, so the offset alone does not say which is mapped. */
    uint64_t offset = module->kind == PT_MODULE_VDSO ? 0 : mapping->file_offset;
    uint64_t best = mapping->start - offset;
    int best_score = 0;
    for (size_t i = 0; image && i < image->segment_count; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        uint64_t bias = mapping->start - offset + segment->p_offset - segment->p_vaddr;

        if (segment->p_type != PT_LOAD || offset >= segment->p_offset + segment->p_filesz ||
            offset + mapping->length <= segment->p_offset)
            continue;

        bool starts_within = offset + getpagesize() > segment->p_offset;
        bool same_access = !!(segment->p_flags & PF_X) == mapping->executable;
        bool beside_code = !mapping->executable && bias == state->code_bias;
        int score = 1 + 4 * starts_within + 2 * beside_code + same_access;
        if (score > best_score) {
            best_score = score;
            best = bias;
        }
    }
    return best;
}

Elf *pt_module_open_elf(struct pt_module *module)
{
    return pt_elf_image_open(pt_module_state(module)->image);
}

static GElf_Ehdr header_of(const struct pt_module *module)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(pt_module_state(module)->image);
    GElf_Ehdr header;

    return gelf_getehdr(elf, &header) ? header : (GElf_Ehdr){.e_machine = EM_NONE};
}

unsigned pt_module_machine(const struct pt_module *module)
{
    return header_of(module).e_machine;
}

/* On x86-64 they end at the thread pointer. On AArch64 they follow two words after it. */
uint64_t pt_module_thread_local_address(const struct pt_module *module, uint64_t offset)
{
    const struct pt_elf_image *image = pt_module_state(module)->image;
    const GElf_Phdr *segment = image ? pt_elf_image_segment(image, PT_TLS) : NULL;
    GElf_Ehdr header = header_of(module);

    if (!segment || (header.e_type != ET_EXEC && !pt_elf_has_dynamic_entry(image, DT_DEBUG)))
        return 0;

    uint64_t mask = MAX(segment->p_align, 1) - 1;
    if (header.e_machine == EM_X86_64)
        offset += (segment->p_memsz + mask) & ~mask;
    else
        offset -= (2 * sizeof(uint64_t) + mask) & ~mask;
    return offset < segment->p_memsz ? PT_THREAD_LOCAL_BASE + offset : 0;
}

const struct pt_go_table *pt_module_go_table(struct pt_module *module)
{
    return &pt_module_state(module)->go;
}

int64_t pt_module_modified(const struct pt_module *module)
{
    const struct pt_elf_image *image = pt_module_state(module)->image;

    return image ? image->modified : 0;
}

uid_t pt_module_owner(const struct pt_module *module)
{
    const struct pt_elf_image *image = pt_module_state(module)->image;

    return image ? image->owner : PT_ANYBODY;
}

void pt_module_prefetch(struct pt_module *module, uint64_t elf_addr)
{
    const struct pt_elf_image *image = pt_module_state(module)->image;

    if (image)
        __builtin_prefetch(pt_elf_image_at(image, elf_addr, &(size_t){0}));
}

bool pt_module_read(struct pt_module *module, uint64_t elf_addr, void *bytes, size_t size)
{
    struct pt_elf_image *image = pt_module_state(module)->image;
    size_t available;
    const char *source = image ? pt_elf_image_at(image, elf_addr, &available) : NULL;

    if (!source || size > available)
        return false;
    memcpy(bytes, source, size);
    return pt_elf_image_intact(image);
}
