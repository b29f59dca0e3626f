"""For gdb: prints the callers of leaf() as JSON, each as [name, line] or, in a library, null."""

import json

import gdb

gdb.execute("set backtrace past-main on")
gdb.execute("handle SIGSEGV nostop noprint pass")
gdb.execute("break leaf")
gdb.execute("run")
frames = []
frame = gdb.newest_frame()
while (frame := frame.older()) and frame.pc():
    # gdb infers the frames that tail calls left, which are on no stack.
    if frame.type() != gdb.TAILCALL_FRAME:
        in_program = gdb.solib_name(frame.pc()) is None
        frames.append([frame.name(), frame.find_sal().line] if in_program else None)
print("frames", json.dumps(frames))
