-- Benchmarks of blasbench's own cost: of a check, a handle's method, a long sweep and a command.
local bb = require "blasbench"
local support = require "support"

local opt, parts, verdict = support.opt, support.parts, support.verdict

function parts.check()
  local function seconds(check)
    local start = bb.now()
    local case = { routine = "gemm", type = "hsh", m = 12288, n = 9216, k = 32768, transb = "T" }
    local row = bb.run(bb.merge(case, { device = 0, mode = "untimed", check = check }))
    assert(row.status == "ok", row.reason)
    return bb.now() - start
  end
  seconds(false) -- This warm-up grows the memory pool and loads the kernels.
  local lines =
    { { "hsh 12288 x 9216 x 32768", "checked (s)", "unchecked (s)", "check (s)", "at most 0.5 s" } }
  for run = 1, 3 do
    local with, without = seconds(true), seconds(false)
    lines[#lines + 1] = {
      "run " .. run,
      ("%.3f"):format(with),
      ("%.3f"):format(without),
      ("%.3f"):format(with - without),
      verdict(with - without <= 0.5),
    }
  end
  return lines
end

-- The host's speed varies, so each round from Lua is compared with the rounds from C just before
-- and after it. A round is short enough to fit in the launch queue, so only the host's time counts.
function parts.call()
  local device, calls, rounds, n = bb.device(0), 500, 200, 16
  local blas = device:handle()
  local a, b, c = device:buffer("s", n * n), device:buffer("s", n * n), device:buffer("s", n * n)
  local loops = {}
  function loops.saxpy()
    for _ = 1, calls do
      blas:saxpy(n, 1, a, 1, b, 1)
    end
  end
  function loops.sgemv()
    for _ = 1, calls do
      blas:sgemv("N", n, n, 1, a, n, b, 1, 0, c, 1)
    end
  end
  function loops.sgemm()
    for _ = 1, calls do
      blas:sgemm("N", "N", n, n, n, 1, a, n, b, n, 0, c, n)
    end
  end
  function loops.sgemm_of_changing_size()
    for i = 1, calls do
      blas:sgemm("N", "N", n - i % 2, n, n, 1, a, n, b, n, 0, c, n)
    end
  end
  local lines = { { "call", "from C (us)", "from Lua, more by", "at most 1 us" } }
  for name in ("saxpy sgemv sgemm sgemm_of_changing_size"):gmatch "%S+" do
    local peer = assert(package.loadlib(opt.peers .. "/call_cost.so", "loop_" .. name))
    local function microseconds(loop)
      device:sync()
      local start = bb.now()
      loop()
      return 1e6 * (bb.now() - start) / calls
    end
    local theirs, more = {}, {}
    for round = 1, rounds do
      local before, ours, after = microseconds(peer), microseconds(loops[name]), microseconds(peer)
      theirs[round] = (before + after) / 2
      more[round] = ours - theirs[round]
    end
    local cells =
      { ("%.2f"):format(support.median(theirs)), ("%+.2f"):format(support.median(more)) }
    lines[#lines + 1] = { name, cells[1], cells[2], verdict(support.median(more) <= 1) }
  end
  return lines
end

-- A sweep of 1,000 cases or a multiple of that. Each further 1,000 add 8 to k, so that the library
-- sees no shape twice.
local LONG_SWEEP = [[
local sizes = bb.range "256:2560:256"
print(bb.sweep {
  routine = "gemm", type = "bf16", m = sizes, n = sizes,
  vars = { more = bb.range "0:%d:8", depth = sizes },
  k = function(case) return case.depth + case.more end,
})
collectgarbage()
print("rows", math.floor(collectgarbage "count"))
print("host memory", io.open("/proc/self/status"):read "a":match "VmHWM:%%s*(%%d+)")]]

-- Returns the rows, the wall time, the peak host memory in MiB, and the size of Lua's heap in MiB.
local function long_sweep(thousands)
  local rows, seconds, output = support.run("-e", LONG_SWEEP:format(8 * (thousands - 1)))
  assert(#rows == 1000 * thousands)
  local in_lua, in_all = output:match "rows%s*(%d+)%s*host memory%s*(%d+)"
  return rows, seconds, in_all / 1024, in_lua / 1024
end

-- The second run is also compared with the first.
function parts.thousand()
  local lines, runs = { { "1000 bf16 GEMMs, checked", "measured", "bar", "" } }, {}
  for run = 1, 2 do
    local rows, seconds = long_sweep(1)
    local settled = #support.all_ok(rows):filter { settled = true }
    local outcome = ("%.1f s, %d settled"):format(seconds, settled)
    lines[run + 1], runs[run] = { "run " .. run, outcome, "15 s", verdict(seconds <= 15) }, rows
  end
  local count = { slower = 0, faster = 0, unclear = 0, same = 0 }
  for _, pair in ipairs(bb.compare(runs[1], runs[2])) do
    count[pair.verdict] = count[pair.verdict] + 1
  end
  local differ = count.slower + count.faster
  local outcome = ("%d differ, %d unclear"):format(differ, count.unclear)
  lines[4] = { "compared", outcome, "10 differ", verdict(differ <= 10) }
  return lines
end

function parts.flat()
  local lines = { { "cases", "ms a case", "host memory (MiB)", "in Lua", "each at most 10% more" } }
  local first_seconds, first_memory
  for _, thousands in ipairs { 1, 10 } do
    local _, seconds, memory, kept = long_sweep(thousands)
    seconds = seconds / thousands
    first_seconds, first_memory = first_seconds or seconds, first_memory or memory
    lines[#lines + 1] = {
      tostring(1000 * thousands),
      ("%.1f"):format(seconds),
      ("%.0f"):format(memory),
      ("%.0f"):format(kept),
      verdict(seconds <= 1.1 * first_seconds and memory <= 1.1 * first_memory),
    }
  end
  return lines
end

function parts.presets()
  local lines = { { "command", "seconds", "bar", "" } }
  for name in ("level1 level2 level3 batched verify"):gmatch "%S+" do
    local target, _, spent = name == "verify" and 120 or 60, support.run(name)
    lines[#lines + 1] = { name, ("%.1f"):format(spent), tostring(target), verdict(spent <= target) }
  end
  return lines
end

-- The process exits only when its stream is empty, so the GPU is idle by then.
function parts.interrupt()
  local line = "$B sweep --type bf16 --size 16384 --mode sustained --seconds 60 --device 0 2>&1 & "
    .. "sleep 3; date +%s.%N; kill -INT $!; wait $!; date +%s.%N"
  local sent, ended = support.shell(line):match "^([%d.]+)\n.-([%d.]+)\n$"
  local seconds = ended - sent
  return { { "from Ctrl-C to exit, in 1 s", ("%.2f s"):format(seconds), verdict(seconds <= 1) } }
end
