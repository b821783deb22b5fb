jruby = declare_dependency(
  link_with: static_library('jruby-agent', 'agent.c', 'counts.c', dependencies: agent_lib),
  dependencies: agent_lib,
)
built_in_agents += jruby

# What the service is built with. agents/meson.build declares the two files themselves.
javac = find_program('javac', native: true, required: get_option('jruby'))
jar = find_program('jar', native: true, required: get_option('jruby'))
jruby_launcher = find_program('jruby', native: true, required: get_option('jruby'))
have_jruby = false
if javac.found() and jar.found() and jruby_launcher.found()
  fs = import('fs')
  homes = run_command('realpath', javac.full_path(), jruby_launcher.full_path(), check: true)
  homes = homes.stdout().split('\n')
  jni_folder = fs.parent(fs.parent(homes[0])) / 'include'
  jruby_jar = fs.parent(fs.parent(homes[1])) / 'lib/jruby.jar'
  if not fs.exists(jruby_jar)
    jruby_jar = '/usr/share/jruby/lib/jruby.jar'
  endif
  have_jruby = get_option('jruby').require(
    fs.exists(jruby_jar) and fs.exists(jni_folder / 'jni.h'),
    error_message: 'jruby.jar or jni.h is missing',
  ).allowed()
endif

if have_jruby
  jni_args = ['-isystem', jni_folder, '-isystem', jni_folder / 'linux']
  jruby_binding = files('channel_binding.c')
  jruby_service = {
    'input': files(
      'service/manifest.txt',
      'service/Agent.java',
      'service/CallTree.java',
      'service/Channel.java',
      'service/Label.java',
      'service/Methods.java',
      'service/Node.java',
      'service/Records.java',
      'service/Service.java',
      'service/Streamer.java',
    ),
    'command': [find_program('service/build-jar'), javac, jar, jruby_jar, '@OUTPUT@', '@INPUT@'],
    'install': true,
    'install_dir': agents_dir,
  }
endif
