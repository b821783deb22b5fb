java_scenes = []
if javac.found() and jar.found()
  java_scenes = custom_target(
    input: ['Scenes.java', 'Locks.java', 'Machinery.java'],
    output: 'scenes.jar',
    command: [
      'bash',
      '-c',
      '"$1" -J-XX:TieredStopAtLevel=1 --release 11 -d "$3" "${@:5}" && "$2" cf "$4" -C "$3" .',
      'bash',
      javac,
      jar,
      '@PRIVATE_DIR@',
      '@OUTPUT@',
      '@INPUT@',
    ],
  )
endif

fake_jvm = executable(
  'fake_jvm',
  'fake_jvm.c',
  link_with: shared_library('jvm', 'fake_jvm_tables.c', kwargs: workload_options),
  kwargs: workload_options,
)

on_x86 = host_machine.cpu_family() == 'x86_64' ? ['machine'] : []
foreach name : ['blob', 'bytecodes', 'compressed_stream', 'methods'] + on_x86
  test(
    'agents-hotspot-' + name,
    executable(name + '_test', name + '_test.c', dependencies: [support, hotspot]),
    kwargs: test_options,
  )
endforeach
java_checks = static_library(
  'java-checks',
  'frame_scenes.c',
  'java.c',
  'lock_scenes.c',
  dependencies: support,
)
foreach name, suite : {'jvm': [], 'locks': [], 'soak': 'soak', 'guest': 'guest-runtimes'}
  test(
    'agents-hotspot-' + name,
    executable(name + '_test', name + '_test.c', link_with: java_checks, dependencies: support),
    depends: [prof_top, agent_files, java_scenes, fake_jvm],
    suite: suite,
    env: name == 'guest' ? {'GUEST_PACKAGES': 'openjdk-17-jre-headless'} : {},
    kwargs: test_options,
  )
endforeach
test(
  'agents-hotspot-releases',
  executable(
    'releases_test',
    'matrix/releases_test.c',
    link_with: java_checks,
    dependencies: support,
  ),
  depends: [prof_top, java_scenes],
  suite: 'matrix',
  kwargs: test_options,
)
