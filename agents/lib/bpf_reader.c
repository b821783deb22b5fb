#include "agents/lib/bpf_reader.h"

#include <unistd.h>

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>
#endif

void pt_bpf_reader_init(struct pt_bpf_reader *reader, struct pt_agent_host *host,
                        pt_bpf_reader_loader *load)
{
    *reader = (struct pt_bpf_reader){host, load, -1, -1, NULL, g_hash_table_new(NULL, NULL)};
}

void pt_bpf_reader_deinit(struct pt_bpf_reader *reader)
{
    close(reader->program_fd);
    close(reader->vms_fd);
    pt_error_destroy(reader->absence);
    g_hash_table_unref(reader->processes);
}

void pt_bpf_reader_load(struct pt_bpf_reader *reader)
{
    if (reader->program_fd >= 0 || reader->absence)
        return;

    int output = reader->host->overflow_output(reader->host);
    if (output >= 0)
        reader->absence = reader->load(output, &reader->program_fd, &reader->vms_fd);
    else
        reader->absence =
            pt_bpf_probe() ?: pt_error_create("no BPF program runs when a sample is taken");
}

/* With NULL, it removes the process. */
static bool tell_bpf(const struct pt_bpf_reader *reader, uint32_t pid, const void *record)
{
#ifdef PT_HAVE_BPF
    if (reader->vms_fd >= 0)
        return !(record ? bpf_map_update_elem(reader->vms_fd, &pid, record, BPF_ANY)
                        : bpf_map_delete_elem(reader->vms_fd, &pid));
#endif
    return false;
}

bool pt_bpf_reader_update(struct pt_bpf_reader *reader, const struct pt_agent_process *process,
                          const void *record)
{
    g_hash_table_insert(reader->processes, GUINT_TO_POINTER(process->pid), (void *)process);
    return tell_bpf(reader, process->pid, record);
}

bool pt_bpf_reader_add(struct pt_bpf_reader *reader, const struct pt_agent_process *process,
                       const void *record)
{
    return pt_bpf_reader_update(reader, process, record) &&
           reader->host->run_at_overflow_for(reader->host, process, reader->program_fd);
}

void pt_bpf_reader_remove(struct pt_bpf_reader *reader, const struct pt_agent_process *process)
{
    void *pid = GUINT_TO_POINTER(process->pid);

    /* A newer process may have its id by now. */
    if (g_hash_table_lookup(reader->processes, pid) != process)
        return;
    g_hash_table_remove(reader->processes, pid);
    tell_bpf(reader, process->pid, NULL);
}

void pt_bpf_reader_explain(const struct pt_bpf_reader *reader, const char *consequence)
{
    const struct pt_error *reason = reader->absence;
    g_autofree char *text = g_strconcat(
        consequence, ": ", reason ? reason->cause : "BPF cannot serve this one as well", NULL);

    reader->host->note(reader->host, false, text, reason ? reason->remedy : NULL);
}
