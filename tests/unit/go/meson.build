executable('go_dump', 'dump.c', dependencies: common_dep)

if cpu == 'x86_64'
  executable('go_check', cpu / 'check.c', cpu / 'follow.c', dependencies: common_dep)
  test('go_patch',
    executable('go_patch', cpu / 'patch.c', cpu / 'follow.c', dependencies: [common_dep, cmocka]),
    suite: 'patch')
endif
