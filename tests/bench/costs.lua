-- Benchmarks of blasbench's own cost: of a check, a handle's method, a long sweep and a command.
local bb = require "blasbench"
local support = require "support"

local opt, parts, verdict = support.opt, support.parts, support.verdict

-- Prints the seconds of an unchecked and of a checked case, in turn. The first pair grows the
-- memory pool and loads the kernels.
local LARGE_CASE = [[for index = 1, 8 do
  local start = bb.now()
  local row = bb.run { routine = "gemm", type = "hsh", m = 12288, n = 9216, k = 32768, transb = "T",
    mode = "untimed", check = index % 2 == 0 }
  assert(row.status == "ok", row.reason)
  print(bb.now() - start)
end]]

local function seconds_with_and_without_check()
  local seconds = {}
  for number in select(3, support.run("-e", LARGE_CASE)):gmatch "%S+" do
    table.insert(seconds, tonumber(number))
  end
  return support.median { seconds[4], seconds[6], seconds[8] },
    support.median { seconds[3], seconds[5], seconds[7] }
end

function parts.check()
  local with, without = seconds_with_and_without_check()
  local old_with, old_without = support.with_earlier(seconds_with_and_without_check)
  return {
    { "Checked (s)", "Unchecked (s)", "The check (s)", "at most 0.15 s" },
    {
      ("%.3f"):format(with), ("%.3f"):format(without), ("%.3f"):format(with - without),
      verdict(with - without <= 0.15, old_with and ("earlier %.3f"):format(old_with - old_without)),
    },
  }
end

-- The host's speed varies, so each round from Lua is compared with the rounds from C just before
-- and after it. A round is short enough to fit in the launch queue, so only the host's time counts.
function parts.call_in_this_process()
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
  local lines = { { "Call", "From C (us)", "More from Lua (us)", "at most 0.7 us" } }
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
      { ("%.2f"):format(support.median(theirs)), ("%.2f"):format(support.median(more)) }
    lines[#lines + 1] =
      { (name:gsub("_", " ")), cells[1], cells[2], verdict(support.median(more) <= 0.7) }
  end
  return lines
end

-- If this process opened the GPU, the later parts would have to share the GPU with it.
function parts.call()
  local words = { arg[0], "--json", "--only=call_in_this_process", "--peers=" .. opt.peers }
  local output = support.shell("$B " .. support.command(table.unpack(words)))
  return bb.json.decode(output).call_in_this_process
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
local function long_sweep(thousands, ...)
  local rows, seconds, output = support.run("-e", LONG_SWEEP:format(8 * (thousands - 1)), ...)
  assert(#rows == 1000 * thousands)
  local in_lua, in_all = output:match "rows%s*(%d+)%s*host memory%s*(%d+)"
  return rows, seconds, in_all / 1024, in_lua / 1024
end

local function count_unsettled(rows)
  return #support.all_ok(rows):filter { settled = false }
end

-- Returns the median and the 95th percentile of the differences between two runs, in percent.
local function differences(rows, patient_rows)
  local percents = {}
  for index, row in ipairs(rows) do
    percents[index] = 100 * math.abs(row.time_us / patient_rows[index].time_us - 1)
  end
  local median = support.median(percents)
  return median, percents[#percents * 95 // 100]
end

local function count_different(rows, other_rows)
  local count = 0
  for _, pair in ipairs(bb.compare(rows, other_rows)) do
    if pair.verdict == "slower" or pair.verdict == "faster" then
      count = count + 1
    end
  end
  return count
end

-- 0688e74 left 171 rows unsettled on an H200.
function parts.thousand()
  local rows, seconds = long_sweep(1)
  local unsettled, different = count_unsettled(rows), count_different(rows, (long_sweep(1)))
  local patient_rows, patient_seconds = long_sweep(1, "--budget=0.1")
  local median, high = differences(rows, patient_rows)
  local old_rows, old_seconds = support.with_earlier(long_sweep, 1)
  local most_unsettled = old_rows and count_unsettled(old_rows) or 171
  local time_target = "6.5 s" .. (old_rows and ("; earlier %.1f s"):format(old_seconds) or "")
  return {
    { "Figure", "Value", "at most" },
    { "the whole process", ("%.1f s"):format(seconds), verdict(seconds <= 6.5, time_target) },
    {
      "rows that did not settle", tostring(unsettled),
      verdict(unsettled <= most_unsettled, "%d", most_unsettled),
    },
    {
      "rows that `compare` calls different in a second run", tostring(different),
      verdict(different <= 10, "10"),
    },
    { "the whole process with `--budget 0.1`", ("%.1f s"):format(patient_seconds), "" },
    {
      "the difference from those times: median", ("%.2f%%"):format(median),
      verdict(median <= 0.4, "0.4%%"),
    },
    { "the same: 95th percentile", ("%.2f%%"):format(high), verdict(high <= 1.5, "1.5%%") },
  }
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

local function six_cases_seconds()
  local seconds = {}
  for run = 1, 5 do
    seconds[run] = select(2, support.run("-e", support.SIX_CASES))
  end
  return support.median(seconds)
end

local COMMAND_TARGETS = {
  { "gemm", 30 }, { "level1", 60 }, { "level2", 60 }, { "level3", 60 }, { "batched", 60 },
  { "accuracy", 20 }, { "verify", 120 },
}

function parts.commands()
  local seconds, old_seconds = six_cases_seconds(), support.with_earlier(six_cases_seconds)
  local note = "0.8" .. (old_seconds and ("; earlier %.2f"):format(old_seconds) or "")
  local lines = {
    { "Command", "Rows", "Seconds", "at most" },
    { "six cases, warm and cold", "12", ("%.2f"):format(seconds), verdict(seconds <= 0.8, note) },
  }
  for _, entry in ipairs(COMMAND_TARGETS) do
    local name, target = table.unpack(entry)
    local rows, spent = support.run(name)
    local met = verdict(spent <= target, "%d", target)
    table.insert(lines, { ("`%s`"):format(name), tostring(#rows), ("%.1f"):format(spent), met })
  end
  return lines
end

-- `verify` has more cases than it had, so both builds run the earlier build's script.
function parts.earlier_verify()
  if not opt.earlier then
    return { { "this part needs --earlier" } }
  end
  local folder <close> = support.folder()
  local script = folder.path .. "/verify.lua"
  support.with_earlier(support.shell, "$B show verify > " .. script)
  local rows, seconds = support.run(script)
  local _, old_seconds = support.with_earlier(support.run, script)
  return {
    { "Cases", "Seconds", "at most 15" },
    {
      tostring(#rows), ("%.1f"):format(seconds),
      verdict(seconds <= 15, "earlier %.1f", old_seconds),
    },
  }
end

-- The process exits only when its stream is empty, so the GPU is idle by then.
function parts.interrupt()
  local line = "$B sweep --type bf16 --size 16384 --mode sustained --seconds 60 --device 0 2>&1 & "
    .. "sleep 3; date +%s.%N; kill -INT $!; wait $!; date +%s.%N"
  local sent, ended = support.shell(line):match "^([%d.]+)\n.-([%d.]+)\n$"
  local seconds = ended - sent
  return {
    { "From Ctrl-C to exit (s)", "at most 1" },
    { ("%.2f"):format(seconds), verdict(seconds <= 1) },
  }
end
