go_checks = declare_dependency(
  link_with: static_library('go-checks', 'checks.c', dependencies: support),
  dependencies: support,
)
foreach name, suite : {'go': [], 'matrix': 'matrix'}
  test(
    name == 'go' ? 'agents-go' : 'agents-go-' + name,
    executable(name + '_test', name + '_test.c', dependencies: go_checks),
    suite: suite,
    depends: [prof_top, agent_files],
    kwargs: test_options,
  )
endforeach

if meson.is_cross_build()
  guest_scenes = []
  foreach name, how : {
    'oldest': ['/usr/bin/go', '1', '-ldflags='],
    'oldest-pure': ['/usr/bin/go', '0', '-ldflags=-s -w'],
    'newest': [meson.project_source_root() / 'build-runtimes/go-1.26/bin/go', '1', '-ldflags=-s -w'],
  }
    guest_scenes += custom_target(
      output: 'scenes-' + name,
      command: [files('build'), how[0], meson.project_build_root() / 'go-cache', '@OUTPUT@', how[2]],
      env: {'GOARCH': 'arm64', 'CGO_ENABLED': how[1], 'CC': 'aarch64-linux-gnu-gcc'},
      build_always_stale: true,
      build_by_default: false,
    )
  endforeach
  test(
    'agents-go-guest',
    executable('guest_test', 'guest_test.c', dependencies: go_checks),
    suite: 'guest-runtimes',
    depends: [prof_top, agent_files, guest_scenes],
    kwargs: test_options,
  )
endif
