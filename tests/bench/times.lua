-- Benchmarks of burst times: against peers, from run to run, around heavy cases, and with a cold
-- cache.
local support = require "support"

local opt, parts, verdict = support.opt, support.parts, support.verdict

support.SIX_CASES = [[bb.sweep { cache = { "warm", "cold" }, cases = {
  { routine = "gemm", type = "bf16", size = { 128, 512, 2048, 8192 } },
  { routine = "saxpy", size = { 1024, 1 << 26 } },
} }]]

local runs = {}

-- Returns five runs of the six cases, each in a process of its own. Only the first call runs them.
local function five_runs()
  for run = #runs + 1, 5 do
    runs[run] = support.run("-e", support.SIX_CASES)
    assert(#support.all_ok(runs[run]) == 12)
  end
  return runs
end

-- Returns the sorted times that one of the twelve rows had in the five runs, and their median.
local function times_of(index)
  local times = {}
  for run, rows in ipairs(five_runs()) do
    times[run] = rows[index].time_us
  end
  return times, support.median(times)
end

local function name_of(row)
  return ("%s %d"):format(row.routine, row.size)
end

local function us(time)
  return ("%.2f"):format(time)
end

function parts.agreement()
  local lines = { { "Case", "Least (us)", "Most (us)", "Spread", "within 1% or 0.1 us" } }
  for index, row in ipairs(five_runs()[1]) do
    local times = times_of(index)
    local spread = times[#times] - times[1]
    lines[#lines + 1] = {
      name_of(row) .. ", " .. row.cache,
      us(times[1]),
      us(times[#times]),
      ("%.2f%%"):format(100 * spread / times[1]),
      verdict(spread <= math.max(0.1, 0.01 * times[1])),
    }
  end
  return lines
end

local function plain_time(row)
  local size, short = row.size, row.time_us < 100
  local words = row.routine == "axpy" and { "saxpy", size }
    or { "tst", size, size, size, "N", "N", false }
  table.move({ short and 20 or 2, short and 200 or 10 }, 1, 2, #words + 1, words)
  return row.flops / support.output_of(opt.peers .. "/plain_loop", table.unpack(words)) / 1e3
end

-- A GEMM's warm time must be within 0.3 us or 5% of the profiler's, and the cold time of the long
-- axpy within 2% of the plain loop's.
function parts.peers()
  local warm, cases = five_runs()[1]:filter { cache = "warm" }, {}
  for index, row in ipairs(warm) do
    cases[index] = row.routine .. ":" .. row.size
  end
  local output = support.output_of(opt.python, opt.folder .. "peers.py", table.unpack(cases))
  local lines = {
    { "Case", "Warm", "Cold", "Profiler", "`do_bench`", "`do_bench_cudagraph`", "Plain loop", "" },
  }
  for index, row in ipairs(warm) do
    local kernel, flushed, graph = output:match(cases[index] .. " (%S+) (%S+) (%S+)")
    local _, ours = times_of(2 * index - 1)
    local _, cold = times_of(2 * index)
    local plain, met = plain_time(row), ""
    if row.routine == "gemm" then
      met = verdict(math.abs(ours - kernel) <= math.max(0.3, 0.05 * kernel))
    elseif not row.in_l2 then
      met = verdict(math.abs(cold - plain) <= 0.02 * plain)
    end
    lines[#lines + 1] =
      { name_of(row), us(ours), us(cold), us(kernel), us(flushed), us(graph), us(plain), met }
  end
  return lines
end

function parts.order()
  local lines = { { "Case", "Before (us)", "After (us)", "Change", "within 2%" } }
  for _, size in ipairs { 2048, 8192 } do
    for _, mode in ipairs { "burst", "sustained" } do
      local code = [[bb.sweep { routine = "gemm", type = "bf16", cases = { { size = %d },
        { size = { 8192, 12288, 16384 }, mode = "%s", seconds = %s }, { size = %d } } }]]
      code = code:format(size, mode, mode == "sustained" and 0.7 or nil, size)
      local rows = support.all_ok((support.run("-e", code)))
      local first, last = rows[1].time_us, rows[#rows].time_us
      lines[#lines + 1] = {
        ("bf16 %d, around %s cases"):format(size, mode),
        us(first),
        us(last),
        ("%+.2f%%"):format(100 * (last / first - 1)),
        verdict(math.abs(last - first) <= 0.02 * first),
      }
    end
  end
  return lines
end

local COLD_CASES = [[bb.sweep { cache = "cold", alpha = 0.7, pointer_mode = "device", cases = {
  { routine = { "saxpy", "scopy", "dscal", "ddot", "zswap" }, n = bb.range "128Ki:64Mi:x2" },
  { routine = { "sgemv", "dger", "dgeam" }, size = bb.range "512:8192:x2" },
} }]]

function parts.cold()
  local rows = support.all_ok((support.run("-e", COLD_CASES)))
  local lines = { { "Routine", "Cases", "Best (GB/s)", "Memory's peak", "at most the peak" } }
  for _, group in ipairs(rows:group "routine") do
    local best, peak = group:sort("-gbps")[1].gbps, group[1].peak_gbps
    local cells = { group[1].routine, tostring(#group), ("%.0f"):format(best), tostring(peak) }
    lines[#lines + 1] = { cells[1], cells[2], cells[3], cells[4], verdict(best <= peak) }
  end
  return lines
end
