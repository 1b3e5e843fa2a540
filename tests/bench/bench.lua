-- Compares blasbench with other timing tools (its peers) on GPU 0, and exits with 1 if it misses a
-- target. A whole run writes its tables into docs/performance.md, which explains the methods.
local bb = require "blasbench"
local page = require "page"
local support = require "support"

-- The first parts measure the host's speed too, so they have the machine to themselves. The host's
-- parts then run on two cores, beside the parts that keep the GPU busy.
local FIRST_PARTS = "agreement,thousand,check,call,commands,interrupt,upload"
local HOST_PARTS = "scale,planning,cpu_check,cpu_verify,logs,fleet"
local GPU_PARTS = "peers,order,cold,peak,sustained,matmul,own_gemm,sequence,after_own_work,saxpy"
  .. ",python,advice,tuning,stacks"

-- These repeat a trial many times, or run whole applications. None of their tables is in the
-- manual.
local LONG_PARTS = "flat,all_peaks,all_sustained,all_matmul,verdicts,shortcuts,honest,compare"
  .. ",accept,replay,transformers,fp8,cupy,plain_gemm,errors,invariance,earlier_verify"

local opt = bb.options {
  peers = { "build/tests/bench", "the folder in which make bench builds the C peers" },
  program = { "build/blasbench", "blasbench itself" },
  earlier = { nil, "a build of 0688e74, with which to compare times", kind = "string" },
  python = { "python3", "a Python that has PyTorch and Triton" },
  commit = { nil, "the commit to name in the page", kind = "string" },
  long = { false, "run the long trials instead: " .. LONG_PARTS:gsub(",", ", ") },
  only = { nil, "run just these parts, and leave the page as it is", kind = "string" },
  json = { false, "print the tables as JSON" },
}
opt.folder = arg[0]:gsub("bench%.lua$", "")
support.opt = opt

require "times"
require "rates"
require "costs"
require "host"
require "kernels"
require "own_code"
require "decisions"
require "applications"
require "apply"
require "accuracy"

local PART_FAILED = "this part failed: "

local tables, has_missed, is_whole = {}, false, true

local function keep(name, lines)
  local text = bb.columns(lines)
  tables[name] = lines
  has_missed = has_missed or text:find(support.MISSED) ~= nil
  is_whole = is_whole and not text:find(PART_FAILED)
  if not opt.json then
    print(("\n[%s]\n%s"):format(name, text))
    io.stdout:flush()
  end
end

-- A part that fails does not stop the others.
local function run_parts(names)
  for name in names:gmatch "[^,]+" do
    local ok, lines = pcall(assert(support.parts[name], "there is no part " .. name))
    keep(name, ok and lines or { { PART_FAILED .. tostring(lines), support.MISSED } })
  end
end

local function start_host_parts()
  local words = { "taskset", "-c", "0,1", opt.program, arg[0], "--json", "--only=" .. HOST_PARTS }
  table.insert(words, "--program=" .. opt.program)
  if opt.earlier then
    table.insert(words, "--earlier=" .. opt.earlier)
  end
  return assert(io.popen(support.command(table.unpack(words))))
end

-- A child process describes the GPU. If this process held it open, the rows of all the others would
-- report it as another process.
local function describe_machine()
  local code = [[print(bb.json.encode { gpu = bb.device(0):info(), cpu = bb.device "cpu":info() })]]
  local machine = bb.json.decode(support.output_of(opt.program, "-e", code))
  local gpu, cpu = machine.gpu, machine.cpu
  return {
    { "Commit", "GPU", "Power limit (W)", "Driver", "Libraries", "CPU", "" },
    {
      opt.commit or "unknown", gpu.card, ("%g"):format(gpu.power_limit_w), gpu.driver_version,
      ("%s; %s"):format(gpu.library_version, cpu.library_version:match "%S+ ?%S*"), cpu.card, "",
    },
  }
end

local function run_whole()
  local start = bb.now()
  keep("machine", describe_machine())
  run_parts(FIRST_PARTS)
  local host <close> = start_host_parts()
  run_parts(GPU_PARTS)
  local host_tables = bb.json.decode(host:read "a")
  for name in HOST_PARTS:gmatch "[^,]+" do
    keep(name, host_tables[name])
  end
  local seconds = bb.now() - start
  -- The earlier build is slow, and its time is no part of the target.
  local verdict = opt.earlier and "" or support.verdict(seconds <= 480)
  keep("whole", { { "the whole run, in at most 480 s", ("%.0f s"):format(seconds), verdict } })
  if is_whole then
    page.write(opt.folder .. "../../docs/performance.md", tables)
  else
    print "A part has failed, so docs/performance.md is left as it was."
  end
end

if opt.only or opt.long then
  run_parts(opt.only or LONG_PARTS)
else
  run_whole()
end
if opt.json then
  print(bb.json.encode(tables))
end
os.exit(not has_missed)
