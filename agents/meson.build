# Code that is loaded into a target links libc alone, whatever the rest is built with. Declare each
# such library in this file, so that it is built where pt_agent_file() looks.
in_target_options = {
  'include_directories': project_root,
  'override_options': ['b_sanitize=none', 'optimization=2'],
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': agents_dir,
}

# The target's end of the channel. Add these to the sources of each library that reports through it.
channel_sources = files('runtime/channel.c', 'runtime/channel_stack.c')

built_in_agents = []
agent_files = []

pthread_versions = []
if host_machine.cpu_family() == 'x86_64'
  pthread_versions = '-Wl,--version-script=' + meson.current_source_dir() / 'pthread/preload/x86_64.map'
endif
agent_files += shared_library(
  'prof-top-pthread',
  'pthread/preload/real.c',
  'pthread/preload/reporter.c',
  'pthread/preload/wait_tracking.c',
  'pthread/preload/wrappers.c',
  channel_sources,
  link_args: ['-Wl,-z,now', pthread_versions],
  kwargs: in_target_options,
)

# Ruby itself supplies the functions that its extension calls.
agent_files += [
  shared_module(
    'prof_top_ruby',
    'ruby/extension/extension.c',
    'ruby/extension/handles.c',
    channel_sources,
    name_prefix: '',
    link_args: '-Wl,-z,now',
    kwargs: in_target_options,
  ),
  custom_target(
    input: 'ruby/extension/prelude.rb',
    output: 'prof_top_prelude.rb',
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
    install: true,
    install_dir: agents_dir,
  ),
]

subdir('lib')
subdir('python')
subdir('ruby')
subdir('runtime')
# Binding now keeps the loader's resolver out of the signal handler.
if cc.has_function('_dl_find_object')
  foreach name, sources : {'signal': no_trampoline_sources, 'returns': trampoline_sources}
    agent_files += shared_library(
      'prof-top-' + name,
      signal_sources + sources,
      link_args: '-Wl,-z,now',
      kwargs: in_target_options,
    )
  endforeach
endif

subdir('pthread')
subdir('postgres')
subdir('jruby')
subdir('hotspot')
subdir('go')
subdir('node')
subdir('jit')

agent_files += shared_library(
  'prof-top-jit-collector',
  jit_collector_sources,
  dependencies: dependency('threads'),
  link_args: stay_loaded,
  kwargs: in_target_options,
)

if have_jruby
  agent_files += [
    custom_target(output: 'prof-top-jruby.jar', kwargs: jruby_service),
    shared_library(
      'prof-top-jruby',
      jruby_binding + channel_sources,
      c_args: jni_args,
      kwargs: in_target_options,
    ),
  ]
endif
