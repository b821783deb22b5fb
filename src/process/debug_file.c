#include "src/process/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>

#include "src/os/safe_open.h"
#include "src/process/image_open.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_QUICK_CHECKSUM (16 << 20)
#define MAX_EMBEDDED (256 << 20)

/* What proves a candidate right: the build id, or for lack of one the checksum. */
struct proof {
    const char *build_id;
    uint32_t checksum;
    enum pt_effort effort;
    struct pt_elf_image *stripped; /* the module's own file, which a link may lead back to */
    uid_t chooser;                 /* of the path: the module's owner, or 0 if we chose it */
    bool (*judge)(void *user, struct pt_elf_image *image); /* decides instead, unless NULL */
    void *user;
};

static bool find_text(struct pt_elf_image *image, GElf_Shdr *header)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) && g_str_equal(pt_elf_section_name(elf, header), ".text"))
            return true;
    }
    return false;
}

/* A build system may give every link the same build id. */
static bool has_other_code(struct pt_elf_image *stripped, struct pt_elf_image *debug)
{
    GElf_Shdr ours, its;

    return find_text(stripped, &ours) && find_text(debug, &its) &&
           (ours.sh_addr != its.sh_addr || ours.sh_size != its.sh_size);
}

static bool proves(const struct proof *proof, struct pt_elf_image *image)
{
    if (proof->judge)
        return proof->judge(proof->user, image);
    if (proof->stripped && image->size == proof->stripped->size &&
        memcmp(image->head, proof->stripped->head, PT_ELF_IMAGE_HEAD) == 0)
        return false;
    if (has_other_code(proof->stripped, image))
        return false;
    if (*proof->build_id && (*image->build_id || !proof->checksum))
        return g_str_equal(proof->build_id, image->build_id);
    if (!proof->effort || (proof->effort == PT_EFFORT_QUICK && image->size > MAX_QUICK_CHECKSUM))
        return false;

    uint32_t checksum = lzma_crc32((const uint8_t *)image->bytes, image->size, 0);
    pt_elf_image_release_pages(image);
    return checksum == proof->checksum;
}

static struct pt_elf_image *proven(const char *root, const char *path, const struct proof *proof)
{
    g_autoptr(pt_elf_image) image = pt_elf_image_from_file_for(proof->chooser, root, path);

    return image && proves(proof, image) ? g_steal_pointer(&image) : NULL;
}

/* Tries each of @paths in the target's root, and then in ours. Those from number @linked on are
 * what the module asks for. */
static struct pt_elf_image *first_proven(struct pt_module_state *state, const GPtrArray *paths,
                                         size_t linked, struct proof *proof)
{
    struct pt_elf_image *image = NULL;
    uid_t owner = pt_module_owner(&state->module);

    pthread_mutex_lock(&state->lock);
    g_autofree char *lasting = g_strdup(state->roots[0]);
    g_autofree char *latest = g_strdup(state->roots[1]);
    pthread_mutex_unlock(&state->lock);

    for (size_t i = 0; !image && i < paths->len; i++) {
        /* In its own root, a target of any user's may have made every link. */
        proof->chooser = owner ?: PT_ANYBODY;
        image = lasting ? proven(lasting, paths->pdata[i], proof) : NULL;
        if (!image && latest)
            image = proven(latest, paths->pdata[i], proof);
        proof->chooser = i < linked ? 0 : owner;
        if (!image)
            image = proven(NULL, paths->pdata[i], proof);
    }
    return image;
}

/* A build id from a recording becomes part of a path, so it must be what it claims to be. */
static bool is_build_id(const char *text)
{
    return strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

static char *perf_cache_path(const char *build_id, const char *role)
{
    const char *home = g_getenv("HOME");

    return g_strdup_printf("%s/.debug/.build-id/%.2s/%s/%s", home ? home : "", build_id,
                           build_id + 2, role);
}

struct pt_elf_image *pt_perf_cache_image(const char *build_id, const char *role)
{
    g_autofree char *path = is_build_id(build_id) ? perf_cache_path(build_id, role) : NULL;

    return path ? proven(NULL, path, &(struct proof){.build_id = build_id}) : NULL;
}

static GPtrArray *paths_by_build_id(const char *build_id)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

    if (is_build_id(build_id)) {
        g_ptr_array_add(paths, g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id,
                                               build_id + 2));
        g_ptr_array_add(paths, perf_cache_path(build_id, "debug"));
    }
    return paths;
}

/* Adds the places where gdb too would look for the file that the module calls @link. */
static void add_linked_paths(GPtrArray *paths, const struct pt_module *module, const char *link)
{
    g_autofree char *folder = g_path_get_dirname(module->path);

    g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
    g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
    g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, link, NULL));
}

static struct pt_elf_image *search(struct pt_module_state *state, enum pt_effort effort)
{
    struct proof proof = {state->module.build_id, 0, effort, .stripped = state->image};
    g_autoptr(GPtrArray) paths = paths_by_build_id(proof.build_id);
    g_autoptr(Elf) elf = pt_elf_image_peek(state->image);
    const char *link = elf ? dwelf_elf_gnu_debuglink(elf, &proof.checksum) : NULL;
    size_t linked = paths->len;

    if (link)
        add_linked_paths(paths, &state->module, link);
    return first_proven(state, paths, linked, &proof);
}

/* Takes @image, which may be NULL, and returns the debug file that the module ends up with. */
static struct pt_elf_image *settle(struct pt_module_state *state, struct pt_elf_image *image,
                                   int effort)
{
    pthread_mutex_lock(&state->lock);
    if (!state->debug)
        state->debug = g_steal_pointer(&image);
    state->debug_effort = MAX(state->debug_effort, effort);

    struct pt_elf_image *debug = state->debug;
    pthread_mutex_unlock(&state->lock);
    pt_elf_image_destroy(image);
    return debug;
}

struct pt_elf_image *pt_debug_file(struct pt_module_state *state, enum pt_effort effort)
{
    if (state->module.kind != PT_MODULE_FILE && state->module.kind != PT_MODULE_VDSO)
        return NULL;

    pthread_mutex_lock(&state->lock);
    struct pt_elf_image *debug = state->debug;
    bool searched = state->debug_effort >= (int)effort;
    pthread_mutex_unlock(&state->lock);

    /* Two threads may search at once, which is better than a quick one waiting for a full one. */
    return debug || searched ? debug : settle(state, search(state, effort), effort);
}

Elf *pt_module_open_debug_elf(struct pt_module *module)
{
    /* An unreadable module's addresses are file offsets, which its debug file knows nothing of. */
    if (module->unreadable)
        return NULL;
    return pt_elf_image_open(pt_debug_file(pt_module_state(module), PT_EFFORT_FULL));
}

bool pt_debug_file_adopt(struct pt_module_state *state, const char *path)
{
    struct proof proof = {.build_id = state->module.build_id, .stripped = state->image};
    struct pt_elf_image *image = proven(NULL, path, &proof);

    return image && settle(state, image, PT_EFFORT_FULL);
}

struct pt_elf_image *pt_debug_file_shared(struct pt_module_state *state, const char *link,
                                          const char *build_id)
{
    g_autoptr(GPtrArray) paths = paths_by_build_id(build_id);

    pthread_mutex_lock(&state->lock);
    if (state->shared_debug_path)
        g_ptr_array_add(paths, g_strdup(state->shared_debug_path));
    pthread_mutex_unlock(&state->lock);

    size_t linked = paths->len;
    if (g_path_is_absolute(link)) {
        g_ptr_array_add(paths, g_strdup(link));
    } else {
        add_linked_paths(paths, &state->module, link);
        g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, ".dwz", link, NULL));
    }
    return first_proven(state, paths, linked, &(struct proof){.build_id = build_id});
}

void pt_debug_file_choose(struct pt_module_state *state, const GPtrArray *paths,
                          bool (*take)(void *user, struct pt_elf_image *image), void *user)
{
    first_proven(state, paths, 0, &(struct proof){.build_id = "", .judge = take, .user = user});
}

struct pt_elf_image *pt_debug_file_embedded(struct pt_elf_image *image)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    GElf_Shdr header;
    Elf_Data *packed = elf_getdata(pt_elf_section(elf, ".gnu_debugdata", &header), NULL);

    if (!packed)
        return NULL;

    /* Only the pages that get written take memory. */
    g_autofree uint8_t *bytes = g_try_malloc(MAX_EMBEDDED);
    uint64_t memory_limit = MAX_EMBEDDED;
    size_t consumed = 0;
    size_t size = 0;
    if (!bytes || lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed->d_buf, &consumed,
                                            packed->d_size, bytes, &size, MAX_EMBEDDED) != LZMA_OK)
        return NULL;
    return pt_elf_image_copy(bytes, size);
}
