common_sources += files('advice.c', 'build_set.c', 'choose.c', 'candidates.c', 'hazard.c', 'ifunc.c',
  'inline_calls.c',
  'miss.c', 'plan.c', 'planner.c', 'runtime.c', 'self_check.c', 'suggest.c')
common_sources += files('parts.c', 'pieces.c', 'selection_list.c')
common_sources += files('go_candidates.c', 'go_code.c')
common_sources += files('async_code.c', 'bodies_assign.c', 'bodies_sift.c', 'callees.c')
common_sources += files('allocators.c', 'forwarding.c')
common_sources += files('layout.c', 'arch' / cpu / 'address.c')
common_sources += files('arguments.c')
