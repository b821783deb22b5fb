#include "counters/signal/preload.h"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "src/base/locate.h"
#include "src/base/text.h"
#include "src/os/procfs.h"
#include "src/os/safe_open.h"
#include "src/process/image_open.h"

static struct pt_error *refuse(const char *name, const char *obstacle)
{
    g_autofree char *shown = pt_text_printable(name);

    return pt_error_advise(
        pt_error_create("the signal engine cannot sample %s: it %s", shown, obstacle),
        "use --engine kernel, which needs perf events");
}

static bool gains_privileges(const char *path)
{
    struct stat file;
    struct statvfs mount;

    if (stat(path, &file) || statvfs(path, &mount) || mount.f_flag & ST_NOSUID)
        return false;
    return (file.st_mode & S_ISUID && file.st_uid != getuid()) ||
           (file.st_mode & S_ISGID && file.st_gid != getgid()) ||
           (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool is_go(struct pt_elf_image *image)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);

    return elf && pt_elf_section(elf, ".go.buildinfo", &(GElf_Shdr){0});
}

/* The dynamic loader has no interpreter either, and may be run as a command. */
static bool is_static(const struct pt_elf_image *image, const char *name)
{
    g_autofree char *base = g_path_get_basename(name);

    return !pt_elf_image_segment(image, PT_INTERP) && !g_str_has_prefix(base, "ld-linux") &&
           !g_str_equal(base, "ld.so");
}

static struct pt_error *check_file(const char *path, const char *name, bool with_trampoline)
{
    g_autoptr(pt_elf_image) image = pt_elf_image_from_file(NULL, path);
    g_autofree char *shown = pt_text_printable(name);
    const char *obstacle = NULL;

    if (image && with_trampoline && is_go(image))
        return pt_error_advise(
            pt_error_create("cannot count the returns of %s: Go's runtime moves stacks, and "
                            "aborts at a return address that it does not know",
                            shown),
            "leave out --return-counts");
    if (gains_privileges(path))
        obstacle = "is setuid, setgid or has capabilities, so the loader preloads nothing into it";
    else if (image && image->bytes[EI_CLASS] != ELFCLASS64)
        obstacle = "is a 32-bit program";
    else if (image && is_static(image, name))
        obstacle = "is linked statically, so nothing can be preloaded into it";
    return obstacle ? refuse(name, obstacle) : NULL;
}

/* The program that a script names, or NULL. */
static char *interpreter_of(const char *path)
{
    char start[256] = "";
    int fd = pt_safe_open(NULL, path);

    if (fd < 0)
        return NULL;
    bool is_script = read(fd, start, sizeof(start) - 1) > 0 && g_str_has_prefix(start, "#!");
    close(fd);

    const char *name = g_strchug(start + 2);
    return is_script ? g_strndup(name, strcspn(name, " \t\n")) : NULL;
}

struct pt_error *pt_signal_check_command(const char *command, bool with_trampoline)
{
    g_autofree char *path = g_find_program_in_path(command);
    g_autofree char *interpreter = path ? interpreter_of(path) : NULL;

    if (!path)
        return NULL;
    return check_file(interpreter ?: path, interpreter ?: command, with_trampoline);
}

static bool is_another_users(uint32_t pid)
{
    struct pt_task_status status;

    return pt_procfs_status(pid, 0, &status) &&
           (status.real_user != getuid() || status.effective_user != geteuid());
}

/* The mappings say it, and not the environment, which some programs overwrite with a title. */
static const char *obstacle_in(uint32_t pid)
{
    g_autofree char *maps = pt_procfs_read_all(pid, 0, "maps", NULL);

    if (maps && !strstr(maps, "/libc.so"))
        return NULL; /* it is amid an exec, or has gone */
    if ((!maps || !strstr(maps, "/SYSV")) && is_another_users(pid))
        return "was started as another user";
    if (maps && !strstr(maps, "/libprof-top-signal") && !strstr(maps, "/libprof-top-returns"))
        return "was started without LD_PRELOAD";
    return NULL;
}

struct pt_error *pt_signal_check_process(uint32_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%u/exe", pid);
    g_autofree char *name = g_file_read_link(link, NULL);
    struct pt_error *error = name ? check_file(link, name, false) : NULL;
    const char *obstacle = error ? NULL : obstacle_in(pid);

    return obstacle ? refuse(name ?: "a program", obstacle) : error;
}

static void prepend(char ***environment, const char *name, const char *value)
{
    const char *before = g_environ_getenv(*environment, name);
    g_autofree char *joined = g_strjoin(":", value, before && *before ? before : NULL, NULL);

    *environment = g_environ_setenv(*environment, name, joined, true);
}

static void tell_settings(char ***environment, const struct pt_signal_settings *settings)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const uint8_t *end = (const uint8_t *)&settings->events[settings->event_count];

    for (const uint8_t *byte = (const uint8_t *)settings; byte < end; byte++)
        g_string_append_printf(text, "%02x", *byte);
    *environment = g_environ_setenv(*environment, PT_SIGNAL_SETTINGS_VARIABLE, text->str, true);
}

struct pt_error *pt_signal_preload(const struct pt_signal_settings *settings, bool with_trampoline,
                                   const char *channel_address, char ***environment)
{
    const char *name = with_trampoline ? "libprof-top-returns.so" : "libprof-top-signal.so";
    g_autofree char *path = pt_agent_file(name);

    if (!path)
        return pt_error_advise(pt_error_create("the signal engine is not installed: no %s", name),
                               "build prof-top with glibc 2.35 or later, and run: meson install");
    if (strpbrk(path, ": "))
        return pt_error_advise(
            pt_error_create("%s cannot be preloaded: its path has a space or a colon", path),
            "install prof-top in another folder");

    prepend(environment, "LD_PRELOAD", path);
    /* AddressSanitizer refuses to start behind any preloaded library. */
    prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    tell_settings(environment, settings);
    *environment =
        g_environ_setenv(*environment, PT_SIGNAL_CHANNEL_VARIABLE, channel_address, true);
    return NULL;
}
