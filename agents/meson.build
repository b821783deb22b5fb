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

subdir('pthread')
subdir('jruby')
subdir('hotspot')
