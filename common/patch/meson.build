patch_sources = files(
  'bypass.c', 'emit.c', 'abi_check.c', 'image.c', 'verdict.c', 'prologue.c', 'reach.c', 'xrefs.c',
  'strategy.c', 'space.c', 'sweep.c', 'system_calls.c', 'wait_points.c',
  'arch' / cpu / 'decode.c', 'arch' / cpu / 'relocate.c', 'arch' / cpu / 'scan.c',
  'arch' / cpu / 'system_call.c')
if cpu == 'x86_64'
  common_libraries += cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')
else
  patch_sources += files('arch/aarch64/registers.c', 'arch/aarch64/transfer.c')
endif
common_sources += patch_sources
