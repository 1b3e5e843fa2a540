-- Run any program with cuBLAS's logs on, for replay
local bb = require "blasbench"

local opt = bb.options({
  log = { nil, "the file to write, with %h the host and %r the rank", kind = "string" },
  command = { nil, "-- command", kind = "words" },
}, "As in: blasbench trace --log step.log -- python train.py --steps 1")
if not (opt.log and opt.command[1]) then
  error("give a log and a command, as in: blasbench trace --log step.log -- python train.py", 0)
elseif bb.settings().dry_run then
  error("trace has no dry run", 0)
end

local status, bytes = bb.trace(opt.log, opt.command)
if bytes > 0 then
  bb.notice(("the log has %s; blasbench replay and tune read it"):format(bb.bytes_text(bytes)))
else
  local cause = bb.why_not_started(status) or "made no call of cuBLAS"
  bb.notice(("nothing was logged: %s %s"):format(opt.command[1], cause))
end
os.exit(status)
