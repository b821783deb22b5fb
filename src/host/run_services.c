/* Services about the run as a whole. */
#include "src/host/hosted_agent.h"

static void note(struct pt_agent_host *services, bool warning, const char *text, const char *remedy)
{
    struct pt_profile *profile = pt_target_of(services)->profile;

    pt_profile_tell(profile,
                    &(struct pt_note){warning ? PT_NOTE_WARNING : PT_NOTE_INFO, text, remedy});
}

static void fail(struct pt_agent_host *services, const char *cause, const char *remedy)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    g_autofree char *text =
        g_strdup_printf("the %s agent is switched off: %s", hosted->agent->name, cause);

    if (!atomic_exchange(&hosted->failed, true))
        note(services, true, text, remedy);
}

static const char *fact(struct pt_agent_host *services, const char *key)
{
    struct pt_profile *profile = pt_target_of(services)->profile;

    pt_profile_lock(profile);
    const char *value = pt_profile_find_fact(profile, key);
    pt_profile_unlock(profile);
    return value;
}

static void set_fact(struct pt_agent_host *services, const char *key, const char *value)
{
    struct pt_profile *profile = pt_target_of(services)->profile;

    pt_profile_lock(profile);
    pt_profile_put_fact(profile, key, value);
    pt_profile_unlock(profile);
}

static void set_environment(struct pt_agent_host *services, const char *name, const char *value,
                            const char *separator)
{
    struct pt_host *host = pt_hosted_of(services)->host;
    const char *before = separator ? g_environ_getenv(host->environment, name) : NULL;
    g_autofree char *joined = g_strjoin(separator, value, before && *before ? before : NULL, NULL);

    host->environment = g_environ_setenv(host->environment, name, joined, true);
}

static void follow_switches(struct pt_agent_host *services)
{
    pt_hosted_of(services)->host->follows_switches = true;
}

static void start_listening(struct pt_agent_host *services)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    const struct pt_host_options *options = &hosted->host->options;

    if (hosted->listens || !services->live || !hosted->agent->listen)
        return;
    hosted->listens = true;
    if (hosted->self) /* or else pt_host_start_listening() is yet to come */
        options->add_source(options->user, pt_hosted_listener(hosted, NULL));
}

static void start_glancing(struct pt_agent_host *services)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);

    if (services->live && hosted->self && hosted->agent->glance &&
        !atomic_exchange(&hosted->glances, true))
        hosted->host->options.start_glancing(hosted->host->options.user);
}

static bool open_channel(struct pt_agent_host *services, const char *variable, size_t largest)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);

    if (!services->launching || hosted->channel) {
        fail(services, "it may open one channel, and only to a program that is launched", NULL);
        return false;
    }

    g_autoptr(pt_error) error = pt_channel_reader_create(largest, &hosted->channel);
    if (error)
        note(services, true, error->cause, error->remedy);
    else
        set_environment(services, variable, pt_channel_reader_address(hosted->channel), NULL);
    return !error;
}

void pt_offer_run_services(struct pt_agent_host *services)
{
    services->note = note;
    services->fail = fail;
    services->fact = fact;
    services->set_fact = set_fact;
    services->set_environment = set_environment;
    services->follow_switches = follow_switches;
    services->start_listening = start_listening;
    services->start_glancing = start_glancing;
    services->open_channel = open_channel;
}
