project(
  'prof-top',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: [
    'c_std=gnu11',
    'buildtype=debugoptimized',
    'warning_level=2',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPT_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  '-Wno-unused-parameter',
  language: 'c',
)

# As two shared libraries, GCC's ASan and UBSan do not both obey log_path, which the tests rely on.
if get_option('b_sanitize') == 'address,undefined' and cc.get_id() == 'gcc'
  add_project_link_arguments('-static-libasan', '-static-libubsan', language: 'c')
endif

# Every include is spelt from here, so the direction of each one is plain to see.
project_root = include_directories('.')

agents_dir = get_option('libdir') / 'prof-top'
agents_from_bindir = run_command(
  ['realpath', '--canonicalize-missing', '--no-symlinks'],
  ['--relative-to', get_option('prefix') / get_option('bindir'), get_option('prefix') / agents_dir],
  check: true,
).stdout().strip()

subdir('src')
subdir('counters')
subdir('agents')
subdir('tui')
subdir('cli')

prof_top = executable('prof-top', prof_top_sources, dependencies: prof_top_needs, install: true)
alias_target('product', prof_top, agent_files)

subdir('man')
subdir('docs/demo')
subdir('docs/example-agent')

if get_option('tests') and dependency('cunit', required: false).found()
  subdir('tests')
  subdir('bench')
endif

summary(
  {'bpf': have_bpf, 'jruby': have_jruby, 'debuginfod': have_debuginfod},
  section: 'Optional features',
  bool_yn: true,
)
