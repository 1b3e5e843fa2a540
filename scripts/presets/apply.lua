-- Run an unchanged program with the algorithms that tune has found
local bb = require "blasbench"

local USAGE = "blasbench apply tuned.jsonl -- python3 app.py"
local declared = { words = { nil, "tuning -- command", kind = "words" } }
local command = bb.options(declared, "As in: " .. USAGE).words
local tuning = table.remove(command, 1)
if not command[1] then
  error("give a tuning and a command, as in: " .. USAGE, 0)
elseif bb.settings().dry_run then
  error("apply has no dry run", 0)
elseif bb.settings().timeout or bb.settings().out[1] then
  error("apply measures no case, so it takes neither --timeout nor --out", 0)
end

local status, counts = bb.apply(tuning, command)
local cause = bb.why_not_started(status)
if counts.seen > 0 then
  local message = "the tuning, which has %s, changed %d of %s"
  local calls = bb.counted(counts.seen, "GEMM call")
  bb.notice(message:format(bb.counted(counts.winners, "winner"), counts.changed, calls))
elseif cause then
  bb.notice(("%s %s"):format(command[1], cause))
else
  local message = "no GEMM call of %s was seen; it may make none, or link cuBLAS statically, or "
    .. "find its functions with dlsym"
  bb.notice(message:format(command[1]))
end
if counts.without_workspace > 0 then
  local message = "%s had a winner that needs a larger workspace, and ran unchanged; the program "
    .. "can give one to cublasLtMatmul, or set one with cublasSetWorkspace"
  bb.notice(message:format(bb.counted(counts.without_workspace, "call")))
end
os.exit(status)
