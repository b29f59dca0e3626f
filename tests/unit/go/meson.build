executable('go_dump', 'dump.c', dependencies: common_dep)
